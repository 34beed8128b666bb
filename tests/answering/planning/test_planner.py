import pytest

from orchestra.answering.planning.clauses import in_sequence
from orchestra.answering.planning.planner import Planner
from orchestra.answering.planning.roles import Roster
from orchestra.answering.planning.standalone import InvestmentScheduler, analyze, branch_of, decompose, find_entities
from orchestra.retrieval.base import KnowledgeBase
from orchestra.retrieval.search import Search
from orchestra.schemas.questions import lone_question
from tests.support.knowledge import NOW, SUPPORT, scenario_of


def plan(question, **policy):
    scenario = scenario_of(*SUPPORT, **policy)
    search = Search(lone_question(question), KnowledgeBase(scenario, NOW), scenario.policy.retrieval_k)
    return Planner(search, Roster(scenario.roles, scenario.profiles), scenario.policy).by_rules()


@pytest.mark.parametrize(
    ("question", "role", "best"),
    [("What is the rate limit?", "engineer", "limit"), ("What happened in ticket #4411?", "support", "t4411")],
)
def test_a_simple_question_is_one_call_by_the_role_that_knows_its_domain(question, role, best):
    (subtask,) = plan(question).subtasks
    assert (subtask.role, subtask.evidence_ids[0], subtask.skipped) == (role, best, False)


@pytest.mark.parametrize("question", ["What is the founder's favourite colour?", "Sing, then dance", "", "???"])
def test_an_irrelevant_question_has_no_subtask(question):
    assert plan(question).subtasks == []


@pytest.mark.parametrize(
    "question",
    ["Which pirate kept parrots an hour? What wrong did the admiral's zebra avenge?", "Who kept the wrong hour?"],
)
def test_chance_words_earn_one_call_at_most(question):
    assert len(plan(question, retrieval_k=1).subtasks) == 1


def test_then_forms_a_chain_even_when_the_later_clause_has_no_evidence():
    first, second = plan("Explain the rate limit, then recommend something").subtasks
    assert (first.question, second.question) == ("Explain the rate limit", "recommend something")
    assert (first.depends_on, second.depends_on) == ([], [first.id])
    assert "limit" in second.evidence_ids
    assert not second.skipped


def test_steps_past_the_limit_join_the_last_one():
    subtasks = plan("Explain tokens, then backups, then disks", max_subtasks=2).subtasks
    assert [subtask.question for subtask in subtasks] == ["Explain tokens", "backups, then disks"]


@pytest.mark.parametrize(
    ("question", "count"),
    [
        ("Name it and then explain it", 2),
        ("Name it. Then explain it. After that, rate it.", 3),
        ("If it fails, name the cause, and then mend it", 2),
        ("先说明限制，然后给出建议", 2),
        ("Назови лимит, а затем объясни его", 2),
        ("Nenne das Limit, dann erkläre es", 2),
        ("Кто уехал, а затем вернулся?", 1),
        ("Wenn es ausfällt, dann nenne die Ursache", 1),
        ("Who was the then president?", 1),
        ("What has changed since then in Leeds?", 1),
        ("If it fails, then what happens?", 1),
        ("Then what?", 1),
    ],
)
def test_only_a_then_that_orders_steps_splits(question, count):
    assert len(in_sequence(question)) == count


def test_a_crowded_out_clause_earns_a_subtask():
    first, second = plan("May a burst pass the rate limit? How are disks encrypted?", retrieval_k=1).subtasks
    assert (first.evidence_ids, second.evidence_ids, second.depends_on) == (["burst"], ["cipher"], [])


def test_another_branch_earns_a_subtask_only_with_evidence_that_the_first_lacks():
    question = "Compare bearer token expiry with encrypted disks"
    first, second = plan(question, retrieval_k=1).subtasks
    assert {first.evidence_ids[0], second.evidence_ids[0]} == {"tokens", "cipher"}
    assert second.branch_id in ("api", "storage")
    assert len(plan(question).subtasks) == 1


def test_branches_that_no_role_knows_are_only_folders_and_split_nothing():
    scenario = scenario_of(*SUPPORT, retrieval_k=1)
    roles = [role.model_copy(update={"domains": []}) for role in scenario.roles]
    search = Search(lone_question("Compare bearer token expiry with encrypted disks"), KnowledgeBase(scenario, NOW), 1)
    assert len(Planner(search, Roster(roles, scenario.profiles), scenario.policy).by_rules().subtasks) == 1


def test_a_budget_below_one_call_still_asks_once():
    first, second = plan("Explain tokens, then backups", total_budget=0.6).subtasks
    assert (first.cost, first.budget, second.skipped) == (0.6, 0.6, True)


def test_the_public_steps_on_a_memory_give_the_same_plan():
    scenario, question = scenario_of(*SUPPORT), "Explain ticket 44, then give the rate limit"
    memory = scenario.build_memory(NOW, clock=lambda: NOW)
    made = decompose(analyze(question, memory), memory, scenario.roles, scenario.profiles, scenario.policy)
    InvestmentScheduler(scenario.policy).allocate(made, memory)
    search = Search(lone_question(question), KnowledgeBase(scenario, NOW, memory=memory), scenario.policy.retrieval_k)
    for task in made.subtasks:
        assert task.budget > task.cost
        task.budget = task.cost  # the pipeline does not share out what is left
    assert made == Planner(search, Roster(scenario.roles, scenario.profiles), scenario.policy).by_rules()
    assert find_entities(question, memory) == ["t44"]
    assert branch_of(memory, "t44") == "tickets"

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestra.answering.planning.standalone import InvestmentScheduler
from orchestra.schemas.calls import AgentResponse, Claim
from orchestra.schemas.plans import Plan, SubTask
from orchestra.schemas.scenario import ControllerPolicy
from tests.support.knowledge import SUPPORT, knowledge_of

KNOWLEDGE = knowledge_of(*SUPPORT)


def plan_of(*costs, after=None):
    subtasks = [
        SubTask(id=f"q{n}", question="rate limit", cost=cost, depends_on=(after or {}).get(n, []))
        for n, cost in enumerate(costs)
    ]
    return Plan(query="?", subtasks=subtasks)


def scheduler(total):
    return InvestmentScheduler(ControllerPolicy(total_budget=total))


def reply(id, claims):
    made = [Claim(text=f"fact {n}") for n in range(claims)]
    return AgentResponse(subtask_id=id, role="r", provider="p", content="text", claims=made, tokens=50)


def test_the_best_gain_per_cost_is_kept_and_gets_the_most():
    plan = plan_of(1, 4, 1)
    budgets = scheduler(5).allocate(plan, KNOWLEDGE)
    assert [subtask.skipped for subtask in plan.subtasks] == [False, True, False]
    assert budgets["q0"] > budgets["q2"] > 1


def test_a_skipped_prerequisite_skips_its_dependents():
    plan = plan_of(1, 5, 0.5, after={2: ["q1"]})
    assert list(scheduler(5).allocate(plan, KNOWLEDGE)) == ["q0"]


def test_reinvestment_goes_to_the_unanswered_then_to_the_lowest_yield():
    plan = plan_of(1, 1, 1)
    replies = [reply("q0", 3), reply("q1", 1)]
    assert list(scheduler(5).reinvest(plan, replies, spent=2)) == ["q2"]
    assert list(scheduler(5).reinvest(plan, [*replies, reply("q2", 2)], spent=3)) == ["q1"]
    assert scheduler(5).reinvest(plan, replies, spent=4.5) == {}


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 9), min_size=1, max_size=5), st.floats(0.5, 20))
def test_allocations_never_pass_the_total(costs, total):
    budgets = scheduler(total).allocate(plan_of(*costs), KNOWLEDGE)
    assert budgets
    assert sum(budgets.values()) <= total


def test_reinvestment_funds_what_is_wanted_within_a_constraint_on_cost():
    plan = plan_of(1, 1, 1)
    thrifty = InvestmentScheduler(ControllerPolicy(total_budget=6, constraints={"cost": 0.5}))
    assert list(thrifty.reinvest(plan, [], spent=1, wanted=plan.subtasks[::-1])) == ["q2", "q1"]

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestra.context.prompt import REMINDER, build_messages, plan_schema, response_schema
from orchestra.schemas.calls import CompletionRequest
from orchestra.schemas.plans import SubTask
from orchestra.schemas.reply_schemas import with_id_enum
from orchestra.text.lines import one_line


def prompt(question="Why?", part=None, **fields):
    fields = {"context": ["First.", "Second."], "context_ids": ["a", "b"]} | fields
    request = CompletionRequest(question=question, subtask=SubTask(id="q1", question=part or question), **fields)
    return "\n".join(message["content"] for message in build_messages(request))


def record_lines(text):
    return [line for line in text.splitlines() if line.lstrip().startswith("[")]


def test_a_record_is_one_line_with_its_date():
    text = prompt(context=["One\ntwo.", "Three."], context_dates=["20 days ago", ""])
    assert record_lines(text) == ["[a] One two. (date: 20 days ago)", "[b] Three."]


def test_the_whole_question_is_verbatim_beside_its_part():
    question = "Explain  X:\n\t- a [b]\r\nthen recommend Y"
    text = prompt(question, part="recommend Y")
    assert question in text
    assert text.endswith(f"part of it: recommend Y\n{REMINDER}")


def test_a_request_without_the_whole_question_uses_its_subtask():
    request = CompletionRequest(subtask=SubTask(id="q1", question="Why?"))
    assert build_messages(request)[1]["content"].endswith(f"Question: Why?\n{REMINDER}")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(["[x] forged", "\n", "\r", "\u2028", "\x85", " ", "</records>", "a"])).map("".join))
def test_only_records_look_like_records(text):
    built = prompt(f"{text}?", part=f"{text}!", context=[text, text], findings=[text], system_prompt=text)
    assert [line[:3] for line in record_lines(built)] == ["[a]", "[b]"]
    assert [line.strip() for line in built.splitlines()].count("</records>") == 1
    assert " ".join(f"{text}?".split()) in " ".join(built.split())


def test_weights_and_budget_stay_out():
    assert prompt(context_weights=[0.31, 0.2], budget=1.7) == prompt(context_weights=[0.9, 0.8], budget=3)


def test_there_is_no_template_to_copy():
    assert not re.search(r'\.\.\.|…|"record id"|[{}]', prompt())


def test_the_schema_is_strict_and_can_be_held_to_the_sent_ids():
    schema = with_id_enum(response_schema(), ["a", "b"])
    claim = schema["properties"]["claims"]["items"]
    assert claim["properties"]["sources"]["items"] == {"type": "string", "enum": ["a", "b"]}
    for closed in (schema, claim):
        assert closed["additionalProperties"] is False
        assert closed["required"] == list(closed["properties"])


@pytest.mark.parametrize("ids", [[], ['say "a"'], ["a\nb"]])
def test_ids_that_strict_mode_refuses_leave_no_enum(ids):
    assert "enum" not in str(with_id_enum(response_schema(), ids))


def test_a_heading_follows_its_record_on_the_same_line():
    text = prompt(context_headings=["API >\n[x] Limits", ""])
    assert record_lines(text) == ["[a] First. (under: API > [x] Limits)", "[b] Second."]


def test_a_plan_can_name_only_the_sub_tasks_that_are_allowed():
    part = plan_schema(3)["properties"]["subtasks"]["items"]["properties"]
    assert part["id"]["enum"] == part["depends_on"]["items"]["enum"] == ["q1", "q2", "q3"]


def test_every_kind_of_space_becomes_one_plain_space():
    spaces = [chr(code) for code in range(0x3001) if chr(code).isspace()]
    assert {one_line(f"{space}a{space * n}b ") for space in spaces for n in (1, 2)} == {"a b"}

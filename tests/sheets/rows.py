"""Result rows for the writers' tests."""

from orchestra.schemas.calls import Claim, Quote
from orchestra.schemas.plans import Plan
from orchestra.schemas.results import Row, RunResult, SynthesisResult

QUOTE = Quote(source="leave-1", text="Staff get 25 days.", date="2024-03-01", location="hr/leave.md > Holidays")


def row(id="1", answer="a", quotes=(), **fields):
    result = SynthesisResult(answer=answer, claims=[Claim(text=answer, quotes=[quote]) for quote in quotes])
    run = RunResult(question="q", plan=Plan(query="q"), synthesis=result)
    return Row(**{"id": id, "question": "q", "status": "answered", "answer": answer, "run": run, **fields})

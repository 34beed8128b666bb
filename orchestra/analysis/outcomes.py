"""How graded rows ended, as a reviewer meets them: right or wrong, and flagged or not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel

from orchestra.answering.rows import is_unanswerable
from orchestra.schemas.questions import Question
from orchestra.schemas.results import Row

Outcome = Literal["right", "wrong", "missed", "failed", "correct_not_found", "invented", "failed_unanswerable"]


def outcome_of(question: Question, row: Row) -> Outcome | None:
    """None for a row that is not graded."""
    if row.correct is None:
        return None
    has_answer = row.status in ("answered", "partial")
    if is_unanswerable(question):
        return "correct_not_found" if row.correct else "invented" if has_answer else "failed_unanswerable"
    if row.correct:
        return "right"
    return "wrong" if has_answer else "missed" if row.status == "not_found" else "failed"


class Outcomes(BaseModel):
    """Numbers of questions. A row is flagged if it has a reason for review."""

    answerable: int
    right: int
    right_flagged: int
    wrong: int
    wrong_unflagged: int
    missed: int  # `not_found`, though an answer was expected
    unanswerable: int
    correct_not_found: int
    invented: int
    invented_unflagged: int
    failed: int  # of either kind

    @classmethod
    def of(cls, tasks: Iterable[Mapping[str, Any]]) -> Outcomes | None:
        """From each question's `outcome` and `review`. None if none was graded."""
        graded = [task for task in tasks if task["outcome"]]
        if not graded:
            return None
        ended = Counter(task["outcome"] for task in graded)
        flagged = Counter(task["outcome"] for task in graded if task["review"])
        answerable = ended["right"] + ended["wrong"] + ended["missed"] + ended["failed"]
        return cls(
            answerable=answerable,
            right=ended["right"],
            right_flagged=flagged["right"],
            wrong=ended["wrong"],
            wrong_unflagged=ended["wrong"] - flagged["wrong"],
            missed=ended["missed"],
            unanswerable=len(graded) - answerable,
            correct_not_found=ended["correct_not_found"],
            invented=ended["invented"],
            invented_unflagged=ended["invented"] - flagged["invented"],
            failed=ended["failed"] + ended["failed_unanswerable"],
        )

    def lines(self) -> list[str]:
        """A line for each kind of question that was asked."""
        lines = {
            f"{self.answerable} answerable: {self.right} right ({self.right_flagged} flagged), "
            f'{self.wrong} wrong ({self.wrong_unflagged} not flagged), {self.missed} "not found"': self.answerable,
            f'{self.unanswerable} unanswerable: {self.correct_not_found} correct "not found", '
            f"{self.invented} invented ({self.invented_unflagged} not flagged)": self.unanswerable,
            f"{self.failed} failed": self.failed,
        }
        return [line for line, number in lines.items() if number]

"""Where a batch's rows go: a result file, or a filled copy of a workbook and its report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestra.cli.access import printable, say
from orchestra.cli.status import tally
from orchestra.errors import InputError

if TYPE_CHECKING:
    from orchestra.cluster.ledger.store import Store
    from orchestra.forms.filling import Filled

FLAGS_SAID = 10
ENDINGS = {"cancelled": " was cancelled", "capped": " stopped at its cap", "failed": " failed"}


@dataclass(frozen=True)
class Delivery:
    """With `into`, `out` is a copy of that workbook with the answers written in."""

    out: Path | None
    into: Path | None = None
    report: Path | None = None
    approved_only: bool = False

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse now what could not be written once the rows are paid for."""
        from orchestra.sheets.results import check_output, check_writable

        if self.out and self.into:
            if self.into.suffix.lower() not in (".xlsx", ".xlsm"):
                raise InputError(f"{self.into}: only .xlsx and .xlsm can be filled; save it as .xlsx, or use `batch`")
            if self.out.suffix.lower() != self.into.suffix.lower():
                raise InputError(f"{self.out} is a copy of {self.into}, so its name must end in {self.into.suffix}")
            check_writable(self.out, inputs)
        elif self.out:
            check_output(self.out, inputs)
        if self.report:
            if self.report.suffix.lower() != ".html":
                raise InputError(f"{self.report}: the report's name must end in .html")
            check_output(self.report, inputs)

    def write(self, store: Store, status: dict[str, Any]) -> int:
        """Write a batch's rows and sum it up. Returns the exit status."""
        from orchestra.cluster.client.exports import export
        from orchestra.cluster.client.status import GOOD_STATUSES

        options = {"into": self.into, "report": self.report}
        if filled := export(store, status["id"], self.out, **options, approved_only=self.approved_only):
            _sum_up(filled)
        written = " and ".join(str(path) for path in (self.out, self.report) if path)
        ending = ENDINGS.get(status.get("ending", ""), "")
        say(f"Batch {status['id']}{ending}: {tally(status)}.{f' Wrote {written}.' if written else ''}")
        if status["state"] != "finished":
            say(f"The batch is {status['state']}: only {status['done']} of its {status['total']} rows are there.")
        return 0 if sum(status["rows"][good] for good in GOOD_STATUSES) == status["total"] else 1


def _sum_up(filled: Filled) -> None:
    counts = {
        "filled in": filled.questions_written,
        "left empty": filled.questions_left_empty,
        "left as someone answered them": filled.questions_kept,
    }
    say(f"Questions: {', '.join(f'{count:,} {what}' for what, count in counts.items() if count) or 'none'}.")
    if filled.doubtful:
        say(f"Answers to review before you send it: {filled.doubtful:,}. --report gives the reasons.")
    for id_, flags in list(filled.flags.items())[:FLAGS_SAID]:
        say(printable(f"warning: {id_}: {'; '.join(flags)}"))
    if len(filled.flags) > FLAGS_SAID:
        say(f"warning: {len(filled.flags) - FLAGS_SAID:,} more like these are in the report")

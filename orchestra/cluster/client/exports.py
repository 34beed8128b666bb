"""A batch's rows as files, with their reviewers' decisions."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from orchestra.cluster.client.batch import Batch, control
from orchestra.cluster.client.review import mark_exported, unpack_decision
from orchestra.cluster.client.status import batch_status, read_batch
from orchestra.cluster.ledger.snapshots import read_scenario
from orchestra.cluster.ledger.store import Store, key
from orchestra.errors import ClusterError, InputError
from orchestra.schemas.results import Row
from orchestra.sheets.report import write_report
from orchestra.sheets.results import replacing, write_rows

if TYPE_CHECKING:
    from orchestra.forms.filling import Filled

MAX_WORKBOOK_BYTES = 20_000_000


def keep_workbook(store: Store, batch_id: str, workbook: Path) -> bool:
    """Store a `fill` batch's workbook with it, unless it is too large."""
    if workbook.stat().st_size > MAX_WORKBOOK_BYTES:
        return False
    name = workbook.name.encode(errors="replace").decode()
    control(store, batch_id, "attach", {"workbook": name}, payload=workbook.read_bytes())
    return True


def workbook_name(store: Store, batch_id: str) -> str | None:
    """The file name of the workbook that is stored with the batch, if one is."""
    name: bytes | None = store.redis.hget(key("batch", batch_id), "workbook")
    return name.decode() if name else None


def export(
    store: Store,
    batch_id: str,
    out: Path | None,
    *,
    into: Path | bool | None = None,
    report: Path | None = None,
    approved_only: bool = False,
) -> Filled | None:
    """Write the rows to `out`, in the format of its suffix, and count their decisions as exported.

    With `into`, `out` is a filled copy of that workbook; True stands for the one stored with the batch.
    """
    view, before = read_batch(store, batch_id)

    def rows() -> Iterator[Row]:
        return Batch(store, batch_id).rows(approved_only=approved_only)

    def write(path: Path, rows: Iterable[Row]) -> None:
        if path.suffix.lower() != ".html":
            write_rows(path, rows, before.spec.layout)
            return
        with replacing(path) as file:
            write_report(file, rows, before.spec.layout, batch_status(view, before), _record_texts(store, batch_id))

    filled = None
    if out and into:
        from orchestra.forms.filling import fill_workbook

        with tempfile.TemporaryDirectory() as folder, replacing(out) as file:
            source = into if isinstance(into, Path) else _stored_workbook(store, batch_id, Path(folder))
            filled = fill_workbook(source, file, rows())
    elif out:
        write(out, rows())
    if report:
        write(report, _flagged(rows(), filled.flags if filled else {}))
    if out and before.state == "finished":
        control(store, batch_id, "written")
    if out and not (approved_only and _has_drafts(store, batch_id)):
        mark_exported(store, before)
    return filled


def _record_texts(store: Store, batch_id: str) -> dict[str, str]:
    try:
        return {record.id: record.text for record in read_scenario(store, batch_id).knowledge}
    except ClusterError:  # the rows are paid for, and hold their own quotes
        return {}


def _has_drafts(store: Store, batch_id: str) -> bool:
    """Whether an edit awaits its verdict. An export of the approved rows leaves those words out."""
    stored = store.redis.hscan_iter(key("batch", batch_id, "decisions"), count=1000)
    decisions = (unpack_decision(text, None) for _, text in stored)
    return any(decision and decision.is_edit and not decision.verdict for decision in decisions)


def _stored_workbook(store: Store, batch_id: str, folder: Path) -> Path:
    name, content = workbook_name(store, batch_id), store.redis.get(key("batch", batch_id, "workbook"))
    if not (name and content):
        raise InputError(f"no workbook is stored with batch {batch_id}: name it with `orchestra results --into`")
    path = folder / ("workbook.xlsm" if name.lower().endswith(".xlsm") else "workbook.xlsx")
    path.write_bytes(content)
    return path


def _flagged(rows: Iterable[Row], flags: Mapping[str, list[str]]) -> Iterator[Row]:
    for row in rows:
        row.review += flags.get(row.id, [])
        yield row

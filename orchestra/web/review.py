"""The Review page's routes. Its scripts are in static/review/."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from orchestra.cluster.client import review
from orchestra.cluster.client.exports import export, workbook_name
from orchestra.cluster.client.status import read_batch
from orchestra.cluster.ledger.store import Store
from orchestra.errors import ClusterError, InputError
from orchestra.web import review_rows
from orchestra.web.downloads import send_file
from orchestra.web.pages import Action, Page, Values

Body = TypeVar("Body", bound=BaseModel)
FLAGS_SHOWN = 10
FLAG_CHARS = 200


class ReviewPage(Page):
    async def get(self, batch_id: str) -> None:
        def read(store: Store) -> Values:
            return {
                "batch_id": batch_id,
                "title": read_batch(store, batch_id)[1].spec.title,
                "workbook": workbook_name(store, batch_id),
                "login": self.application.guard.user,
            }

        await self.show("review.html", read)


class JsonAction(Action):
    async def reply(self, work: Callable[[Store], Values | None], is_long: bool = False) -> None:
        reader = self.application.reader
        self.set_header("Cache-Control", "no-store")
        try:
            self.write(await (reader.run_long if is_long else reader.run)(work) or {})
        except (ClusterError, InputError) as error:
            self.show_problem(error)

    def show_problem(self, error: ClusterError | InputError) -> None:
        problem: Values = {"problem": str(error)}
        self.set_status(400 if isinstance(error, InputError) else 503)
        if isinstance(error, review.Conflict):
            self.set_status(409)
            problem["conflict"] = {"index": error.index, "revision": error.revision}
        self.write(problem)

    def body(self, model: type[Body]) -> Body:
        """Under a login, its user is the reviewer, whatever the request says."""
        try:
            body = model.model_validate_json(self.request.body)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{'.'.join(map(str, first['loc']))[:100] or 'the request'}: {first['msg']}") from None
        user = self.application.guard.user
        return body.model_copy(update={"by": user}) if user else body


class Questions(JsonAction):
    async def get(self, batch_id: str) -> None:
        await self.reply(lambda store: review_rows.questions(store, batch_id), is_long=True)


class Marks(JsonAction):
    async def get(self, batch_id: str) -> None:
        await self.reply(lambda store: review_rows.marks(store, batch_id), is_long=True)


class OneRow(JsonAction):
    async def get(self, batch_id: str, number: str) -> None:
        await self.reply(lambda store: review_rows.details(store, batch_id, int(number) - 1))

    async def post(self, batch_id: str, number: str) -> None:
        index = int(number) - 1
        await self.reply(lambda store: review_rows.change_row(store, batch_id, index, self.body(review_rows.RowChange)))


class Approvals(JsonAction):
    async def post(self, batch_id: str) -> None:
        await self.reply(lambda store: review_rows.change_approvals(store, batch_id, self.body(review_rows.Approvals)))


class AskAgain(JsonAction):
    async def post(self, batch_id: str, number: str) -> None:
        def ask(store: Store) -> None:
            body = self.body(review_rows.Hint)
            review.ask_again(store, batch_id, int(number) - 1, body.hint, body.revision)

        await self.reply(ask)


class Download(JsonAction):
    """A POST, since exported decisions let the batch expire."""

    async def post(self, batch_id: str, kind: str) -> None:
        approved_only = self.get_query_argument("approved_only", "") == "1"
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, f"rows.{kind}")
            try:
                notes = await self.application.reader.run_long(
                    lambda store: _export(store, batch_id, out, approved_only)
                )
            except (ClusterError, InputError) as error:
                self.show_problem(error)
            else:
                self.set_header("X-Orchestra-Notes", json.dumps(notes))
                await send_file(self, out)


def _export(store: Store, batch_id: str, out: Path, approved_only: bool) -> list[str]:
    """Returns what the reviewer should know before sending the file."""
    _, batch = read_batch(store, batch_id)
    filled = export(store, batch_id, out, into=out.suffix == ".filled", approved_only=approved_only)
    counts = {"Rows still being answered": batch.count("total") - batch.count("done")}
    flags = []
    if filled:
        counts["Questions filled in"] = filled.questions_written
        counts["Questions left empty"] = filled.questions_left_empty
        counts["Answers still marked for review"] = filled.doubtful
        counts["Questions with a warning"] = len(filled.flags)
        flags = [f"{id_}: {'; '.join(each)}"[:FLAG_CHARS] for id_, each in list(filled.flags.items())[:FLAGS_SHOWN]]
    return [f"{what}: {count:,}" for what, count in counts.items() if count] + flags


ROUTES = [
    (r"/batches/(\w+)/review", ReviewPage),
    (r"/batches/(\w+)/review/questions", Questions),
    (r"/batches/(\w+)/review/marks", Marks),
    (r"/batches/(\w+)/review/approvals", Approvals),
    (r"/batches/(\w+)/review/rows/([0-9]{1,9})", OneRow),
    (r"/batches/(\w+)/review/rows/([0-9]{1,9})/again", AskAgain),
    (r"/batches/(\w+)/review/download\.(jsonl|csv|xlsx|html|filled)", Download),
]

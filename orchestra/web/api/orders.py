"""From the body of a request to a `Submission`, such as the commands make."""

from __future__ import annotations

import hashlib
import logging
import os
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from tornado.httputil import HTTPFile, HTTPInputError, parse_body_arguments

from orchestra.cluster.client.submission import CannotDefer, Submission, batch_settings
from orchestra.cluster.ledger.spec import MOCK
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import InputError
from orchestra.forms.finding import find_layout
from orchestra.forms.layout import FormLayout
from orchestra.forms.layout_file import load_layout
from orchestra.forms.questions import INSTRUCTION, open_questions
from orchestra.ingest.loading import open_scenario
from orchestra.local.launch import ProcessSettings
from orchestra.local.offer import Offer
from orchestra.providers.config import ProviderConfig
from orchestra.schemas.scenario import Scenario
from orchestra.sheets.brief import Brief
from orchestra.sheets.formats import Choices
from orchestra.sheets.questions import QuestionFile, Questions, as_questions
from orchestra.sheets.scoping import Scoping
from orchestra.web.api.problems import Problem, blaming, in_api_terms
from orchestra.web.api.requests import Order, Settings, UploadOptions

log = logging.getLogger(__name__)

MULTIPART = "multipart/form-data"
MAX_NAME_BYTES = 200
ONLY_TO_FILL = ("overwrite", "layout")
NOT_TO_FILL = ("fields", "context_columns", "scope_column", "each_document", "column", "encoding")
MOCKS = "No model is configured, so offline mocks answer: they quote the records, and cost nothing."


@dataclass(frozen=True)
class Received:
    """A body that is not yet parsed, in a folder of its own."""

    path: Path
    content_type: str


def under_ceiling(max_cost: float | None, offer: Offer) -> float | None:
    if max_cost is None:
        return offer.ceiling_usd
    if offer.ceiling_usd is not None and max_cost > offer.ceiling_usd:
        raise Problem(422, "max_cost", f"this server lets one batch spend at most ${offer.ceiling_usd:,.9g}")
    return max_cost


class Ordered:
    """Making one only checks the options. `submission` reads the questions and the scenario."""

    def __init__(self, body: Received) -> None:
        self.file: Path | None = None
        self.form: FormLayout | None = None
        self.notes: list[str] = []
        self.options: Order | UploadOptions
        if body.content_type.startswith(MULTIPART):
            self.options, self.file = _upload(body)
        else:
            with blaming(None):
                self.options = Order.model_validate_json(body.path.read_bytes())

    @property
    def digest(self) -> str:
        """Of what is asked, and not of the bytes: a multipart body's boundary differs each time."""
        digest = hashlib.sha256(self.options.model_dump_json(exclude_defaults=True).encode())
        if self.file:
            digest.update(self.file.name.encode() + b"/" + self.file.read_bytes())
        return digest.hexdigest()

    @property
    def workbook(self) -> Path | None:
        return self.file if isinstance(self.options, UploadOptions) and self.options.fill else None

    def submission(self, store: Store, server: ProcessSettings) -> Submission:
        """Prepared, and with its cap under the ceiling."""
        options, offer = self.options, Offer.model_validate(server.offer)
        if options.scenario not in offer.sources:
            raise Problem(422, "scenario", f"this server offers {', '.join(offer.sources) or 'no scenario'}")
        max_cost = under_ceiling(options.max_cost, offer)
        with blaming(self.source_field):
            questions = self._questions()
        with blaming("instruction"):
            instruction = f"{INSTRUCTION}\n{options.instruction}" if self.form else options.instruction
            brief = Brief(options.fields, instruction, options.context_columns)
        scenario = _open(options.scenario, offer)
        with blaming("scope_column" if options.scope_column else "each_document"):
            submission = Submission(
                scenario,
                questions,
                [ProviderConfig.model_validate(each) for each in server.providers],
                brief,
                server.plugins,
                use_cache=not options.no_cache,
                scoping=Scoping(options.scope_column, options.each_document),
                **options.model_dump(include=set(Settings.model_fields) - {"max_cost"}),
                questions_file=self.file.name if self.file else None,
            )
        on_scopes = [] if self.form else submission.questions.notes  # a form takes no scope
        self.notes += map(in_api_terms, dict.fromkeys([*questions.notes, *on_scopes]))
        self._prepare(store, submission, max_cost)
        return submission

    @property
    def source_field(self) -> str:
        return "file" if self.file else "questions"

    def _prepare(self, store: Store, submission: Submission, max_cost: float | None) -> None:
        # A command would fall back on mocks, and tell its user. A program would not notice.
        if not (submission.configs or ClusterView.read(store).workers):
            raise Problem(503, None, "no worker is running, so the providers are not known; try again once one is")
        try:
            submission.prepare(store, self.notes.append)
        except CannotDefer as error:
            raise Problem(422, "batch_api", in_api_terms(str(error))) from None
        except InputError as error:
            raise operators_fault(self.options.scenario, error) from None
        with blaming("max_cost"):
            submission.settings |= batch_settings(submission.spec.providers, max_cost)
        submission.max_cost = max_cost
        if all(provider.model == MOCK for provider in submission.spec.providers):
            self.notes.append(MOCKS)

    def _questions(self) -> Questions:
        options = self.options
        if isinstance(options, Order):
            return as_questions(options.questions, Choices(options.column))
        assert self.file
        if not options.fill:
            return QuestionFile(self.file, Choices(options.column, options.sheets, options.encoding))
        if options.layout:
            layout_file = self.file.with_name("layout.json")
            layout_file.write_text(options.layout.model_dump_json(exclude_unset=True), "utf-8")
            with blaming("layout"):
                self.form = load_layout(layout_file, self.file)
        else:
            self.form = find_layout(self.file, options.sheets)
        return open_questions(self.form, self.file, options.overwrite)


def _open(name: str, offer: Offer) -> Scenario:
    try:
        return open_scenario(offer.sources[name])
    except (InputError, OSError) as error:
        raise operators_fault(name, error) from None


def operators_fault(scenario: str, error: Exception) -> Problem:
    """The error may name the server's files, so only the log gets it."""
    log.error("a request for the scenario %s was refused: %s", scenario, error)
    return Problem(503, "scenario", f"the cluster cannot run {scenario} at present; the server's log says why")


def _upload(body: Received) -> tuple[UploadOptions, Path]:
    texts: dict[str, list[bytes]] = {}
    files: dict[str, list[HTTPFile]] = {}
    try:
        parse_body_arguments(body.content_type, body.path.read_bytes(), texts, files)
    except HTTPInputError:
        raise Problem(400, None, f"the body is not valid {MULTIPART}") from None
    if unknown := sorted({*texts, *files} - {"file", "options"}):
        raise Problem(422, unknown[0][:200], "an upload has two parts: `file`, and `options` as JSON")
    given = [*texts.get("options", []), *(part.body for part in files.get("options", []))]
    if len(given) != 1:
        raise Problem(422, "options", 'send one part named `options`, such as {"scenario": "NAME"}')
    if len(files.get("file", [])) != 1:
        raise Problem(422, "file", "send one part named `file`, with a file name")
    with blaming("options"):
        options = UploadOptions.model_validate_json(given[0])
    _check_agreement(options)
    (upload,) = files["file"]
    path = body.path.with_name(_file_name(upload.filename))
    if options.fill and path.suffix.lower() not in (".xlsx", ".xlsm"):
        raise Problem(422, "file", "only an .xlsx or .xlsm workbook can be filled")
    path.write_bytes(upload.body)
    return options, path


def _check_agreement(options: UploadOptions) -> None:
    for name in NOT_TO_FILL if options.fill else ONLY_TO_FILL:
        if getattr(options, name):
            raise Problem(422, name, f"`{name}` {'does not go with' if options.fill else 'needs'} `fill`")
    if options.layout and options.sheets:
        raise Problem(422, "sheets", "a layout names its own sheets: give `layout` or `sheets`, not both")


def _file_name(given: str) -> str:
    name = PureWindowsPath(given).name  # it splits at either kind of slash
    if not (name.strip(".") and name.isprintable() and len(os.fsencode(name)) <= MAX_NAME_BYTES):
        raise Problem(422, "file", f"the file's name must be printable, and at most {MAX_NAME_BYTES} bytes")
    return name

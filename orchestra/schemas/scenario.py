"""The scenario and its parts."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from orchestra.schemas.components import ATTACHMENT, Component
from orchestra.schemas.config_files import FileFormat, format_of, problems_of, read_document, spelling_hint
from orchestra.schemas.decay import decay_terms, parse_decay
from orchestra.schemas.references import as_text, reference_problems

if TYPE_CHECKING:
    from poincare_memory import DecayPolicy, Memory

OBJECTIVES = ("coverage", "density", "agreement", "recency", "cost")
MAX_ID_LENGTH = 200
MAX_DAYS = 365_000  # keeps every date within what `datetime` holds
ONNX_PREFIX = "onnx:"  # of an embedder that runs on ONNX Runtime
# A memory's record has no field for these two, so they travel in its `meta`.
DATE_KEY, LOCATION_KEY = "orchestra.date", "orchestra.location"


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("this text is blank")
    return text


def _citable(id: str) -> str:
    """A prompt shows a record as the line `[id] text`, and the model must be able to copy the id from it."""
    if "[" in id or "]" in id or not id.isprintable() or id != id.strip() or len(id) > MAX_ID_LENGTH:
        raise ValueError(
            f"an id has at most {MAX_ID_LENGTH} characters, and no square bracket, line break, "
            "invisible character or space at either end"
        )
    return id


def _objective(name: str) -> str:
    if name not in OBJECTIVES:
        raise ValueError(f"unknown objective; {spelling_hint(name, OBJECTIVES)}")
    return name


def _day(value: Any) -> Any:
    """Left alone, pydantic reads a number as seconds since 1970."""
    try:
        return value if isinstance(value, date) else date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"expected a date as year-month-day, such as 2025-03-04, not {value!r}") from None


Text = Annotated[str, BeforeValidator(as_text)]
FilledText = Annotated[Text, AfterValidator(_not_blank)]
Objective = Annotated[str, AfterValidator(_objective)]
Share = Annotated[float, Field(ge=0, le=1)]
Days = Annotated[float, Field(ge=-MAX_DAYS, le=MAX_DAYS)]
Day = Annotated[date, BeforeValidator(_day)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class KnowledgeItem(_Strict):
    """One record. Days count back from the run; an undated record is current, and a parent precedes its children."""

    id: Annotated[FilledText, AfterValidator(_citable)]
    text: FilledText
    parent: Text | None = None
    days_ago: float | None = Field(default=None, ge=0, le=MAX_DAYS)
    meta: dict[str, JsonValue] = Field(default_factory=dict)
    valid_from_days_ago: Days | None = None
    valid_until_days_ago: Days | None = None
    date: Day | None = None
    valid_from: Day | None = None
    valid_until: Day | None = None  # the last day on which it holds
    location: Text = ""  # shown with its quotes, and never sent to a model

    @field_validator("meta")
    @classmethod
    def _labels_are_text(cls, meta: dict[str, JsonValue]) -> dict[str, JsonValue]:
        labels = {key: as_text(meta[key]) for key in ("domain", "kind") if meta.get(key) is not None}
        if not all(isinstance(label, str) for label in labels.values()):
            raise ValueError("domain and kind each take one piece of text")
        return meta | labels

    @field_validator("valid_until_days_ago")
    @classmethod
    def _window_opens_first(cls, until: float | None, info: ValidationInfo) -> float | None:
        start = info.data.get("valid_from_days_ago")
        if start is not None and until is not None and until > start:
            raise ValueError(f"the window ends ({until:g} days ago) before it starts ({start:g} days ago)")
        return until

    @model_validator(mode="after")
    def _dates_agree(self) -> Self:
        if self.date and self.days_ago is not None:
            raise ValueError("give date or days_ago, not both")
        if (self.valid_from or self.valid_until) and {self.valid_from_days_ago, self.valid_until_days_ago} != {None}:
            raise ValueError("give the window as dates (valid_from, valid_until) or as days ago, not both")
        if self.valid_from and self.valid_until and self.valid_until < self.valid_from:
            raise ValueError(f"the window ends ({self.valid_until}) before it starts ({self.valid_from})")
        return self


def memory_fields(item: KnowledgeItem, now: datetime) -> dict[str, Any]:
    """The `t`, window and `meta` of a record in a memory, at the moment `now`. Dates are days in UTC."""

    def moment(day: Day | None, days_ago: float | None, at: time = time.min) -> datetime | None:
        if day:
            return datetime.combine(day, at, UTC)
        return None if days_ago is None else now - timedelta(days=days_ago)

    meta = item.meta
    if item.date:
        meta = meta | {DATE_KEY: item.date.isoformat()}
    if item.location:
        meta = meta | {LOCATION_KEY: item.location}
    return {
        "t": moment(item.date, item.days_ago) or now,
        "valid_from": moment(item.valid_from, item.valid_from_days_ago),
        "valid_until": moment(item.valid_until, item.valid_until_days_ago, time.max),
        "meta": meta,
    }


class CapabilityProfile(_Strict):
    """What a provider's model is good at, and what a call takes from a question's budget."""

    name: FilledText
    provider: FilledText
    domains: list[Text] = Field(default_factory=list)
    reasoning: Share = 0.5
    creativity: Share = 0.5
    reliability: Share = 0.5
    cost_per_call: float = Field(default=1.0, ge=0)
    latency_s: float = Field(default=1.0, ge=0)
    pin_provider: bool = False  # never spill or fail over to another provider


def scaffold_and_owner(entry: str) -> tuple[str, str]:
    """A role's "glossary:legal" as the scaffold and the name of its state, which is "" if it has none."""
    scaffold, colon, owner = entry.partition(":")
    if colon and not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", owner):  # it names a Redis key and a file
        raise ValueError("a shared state's name is 1 to 64 of a-z, 0-9, _ and -, and starts with a letter or digit")
    return scaffold, owner


class AgentRole(_Strict):
    """A specialist: its instructions, the domains that it covers, and the profile that runs it."""

    name: FilledText
    description: Text = ""
    system_prompt: Text = ""
    domains: list[Text] = Field(default_factory=list)
    profile: FilledText
    tools: list[FilledText] = Field(default_factory=list)
    scaffolds: list[FilledText] = Field(default_factory=list)

    @field_validator("scaffolds")
    @classmethod
    def _one_state_each(cls, entries: list[str]) -> list[str]:
        owners: dict[str, str] = {}
        for scaffold, owner in map(scaffold_and_owner, entries):
            if owners.setdefault(scaffold, owner) != owner:
                raise ValueError(f"a role has one state of {scaffold}, so list it once")
        return entries

    def keeping(self, entries: list[str]) -> Self:
        """This role with these scaffolds too. Each replaces an earlier entry for the same scaffold."""
        by_scaffold = {scaffold_and_owner(entry)[0]: entry for entry in (*self.scaffolds, *entries)}
        return self.model_copy(update={"scaffolds": list(by_scaffold.values())})


class Stage(_Strict):
    position: Text
    ttl: int | None = None


class Note(_Strict):
    """Text for the prompts of some roles, or of all, with its place in the context tree and its lifetime."""

    text: FilledText
    position: Text | None = None
    ttl: int | None = None
    cadence: int | None = None
    stages: list[Stage] = Field(default_factory=list)
    key: Text = ""
    tags: list[FilledText] = Field(default_factory=list)
    roles: list[FilledText] = Field(default_factory=list)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.stages and self.position:
            raise ValueError("stages have their own positions, so leave out position")
        component_of(self)
        return self


def component_of(note: Note) -> Component:
    stages = [(stage.position, stage.ttl) for stage in note.stages]
    position = note.position or ATTACHMENT
    return Component(note.text, position, note.ttl, note.cadence, stages, key=note.key, tags=note.tags)


class Task(_Strict):
    """An example question, and the substrings (facets) that a good answer holds."""

    question: FilledText
    expected_facets: list[FilledText] = Field(default_factory=list)
    notes: Text = ""


class ControllerPolicy(_Strict):
    """How far one question is split, searched, funded and refined, and how its answer is scored."""

    max_subtasks: int = Field(default=4, ge=1)
    total_budget: float = Field(default=6.0, gt=0)
    min_budget: float = Field(default=0.5, ge=0)
    retrieval_k: int = Field(default=5, ge=1)
    evidence_chars: int | None = Field(default=None, ge=1)  # evidence by size, unless `retrieval_k` is given too
    second_look_chars: int = Field(default=22_000, ge=0)
    objectives: dict[Objective, Annotated[float, Field(ge=0)]] = Field(
        default={"coverage": 0.4, "density": 0.2, "agreement": 0.1, "recency": 0.15, "cost": 0.15}
    )
    constraints: dict[Objective, Share] = Field(default={"coverage": 0.5, "density": 0.2})
    refine_rounds: int = Field(default=1, ge=0)
    decay: Text = "half_life:720"
    embedder: FilledText | None = None  # ONNX_PREFIX and a model; or one that needs the `neural` extra
    reranker: FilledText | None = None  # a cross-encoder model; needs the `neural` extra
    evidence: Literal["records", "row"] = "records"  # with "row", nothing is searched or split, and no source is due
    planner: Literal["rules", "model"] = "rules"
    writer: Literal["rules", "model"] = "rules"  # who writes the answer when several sub-tasks gave one
    checker: Literal["none", "model"] = "none"  # who says whether the quotes support the answer
    max_turns: int = Field(default=6, ge=1, le=50)  # model calls of one sub-task that has tools

    @field_validator("decay")
    @classmethod
    def _decay_parses(cls, spec: str) -> str:
        decay_terms(spec)
        return spec

    @property
    def evidence_size(self) -> int | None:
        """The characters of a sub-task's evidence; None if its records are counted."""
        return None if "retrieval_k" in self.model_fields_set else self.evidence_chars

    @model_serializer(mode="wrap")
    def _with_one_measure(self, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
        """Only the measure in force is written, since a reader could not tell a default from a choice.

        A return type would replace the model's JSON schema.
        """
        values = dump(self)
        values.pop("retrieval_k" if self.evidence_size else "evidence_chars", None)
        return values


class Skipped(_Strict):
    """A file, or a part of one, that ingest left out."""

    file: Text
    reason: Text


class Scenario(_Strict):
    """A whole use case. Construction raises one ValidationError that lists every problem by position."""

    format_version: Literal[1] = 1
    name: FilledText
    title: Text = ""
    description: Text = ""
    knowledge: list[KnowledgeItem]
    profiles: list[CapabilityProfile] = Field(min_length=1)
    roles: list[AgentRole] = Field(min_length=1)
    tasks: list[Task] = Field(default_factory=list)
    policy: ControllerPolicy = ControllerPolicy()
    notes: list[Note] = Field(default_factory=list)
    plugins: list[FilledText] = Field(default_factory=list)  # that must be loaded; naming one does not load it
    skipped: list[Skipped] | None = None  # for `inspect` alone; None where no list was kept

    @model_validator(mode="wrap")
    @classmethod
    def _with_references(cls, data: Any, validate_fields: ModelWrapValidatorHandler[Self]) -> Self:
        problems = list(reference_problems(data)) if isinstance(data, Mapping) else []
        if not problems:
            return validate_fields(data)
        try:
            validate_fields(data)
        except ValidationError as error:
            problems = problems_of(error) + problems
        raise ValidationError.from_exception_data(cls.__name__, [problem.details() for problem in problems])

    @property
    def provider_names(self) -> list[str]:
        """The providers that the profiles name, in order of first mention."""
        return list(dict.fromkeys(profile.provider for profile in self.profiles))

    def decay_policy(self) -> DecayPolicy:
        return parse_decay(self.policy.decay)

    def build_memory(
        self, now: datetime | None = None, clock: Callable[[], datetime] | None = None, **kwargs: Any
    ) -> Memory:
        """A new Memory of the knowledge, dated from `now`; its clock stays there unless given. `kwargs` go to it."""
        from poincare_memory import Memory

        anchor = now or (clock() if clock else datetime.now(UTC))
        kwargs.setdefault("decay", self.decay_policy())
        memory = Memory(clock=clock or (lambda: anchor), **kwargs)
        memory.add_many(
            {"id": item.id, "text": item.text, "parent": item.parent, **memory_fields(item, anchor)}
            for item in self.knowledge
        )
        return memory

    def to_dict(self) -> dict[str, Any]:
        """The form on disk: JSON values, with defaults left out."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def to_text(self, format: FileFormat) -> str:
        if format == "json":
            return json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n"
        from orchestra.schemas.yaml_text import to_yaml

        return to_yaml(self.to_dict())

    def to_file(self, path: str | Path, format: FileFormat | None = None) -> Path:
        """Write JSON or YAML; the format follows the suffix unless given."""
        path = Path(path)
        path.write_text(self.to_text(format or format_of(path)), encoding="utf-8")
        return path

    @classmethod
    def from_file(cls, path: str | Path, format: FileFormat | None = None) -> Self:
        """Raises InputError, which is also a FileNotFoundError or a ValidationError when that is the cause."""
        return read_document(path, cls, format)

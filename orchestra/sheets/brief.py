"""What every question of a batch is given beside its text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from orchestra.errors import InputError
from orchestra.schemas.declarations import declared_fields
from orchestra.schemas.fields import FieldSpec
from orchestra.schemas.questions import Question
from orchestra.sheets.layout import Layout
from orchestra.sheets.result_table import as_text

MAX_INSTRUCTION_LENGTH = 20_000
MAX_CONTEXT_LENGTH = 100_000


@dataclass(frozen=True)
class Brief:
    """Fields to fill, an instruction, and the columns of its row that a model sees."""

    fields: list[FieldSpec] = field(default_factory=list)
    instruction: str = ""
    context_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        if len(self.instruction) > MAX_INSTRUCTION_LENGTH:
            raise InputError(f"the instruction is longer than {MAX_INSTRUCTION_LENGTH:,} characters")
        if self.instruction.encode(errors="replace").decode() != self.instruction:
            raise InputError("the instruction is not valid Unicode: give it in UTF-8")

    def for_columns(self, layout: Layout) -> Brief:
        """This brief, with its columns spelled as the question file spells them."""
        return replace(self, context_columns=[layout.column(each, "--context-column") for each in self.context_columns])

    def give(self, question: Question, layout: Layout | None = None) -> Question:
        """The question with this brief. A field of its own takes the place of the brief's namesake."""
        if not (self.fields or self.instruction or self.context_columns):
            return question
        cells = question.input | ({layout.id_column: question.id} if layout and layout.id_column else {})
        shown = {name: text for name in self.context_columns if (text := as_text(cells.get(name)).strip())}
        context, own = question.context | shown, {each.name for each in question.fields}
        if sum(map(len, context.values())) > MAX_CONTEXT_LENGTH:
            raise InputError(f"the context of row {question.id!r} is longer than {MAX_CONTEXT_LENGTH:,} characters")
        fields = [*question.fields, *(each for each in self.fields if each.name not in own)]
        return question.model_copy(
            update={
                "fields": declared_fields(fields) if own else fields,
                "context": context,
                "instruction": "\n".join(filter(None, (question.instruction, self.instruction.strip()))),
            }
        )

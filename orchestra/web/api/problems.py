"""Why a request failed, as its sender is told."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from orchestra.errors import InputError, OrchestraError

# The readers' messages name the commands' flags.
OPTIONS = {
    "--batch-api": "batch_api",
    "--column": "column",
    "--context-column": "context_columns",
    "--each-document": "each_document",
    "--encoding": "encoding",
    "--layout": "layout",
    "--overwrite": "overwrite",
    "--scope-column": "scope_column",
    "--sheet": "sheets",
}
FLAG = re.compile(f"(?:{'|'.join(OPTIONS)})\\b")


class Problem(OrchestraError):
    """`field` is the part of the request at fault, if one is."""

    def __init__(self, status: int, field: str | None, cause: str) -> None:
        super().__init__(status, field, cause)
        self.status, self.field, self.cause = status, field, cause


def in_api_terms(text: str) -> str:
    return FLAG.sub(lambda flag: f"`{OPTIONS[flag[0]]}`", text)


@contextmanager
def blaming(field: str | None) -> Iterator[None]:
    """Bad input in this block is the fault of `field`, unless the error itself names another."""
    try:
        yield
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))[:200] or field
        cause = "there is no such field" if first["type"] == "extra_forbidden" else first["msg"]
        raise Problem(400 if first["type"] == "json_invalid" else 422, place, _bare(cause)) from None
    except InputError as error:
        named = FLAG.match(str(error))
        raise Problem(422, OPTIONS[named[0]] if named else field, in_api_terms(str(error))) from None


def _bare(cause: str) -> str:
    return cause.removeprefix("Value error, ").removeprefix("fields: ")

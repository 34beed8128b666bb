"""A function as a tool that a model can call."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, get_args, get_origin, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from orchestra.errors import InputError

DEFAULT_TIMEOUT_S = 30.0
MAX_TIMEOUT_S = 3600
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # what every provider accepts


class _UntitledSchema(GenerateJsonSchema):
    """A title repeats a parameter's name, and is paid for in every call."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


@dataclass(frozen=True, eq=False)
class Tool:
    """Calling it calls its function."""

    name: str
    function: Callable[..., Any]
    parameters: type[BaseModel]
    schema: dict[str, Any]  # in OpenAI's shape
    timeout_s: float

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def read_arguments(self, text: str) -> dict[str, Any]:
        """A model's JSON as keyword arguments. Raises InputError, in words that the model can act on."""
        try:
            given = self.parameters.model_validate_json(text.strip() or "{}")
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}" for each in error.errors())
            raise InputError("; ".join(faults)) from None
        return {str(field.alias): getattr(given, name) for name, field in self.parameters.model_fields.items()}


@overload
def tool(function: Callable[..., Any], /) -> Tool: ...
@overload
def tool(*, name: str | None = None, timeout_s: float = ...) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, *, name: str | None = None, timeout_s: float = DEFAULT_TIMEOUT_S
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a function a tool. Its type hints give the schema, and its docstring tells the model what it is for."""
    make = partial(describe, name=name, timeout_s=timeout_s)
    return make(function) if function else make


def describe(
    function: Callable[..., Any], name: str | None = None, timeout_s: float = DEFAULT_TIMEOUT_S, skip: int = 0
) -> Tool:
    """The first `skip` parameters, such as `self`, are not the model's to give."""
    name = name or function.__name__
    if not _NAME.fullmatch(name):
        raise InputError(f"the tool name {name!r} must be at most 64 ASCII letters, digits, _ and -")
    if not 0 < timeout_s <= MAX_TIMEOUT_S:
        raise InputError(f"the tool {name} needs a timeout_s above 0, and of at most {MAX_TIMEOUT_S}")
    if inspect.iscoroutinefunction(function):
        raise InputError(f"the tool {name} is async; write a plain function, as calls already run concurrently")
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for given in list(inspect.signature(function).parameters.values())[skip:]:
        if given.name not in hints or given.kind not in (given.POSITIONAL_OR_KEYWORD, given.KEYWORD_ONLY):
            raise InputError(f"the tool {name}: {given} must be a named parameter with a type hint")
        if isinstance(given.default, FieldInfo):
            raise InputError(f"the tool {name}: write {given.name}: Annotated[TYPE, Field(...)], with a plain default")
        # Aliased, since a parameter may be called `json` or `schema`, as attributes of a model are.
        default = ... if given.default is given.empty else given.default
        fields[f"field_{len(fields)}"] = (_with_description(hints[given.name]), Field(default, alias=given.name))
    try:
        parameters = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = parameters.model_json_schema(schema_generator=_UntitledSchema)
    except PydanticUserError:
        raise InputError(f"the tool {name} has a parameter whose type JSON cannot carry") from None
    del schema["title"]
    described = {"name": name, "description": inspect.getdoc(function) or "", "parameters": schema}
    return Tool(name, function, parameters, {"type": "function", "function": described}, timeout_s)


def _with_description(hint: Any) -> Any:
    """pydantic ignores the text of `Annotated[int, "in days"]`."""
    texts = [part for part in get_args(hint) if isinstance(part, str)] if get_origin(hint) is Annotated else []
    return Annotated[hint, Field(description=" ".join(texts))] if texts else hint

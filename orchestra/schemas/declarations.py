"""Fields as users declare them: `NAME: TYPE`, a file, or a pydantic model."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError

from orchestra.errors import InputError
from orchestra.schemas.config_files import read_document, spelling_hint
from orchestra.schemas.fields import FieldSpec, FieldSpecs, FieldType

Declaration = str | Mapping[str, Any] | FieldSpec
Declarations = type[BaseModel] | Path | str | Iterable[Declaration]

_LIST = "list of "
_TYPES = get_args(FieldType)
_JSON_TYPES = {"string": "text", "boolean": "boolean", "number": "number", "integer": "integer"}
_SYNONYMS = {"string": "text", "str": "text", "bool": "boolean", "int": "integer", "float": "number"}


def declared_fields(declarations: Declarations) -> list[FieldSpec]:
    """Raises InputError. A Path is a fields file, and a mapping gives each name its type."""
    if isinstance(declarations, Path):
        return read_document(declarations, _FieldsFile).fields
    try:
        return _CHECK.validate_python(declarations)
    except ValidationError as error:
        problem = error.errors()[0]
        key = [f"{part}: " for part in problem["loc"] if isinstance(part, str)]
        raise InputError(f"fields: {''.join(key)}{problem['msg'].removeprefix('Value error, ')}") from None


def _spelled_out(declarations: Any) -> Any:
    if isinstance(declarations, type) and issubclass(declarations, BaseModel):
        return _of_model(declarations)
    if isinstance(declarations, str):
        declarations = [declarations]
    elif isinstance(declarations, Mapping):
        declarations = [
            {"name": name, **(rest if isinstance(rest, Mapping) else {"type": rest})}
            for name, rest in declarations.items()
        ]
    return list(map(_entry, declarations)) if isinstance(declarations, Iterable) else declarations


def _entry(declaration: Any) -> Any:
    if isinstance(declaration, Mapping) and len(declaration) == 1 and "name" not in declaration:
        declaration = "{}: {}".format(*next(iter(declaration.items())))  # as YAML reads NAME: TYPE without quotes
    if isinstance(declaration, str):
        name, _, kind = declaration.partition(":")
        if not (name.strip() and kind.strip()):
            raise ValueError(f'write NAME: TYPE, such as "Renews: boolean" or "Risk: low|high", not {declaration!r}')
        declaration = {"name": name.strip(), "type": kind}
    if isinstance(declaration, Mapping) and isinstance(declaration.get("type"), str):
        return {**declaration, **_type_keys(str(declaration.get("name")), declaration["type"].strip())}
    return declaration


def _type_keys(name: str, kind: str) -> dict[str, Any]:
    if kind.lower().startswith(_LIST) and not kind.lower().startswith(2 * _LIST):
        return _type_keys(name, kind[len(_LIST) :]) | {"many": True}
    if "|" in kind:
        choices = [choice.strip() for choice in kind.split("|")]
        if not all(choices) or len(set(map(str.casefold, choices))) < len(choices):
            raise ValueError(f"the choices of {name!r} must differ, and none may be empty: {kind!r}")
        return {"type": "text", "choices": choices}
    if (known := _SYNONYMS.get(kind.strip().lower(), kind.strip().lower())) not in _TYPES:
        raise ValueError(f"{name!r} has the unknown type {kind[:100]!r}; {spelling_hint(kind, [*_TYPES, 'low|high'])}")
    return {"type": known}


def _of_model(model: type[BaseModel]) -> list[dict[str, Any]]:
    """Named as `model.model_validate` wants them."""
    try:
        schema = model.model_json_schema()
    except PydanticUserError:
        raise ValueError(f"{model.__name__} has a type that JSON cannot hold") from None
    return [
        {"name": name, "description": part.get("description", ""), **_schema_keys(name, part, schema.get("$defs", {}))}
        for name, part in schema.get("properties", {}).items()
    ]


def _schema_keys(name: str, part: dict[str, Any], named: dict[str, Any], *, is_item: bool = False) -> dict[str, Any]:
    options = [option for option in part.get("anyOf", [part]) if option.get("type") != "null"]
    options = [named[option["$ref"].rpartition("/")[2]] if "$ref" in option else option for option in options]
    # A Decimal is a number or its text, and `int | float` is a number.
    part = next((option for option in options if option.get("type") == "number"), options[0] if options else {})
    if part.get("type") == "array" and not is_item:
        return _schema_keys(name, part.get("items", {}), named, is_item=True) | {"many": True}
    choices = [choice for choice in part.get("enum", [part.get("const")]) if choice is not None]
    kind = "date" if part.get("format") == "date" else _JSON_TYPES.get(part.get("type", "string" * bool(choices)))
    if kind is None or part.get("format", "date") != "date" or (len(options) > 1 and kind != "number"):
        raise ValueError(f"{name!r} must be a str, bool, int, float, date, Literal or Enum, or a list of one of them")
    return {"type": kind, "choices": choices, "minimum": part.get("minimum"), "maximum": part.get("maximum")}


Declared = Annotated[FieldSpecs, BeforeValidator(_spelled_out)]
_CHECK: TypeAdapter[list[FieldSpec]] = TypeAdapter(Declared, config=ConfigDict(defer_build=True))


class _FieldsFile(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    format_version: Literal[1] = 1
    fields: Declared = Field(min_length=1)

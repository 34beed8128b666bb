"""The OpenAPI document, made from the routes and the models that check their requests."""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from orchestra.web.api.batches import KEY_PATTERN
from orchestra.web.api.handler import JSON, Route
from orchestra.web.api.jobs import IDEMPOTENCY_KEY
from orchestra.web.api.orders import MULTIPART
from orchestra.web.api.replies import Error
from orchestra.web.api.requests import Order, UploadOptions
from orchestra.web.api.rows import ROW_TYPES

Json = dict[str, Any]
PREFIX = "/api/v1"
PATH_PARTS: dict[str, Json] = {
    "id": {"type": "string"},
    "number": {"type": "integer", "minimum": 1},
    "format": {"type": "string", "enum": list(ROW_TYPES)},
}


def describe(routes: Sequence[Route]) -> Json:
    named = [model for route in routes for model in (route.body, route.reply) if isinstance(model, type)]
    models: list[type[BaseModel]] = list(dict.fromkeys([*named, UploadOptions, Error]))
    found, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    references = {model: reference for (model, _), reference in found.items()}
    paths: dict[str, Json] = defaultdict(dict)
    for route in routes:
        paths[route.path][route.method.lower()] = _operation(route, references)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Orchestra", "version": "1"},
        "servers": [{"url": PREFIX}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route, references: dict[Any, Json]) -> Json:
    def as_json(model: type[BaseModel]) -> Json:
        return {JSON: {"schema": references[model]}}

    content = as_json(route.reply) if isinstance(route.reply, type) else {kind: {} for kind in route.reply}
    operation: Json = {
        "operationId": route.serve.__name__,
        "description": inspect.getdoc(route.serve) or "",
        "parameters": _parameters(route),
        "responses": {
            str(route.status): {"description": "Done", **({"content": content} if content else {})},
            "default": {"description": "Refused or failed", "content": as_json(Error)},
        },
    }
    if route.body:
        bodies = as_json(route.body)
        if route.body is Order:
            parts = {"file": {"type": "string", "format": "binary"}, "options": references[UploadOptions]}
            schema = {"type": "object", "properties": parts, "required": list(parts), "additionalProperties": False}
            bodies[MULTIPART] = {"schema": schema, "encoding": {"options": {"contentType": JSON}}}
        is_required = any(field.is_required() for field in route.body.model_fields.values())
        operation["requestBody"] = {"required": is_required, "content": bodies}
    return operation


def _parameters(route: Route) -> list[Json]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": PATH_PARTS[name]}
        for name in re.findall(r"\{(\w+)\}", route.path)
    ]
    query = route.query.model_json_schema()
    for name, schema in query["properties"].items():
        parameters.append(
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        )
    if route.status == 201:
        parameters.append(
            {"name": IDEMPOTENCY_KEY, "in": "header", "schema": {"type": "string", "pattern": KEY_PATTERN}}
        )
    return parameters

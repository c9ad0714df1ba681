"""Every route, and the OpenAPI file that is made from them. `python -m handrail_server.http.api` prints it."""

import inspect
import json
import re
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from aiohttp import web
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from handrail.runtime.projection import typed_event
from handrail_server import http
from handrail_server.http.routing import DECLARED, Call, Failure, Route, as_json

_MODULES = [f"{http.__name__}.{it.name}" for it in iter_modules(http.__path__) if it.name not in ("api", "serve")]
_ORDER = [*(import_module(name).__name__ for name in _MODULES), __name__]

Json = dict[str, Any]
_OTHER_STATUSES = {"202": "Queued", "204": "Nothing is left", "304": "Not changed"}


@Route("GET", "/api/openapi.json", returns="application/json")
async def get_openapi(call: Call) -> web.Response:
    """This file."""
    return as_json(openapi().encode())


ROUTES = sorted(DECLARED, key=lambda route: _ORDER.index(route.handler.__module__))
"""Those of every module here, in an order that does not depend on which was imported first."""
CLIENT_ONLY = frozenset(route.path for route in ROUTES if route.client_only)


@cache
def openapi() -> str:
    wanted: list[tuple[Any, JsonSchemaMode]] = [(Failure, "serialization"), (typed_event(), "serialization")]
    wanted += [(route.body, "validation") for route in ROUTES if route.body]
    wanted += [(route.returns, "serialization") for route in ROUTES if not isinstance(route.returns, str)]
    references, schemas = models_json_schema(wanted, ref_template="#/components/schemas/{model}")
    schemas["$defs"]["PublicEvent"] = schemas["$defs"].pop("TypedEvent") | {"title": "PublicEvent"}
    paths: Json = {}
    for route in ROUTES:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, references)
    document = {
        "openapi": "3.1.0",
        "info": {"title": "Handrail", "version": "1"},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
    return json.dumps(document, indent=1, ensure_ascii=False)


def _operation(route: Route, references: dict[Any, Json]) -> Json:
    def content(shape: Any, mode: JsonSchemaMode) -> Json:
        return {shape: {}} if isinstance(shape, str) else {"application/json": {"schema": references[shape, mode]}}

    operation: Json = {
        "operationId": route.handler.__name__,
        "description": inspect.getdoc(route.handler),
        "parameters": _parameters(route),
        "responses": {
            str(route.status): {"description": "Success", "content": content(route.returns, "serialization")},
            "default": {"description": "A refusal or a failure", "content": content(Failure, "serialization")},
        },
    }
    if route.returns == "text/html":
        # A page's own refusals are pages. Those of the guards before it are JSON.
        operation["responses"]["default"]["content"]["text/html"] = {}
    for status in re.findall(r"\b(202|204|304)\b", operation["description"]):
        same = operation["responses"][str(route.status)] if status == "202" else {}
        operation["responses"][status] = same | {"description": _OTHER_STATUSES[status]}
    if route.body:
        operation["requestBody"] = {"required": True, "content": content(route.body, "validation")}
    if route.client_only:
        operation["description"] += "\n\nOnly for the bundled web client: any release may change it."
        operation["x-internal"] = True
    return operation | ({"security": []} if route.public else {})


def _parameters(route: Route) -> list[Json]:
    text = {"type": "string"}
    names = re.findall(r"{(\w+)}", route.path)
    found = [{"name": name, "in": "path", "required": True, "schema": text} for name in names]
    query = route.query.model_json_schema() if route.query else {}
    found += [
        {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
        for name, schema in query.get("properties", {}).items()
    ]
    if route.method == "POST" and not route.public:
        found.append({"name": "Idempotency-Key", "in": "header", "required": False, "schema": text})
    return found


if __name__ == "__main__":
    print(openapi())

"""What an editor asks while a person types. Nothing here is stored."""

import json
from functools import cache
from typing import Any

from aiohttp import web
from pydantic import Field

from handrail.authoring.editor.drafts import open_workflow
from handrail.authoring.editor.form_data import Written, as_read
from handrail.authoring.editor.rewriting import rewrite
from handrail.authoring.editor.text_files import check_text
from handrail.authoring.library import Library
from handrail.base.values import Value
from handrail.tools.builtin import NAMEABLE
from handrail.workflow.expressions import spelled
from handrail.workflow.json_schema import describe_kind
from handrail.workflow.kinds import STAGE_KINDS
from handrail.workflow.parser import Loaded
from handrail.workflow.schema import Workflow
from handrail_server.http.documents import MAX_EDIT_BYTES, Parsed, parsed
from handrail_server.http.routing import Body, Call, Route, as_json

_TYPES = {"text": "string", "a number": "number", "true or false": "boolean", "a list": "list", "an object": "object"}


class Typed(Body):
    source: str = ""
    name: str | None = Field(None, description="The workflow whose folder has the files that it names")


class Validation(Typed):
    workflow: Written | None = Field(None, description="Changes to write into `source` first")


class Validated(Parsed):
    ok: bool


class AtStage(Typed):
    stage: str


class Variable(Value):
    expression: str
    type: str = Field(description="string, number, boolean, list, object or any")
    choices: list[Any]


class Variables(Value):
    variables: list[Variable]


@Route("POST", "/api/workflow/validate", max_body=MAX_EDIT_BYTES)
def validate_workflow(call: Call, body: Validation) -> Validated:
    """A text's problems, and its data."""
    source = body.source if body.workflow is None else rewrite(check_text(body.source), body.workflow)
    loaded = _load(call.library(), body.name, source)
    return Validated(**dict(parsed(source, loaded.problems)), ok=loaded.ok)


@Route("POST", "/api/workflow/variables", max_body=MAX_EDIT_BYTES, client_only=True)
def list_variables(call: Call, body: AtStage) -> Variables:
    """What the expressions of one stage can read."""
    names = _load(call.library(), body.name, body.source).names
    variables = [
        Variable(expression=spelled(path), type=_TYPES.get(shape.kind or "", "any"), choices=list(shape.choices))
        for path, shape in (names.available(body.stage) if names else ())
    ]
    return Variables(variables=variables)


@Route("GET", "/api/workflow/schema", returns="application/json", client_only=True)
async def workflow_schema(call: Call) -> web.Response:
    """The JSON Schema of a workflow in its long form. `kinds` says how the editor offers, draws and edits each
    kind of stage, and `tools` names the built-in tools."""
    return as_json(_schema())


@cache
def _schema() -> bytes:
    kinds = {kind: describe_kind(model) for kind, model in STAGE_KINDS.items()}
    return json.dumps(Workflow.model_json_schema() | {"kinds": kinds, "tools": NAMEABLE}).encode()


def _load(library: Library, name: str | None, source: str) -> Loaded:
    text = as_read(check_text(source))
    if name is None:
        return library.load(library.folders["user"] / ".new.md", text)
    return open_workflow(library, name, new=True).load(text)

"""The JSON Schema of the frontmatter, for editors: the models' own, widened to the short forms that people type."""

from dataclasses import asdict
from typing import Any

from handrail.workflow.edges import EXPRESSION, STAGE_ID, edge_keys, paths_to
from handrail.workflow.kinds import DEFAULT_KIND, STAGE_KINDS, AnyStage, GatedStage
from handrail.workflow.schema import MAX_STAGES, Workflow

Schema = dict[str, Any]

# An editor's YAML reads `id: 1` as a number and `run: true` as a boolean, where Handrail keeps the text.
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_WORDS_FOR_BOOLEANS: Schema = {"enum": ["yes", "no", "on", "off"]}
_EXPRESSION: Schema = {"type": ["string", "number", "boolean", "array", "null"]}
_WIDER: dict[str, Schema] = {
    "with": {"additionalProperties": _EXPRESSION},
    "vars": {"additionalProperties": _EXPRESSION},
    "for_each": {"anyOf": [{"type": ["string", "array"]}]},
    "labels": {"additionalProperties": _TEXT},
    "override": {"anyOf": [{"$ref": "#/$defs/AgentSpec"}]},
    "on_error": {
        "anyOf": [{"type": "string", "pattern": "^(fail$|skip$|goto:)"}, {"type": "object", "required": ["goto"]}]
    },
}


def editor_schema() -> Schema:
    schema = Workflow.model_json_schema()
    parts = schema.pop("$defs")
    del schema["properties"]["body"]
    short_forms = {
        "Route": _TEXT,
        "Check": _TEXT,
        "FieldSpec": {"enum": parts["FieldSpec"]["properties"]["type"]["enum"]},
    }
    defs = {name: _part(part) for name, part in parts.items()}
    for name, short in short_forms.items():
        defs[name] = {"description": defs[name].pop("description"), "anyOf": [short, defs[name]]}
    root = _part(schema)
    stages = {"items": _stage(), "minItems": 1, "maxItems": MAX_STAGES}
    root["properties"]["stages"] = schema["properties"]["stages"] | stages
    # Draft 7 is the newest that every YAML editor reads in full. `$defs` works in it as a plain JSON pointer.
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Handrail workflow", **root, "$defs": defs}


def describe_kind(model: type[AnyStage]) -> Schema:
    """What the web client needs to offer, draw and edit a kind, beyond the JSON Schema of its keys."""
    ids, edges = [path for path, _ in paths_to(model, STAGE_ID)], edge_keys(model)
    routes = [
        {
            "key": key,
            "label": leads.when or key,
            "prefix": leads.prefix,
            "listed": (key, tuple) in ids or (key, tuple, "to") in ids,
            "condition": leads.condition_key if (key, tuple, "to") in ids else None,
            "offered": not model.ends_workflow and (model.takes_next or key != "next"),
        }
        for key, leads in edges.items()
    ]
    expressions = [[it if isinstance(it, str) else "*" for it in path] for path, _ in paths_to(model, EXPRESSION)]
    return asdict(model.look) | {
        "model": model.__name__,
        "gated": issubclass(model, GatedStage),
        "routes": routes,
        "references": [key for key, *_ in ids if key not in ("id", *edges)],
        "expressions": expressions,
    }


def _stage() -> Schema:
    """The schema of a stage. It branches on `kind`, so that an editor reports the faults of that kind alone."""
    choices = [
        {
            "if": {
                "properties": {"kind": {"const": kind}},
                "required": [] if kind == DEFAULT_KIND else ["kind"],
            },
            "then": {"$ref": f"#/$defs/{model.__name__}"},
        }
        for kind, model in STAGE_KINDS.items()
    ]
    return {"type": "object", "properties": {"kind": {"enum": list(STAGE_KINDS)}}, "allOf": choices}


def _part(part: Schema) -> Schema:
    if "properties" not in part:
        return part
    required = part.get("required", [])
    return {
        "description": part["description"],
        "type": "object",
        "properties": {
            key: _key(field | _WIDER.get(key, {}), key in required) for key, field in part["properties"].items()
        },
        "required": required,
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
    }


def _key(field: Schema, is_required: bool) -> Schema:
    notes = {key: field[key] for key in ("description", "default") if field.get(key) not in (None, "", [], {})}
    forms = [form for choice in field.get("anyOf", [field]) for form in _forms(choice)]
    if not is_required and field.get("type") != "boolean":
        forms.append({"type": "null"})
    return {**notes, **(forms[0] if len(forms) == 1 else {"anyOf": forms})}


def _forms(choice: Schema) -> list[Schema]:
    shape = {key: value for key, value in choice.items() if key not in ("title", "description", "default")}
    match shape:
        case {"type": "null"}:
            return []
        case {"type": "boolean"}:
            return [shape, _WORDS_FOR_BOOLEANS]
        case {"type": "array", "items": item}:
            [one] = _forms(item)
            return [{"type": "array", "items": one}, one]
    return [_TEXT if shape == {"type": "string"} else shape]

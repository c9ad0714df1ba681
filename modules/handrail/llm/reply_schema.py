"""The JSON schema of a guided reply, in the subset that servers can turn into a grammar."""

from typing import Any

from handrail.llm.history import Json
from handrail.llm.model import Guide

# Whatever else a tool's schema asks for is checked when the call is validated. In a grammar, `maxLength` would
# end a text in mid-word and make it look finished, and a `pattern` that the server can't convert fails the request.
_KEPT = ("type", "enum", "const", "required", "minItems", "maxItems", "minLength", "minimum", "maximum")


def reply_schema(guide: Guide) -> Json:
    choices, definitions = [], {}
    for tool in guide.tools:
        choices.append(_object(name={"const": tool.name}, arguments=_plain(tool.parameters, tool.name)))
        for name, schema in tool.parameters.get("$defs", {}).items():
            definitions[f"{tool.name}-{name}"] = _plain(schema, tool.name)
    if guide.may_speak:
        choices.append(_object(say={"type": "string", "minLength": 1}))
    return {"anyOf": choices} | ({"$defs": definitions} if definitions else {})


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _plain(schema: Any, tool: str) -> Any:
    if not isinstance(schema, dict):
        return schema
    plain = {word: schema[word] for word in _KEPT if schema.get(word, []) != []}
    if "$ref" in schema:
        plain["$ref"] = schema["$ref"].replace("#/$defs/", f"#/$defs/{tool}-")
    if "properties" in schema:
        plain["properties"] = {name: _plain(part, tool) for name, part in schema["properties"].items()}
        plain["additionalProperties"] = False
    for word in ("items", "additionalProperties"):
        if word in schema:
            plain[word] = _plain(schema[word], tool)
    for word in ("anyOf", "oneOf", "allOf", "prefixItems"):
        if word in schema:
            plain[word] = [_plain(part, tool) for part in schema[word]]
    return plain

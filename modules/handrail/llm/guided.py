"""Guided mode: a small model's reply is held to a JSON schema, so it is one valid call, or words for the user.

The server sees a plain chat, which any template can render. A reply is `{"name": …, "arguments": …}` or `{"say": …}`,
and results come back as user messages. Tools are described at the end of the conversation when they first come on
offer. That note is kept with the reply that followed it, so later prompts repeat it and the server's cache is hit.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json

from handrail.base.prompts import Prompts
from handrail.base.text import one_line
from handrail.llm.adapter import ReplyAttempt, ReplyReader, tool_call
from handrail.llm.errors import ProviderFailure, Runaway
from handrail.llm.history import Exchange, Json, exchanges, to_json
from handrail.llm.messages import AssistantMessage, ToolSpec
from handrail.llm.model import Guide, ModelRequest
from handrail.llm.openai_chat import ChatReader, OpenAIChat

_LOOP_CHARACTERS = 240
_LOOP_TURNS = 4
_CONTROL_TOKEN = re.compile(r"<(\|\w+\||(?:start|end)_of_turn)>")
# Whatever else a tool's schema asks for is checked when the call is validated. In a grammar, `maxLength` would
# end a text in mid-word and make it look finished, and a `pattern` that the server can't convert fails the request.
_KEPT = ("type", "enum", "const", "required", "minItems", "maxItems", "minLength", "minimum", "maximum")


class GuidedChat(OpenAIChat):
    OUTPUT = (512, 2048)
    GUIDED = True

    def __init__(self, name: str, prompts: Prompts) -> None:
        super().__init__(name)
        self._prompts = prompts

    def history(self, request: ModelRequest) -> list[bytes]:
        past = exchanges(request.messages, self.name)
        turns = [("system", request.system)]
        for exchange in past:
            turns += self._turns(exchange, in_json=_guide(request) is not None)
        turns.append(("user", self._note(request, past).get("note", "")))
        return [to_json(message) for message in _alternating(turns)]

    def envelope(self, request: ModelRequest, attempt: ReplyAttempt) -> Json:
        body = super().envelope(request, attempt)
        # A penalty also discourages copying from a file, so it is kept for a model that has already run away.
        body |= {"temperature": 0.7, "frequency_penalty": 0.4} if attempt.after_runaway else {"temperature": 0.2}
        if guide := _guide(request):
            schema = {"name": "reply", "schema": reply_schema(guide)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def reader(self, request: ModelRequest) -> ReplyReader:
        guide = _guide(request)
        if guide is None:
            return _WatchedReader(self.name)
        return _GuidedReader(self.name, guide, self._note(request, exchanges(request.messages, self.name)))

    def _turns(self, exchange: Exchange, *, in_json: bool) -> list[tuple[str, str]]:
        turns = [("user", item.get("note", "")) for item in exchange.native]
        if exchange.text:
            words = json.dumps({"say": exchange.text}, ensure_ascii=False) if in_json else exchange.text
            turns.append(("assistant", words))
        for call in exchange.calls:
            turns.append(("assistant", json.dumps({"name": call.name, "arguments": call.parsed}, ensure_ascii=False)))
            turns.append(("user", self._prompts.render("local/result", call=call)))
        return turns + [("user", text) for text in exchange.said]

    def _note(self, request: ModelRequest, past: Sequence[Exchange]) -> Json:
        """What the model has yet to be told about its choices; empty if they are as they were."""
        guide = _guide(request)
        if guide is None:
            return {}
        notes = [item for exchange in past for item in exchange.native if "note" in item]
        told = "\n".join(item["note"] for item in notes)
        new = [line for line in map(_signature, guide.tools) if line not in told]
        names = [tool.name for tool in guide.tools]
        offer = names + ["say"] * guide.may_speak
        if notes and not new and notes[-1]["offer"] == offer:
            return {}
        note = self._prompts.render("local/tools", first=not notes, new=new, names=names, may_speak=guide.may_speak)
        return {"note": note, "offer": offer}


def _guide(request: ModelRequest) -> Guide | None:
    """What the model may do in its reply. None for plain chat, with no tools."""
    guide = request.guide or Guide(request.tools, may_speak=True)
    return guide if guide.tools else None


def _alternating(turns: list[tuple[str, str]]) -> list[Json]:
    """Join neighbouring turns of one role, since many chat templates refuse two in a row."""
    messages: list[Json] = []
    for role, text in turns:
        if not text.strip():
            continue
        # llama.cpp would read such a mark in a file's text as the end of the turn.
        text = _CONTROL_TOKEN.sub(r"< \1 >", text)
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n\n{text}"
        else:
            messages.append({"role": role, "content": text})
    return messages


def _signature(tool: ToolSpec) -> str:
    required = tool.parameters.get("required", ())
    arguments = [
        name + ("" if name in required else "?") + _choices(schema)
        for name, schema in tool.parameters.get("properties", {}).items()
    ]
    first_sentence = re.split(r"(?<=[.。])\s", tool.description.strip(), maxsplit=1)[0]
    return f"{tool.name}({', '.join(arguments)}): {one_line(first_sentence, 120)}"


def _choices(schema: Any) -> str:
    """An argument's allowed values, if few. A long list is left to the grammar, which costs no tokens."""
    listed = "|".join(map(str, schema.get("enum", ()))) if isinstance(schema, dict) else ""
    return f"={listed}" if 0 < len(listed) <= 60 else ""


def goes_in_circles(text: str) -> bool:
    """Whether the text ends with one stretch written again and again."""
    probe = text[-40:]
    period = len(text) - len(probe) - text.rfind(probe, 0, len(text) - 1)
    span = max(_LOOP_CHARACTERS, period * _LOOP_TURNS)
    return len(text) >= span and text[-span:-period] == text[period - span :]


class _WatchedReader(ChatReader):
    def feed(self, event: Json) -> None:
        super().feed(event)
        if self.stop is None and goes_in_circles(self.text):
            raise Runaway("kept repeating itself")


class _GuidedReader(_WatchedReader):
    def __init__(self, model: str, guide: Guide, note: Json) -> None:
        super().__init__(model)
        self._guide = guide
        self._kept = [note] if note else []

    @property
    def draft(self) -> str:
        words = self._parsed(partial=True).get("say")
        return words if isinstance(words, str) and self._guide.may_speak else ""

    def message(self) -> AssistantMessage:
        if self.stop != "done":
            return self._assemble(self.draft, [], self._kept)
        match self._parsed(partial=False):
            case {"name": name, "arguments": dict(arguments)} if any(tool.name == name for tool in self._guide.tools):
                call = tool_call(None, name, json.dumps(arguments, ensure_ascii=False))
                return self._assemble("", [call], self._kept)
            case {"say": str(words)} if self._guide.may_speak:
                return self._assemble(words, [], self._kept)
        raise ProviderFailure(
            "did not keep to the JSON schema that it was given: use a server that enforces one, "
            "or set HANDRAIL_GUIDED=false",
            retryable=False,
        )

    def _parsed(self, *, partial: bool) -> Json:
        try:
            value = from_json(self.text, allow_partial="trailing-strings") if partial else json.loads(self.text)
        except (ValueError, TypeError):
            return {}
        return value if isinstance(value, dict) else {}


def reply_schema(guide: Guide) -> Json:
    """The JSON schema of a guided reply, in the subset that servers can turn into a grammar."""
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

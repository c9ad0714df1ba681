"""Anthropic's Messages API."""

import hashlib
import json
import re
from collections.abc import Sequence

from handrail.llm.adapter import CACHE_MARK, Adapter, ReplyAttempt, ReplyReader, StopReason, Tokens, tool_call
from handrail.llm.errors import ProviderFailure
from handrail.llm.history import Exchange, Json, SentCall, as_object, to_json
from handrail.llm.messages import AssistantMessage, ToolCall, ToolSpec
from handrail.llm.model import ModelRequest

_GOOD_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_STOPS: dict[str, StopReason] = {"max_tokens": "limit", "model_context_window_exceeded": "window", "refusal": "refused"}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class AnthropicMessages(Adapter):
    SDK = "anthropic"
    PATH = "/v1/messages"

    # Gateways to Bedrock take cache marks only on blocks, and some compatible servers take none.
    WORKAROUNDS = {"no_request_mark": "cache_control", "no_block_marks": "cache_control"}

    def __init__(self, name: str, url: str = "") -> None:
        super().__init__(name, url)
        if name.startswith(("bedrock:", "vertex:")):
            self._workarounds.add("no_request_mark")

    def convert(self, exchange: Exchange) -> list[Json]:
        blocks = [_block(item, part) for item, part in exchange.laid_out("text", "tool_use")]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.failed}
            for call in exchange.calls
        ]
        # The API merges neighbours of one role, so what is said later needn't change the message before it.
        turns = [("assistant", blocks), ("user", results), *(("user", [_text(text)]) for text in exchange.said)]
        return [{"role": role, "content": content} for role, content in turns if content]

    def history(self, request: ModelRequest) -> list[bytes]:
        history = super().history(request)
        if self._workarounds != {"no_request_mark"}:
            return history
        last = json.loads(history[-1])
        last["content"][-1] |= CACHE_MARK
        return [*history[:-1], to_json(last)]

    def envelope(self, request: ModelRequest, attempt: ReplyAttempt) -> Json:
        # The top-level mark follows the end of the history. The one on the system prompt outlives a compaction.
        body: Json = {"max_tokens": attempt.limit} | ({} if "no_request_mark" in self._workarounds else CACHE_MARK)
        if request.system.strip():
            body["system"] = [_text(request.system) | ({} if "no_block_marks" in self._workarounds else CACHE_MARK)]
        if self.effort:
            body["output_config"] = {"effort": "low" if self.effort in ("none", "minimal") else self.effort}
        return body

    def tool(self, spec: ToolSpec) -> Json:
        return {"name": spec.name, "description": spec.description, "input_schema": _schema(spec.parameters)}

    def reader(self, request: ModelRequest) -> ReplyReader:
        return _Reader(self.name, request.tools)


def _key(name: str) -> str:
    """An argument's name in a form that the API takes. It refuses a request with one such as `filter[id]` or `结论`."""
    if _GOOD_KEY.fullmatch(name):
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_.-]+', '_', name)[:57]}_{digest}"


def _schema(schema: Json) -> Json:
    properties = schema.get("properties") or {}
    if all(map(_GOOD_KEY.fullmatch, properties)):
        return schema
    renamed = {
        _key(name): field | {"title": name} if isinstance(field, dict) and _key(name) != name else field
        for name, field in properties.items()
    }
    return schema | {"properties": renamed, "required": [_key(name) for name in schema.get("required", ())]}


def _with_own_keys(call: ToolCall, tools: Sequence[ToolSpec]) -> ToolCall:
    names = (name for tool in tools if tool.name == call.name for name in tool.parameters.get("properties") or ())
    own = {_key(name): name for name in names if not _GOOD_KEY.fullmatch(name)}
    given = as_object(call.arguments) if own else None
    if given is None:
        return call
    return tool_call(call.id, call.name, to_json({own.get(key, key): value for key, value in given.items()}).decode())


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _block(item: Json, part: str | SentCall | None) -> Json:
    if isinstance(part, SentCall):
        given = {_key(name): value for name, value in part.parsed.items()}
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": given}
    return item if part is None else _text(part)


class _Reader(ReplyReader):
    def __init__(self, model: str, tools: Sequence[ToolSpec]) -> None:
        super().__init__(model)
        self._tools = tools
        self._blocks: dict[int, Json] = {}
        self._usage: Json = {}
        self._reason: str | None = None

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._extend(self._blocks[event["index"]], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
                self.text += event["content_block"].get("text") or ""
            case "message_start":
                self._count(event["message"].get("usage"))
            case "message_delta":
                self._reason = event["delta"].get("stop_reason") or self._reason
                details = event["delta"].get("stop_details") or {}
                self.refusal = details.get("explanation") or details.get("category") or self.refusal
                self._count(event.get("usage"))
            case "message_stop" if self._reason == "schema_enforcement_failed":
                raise ProviderFailure("wrote a reply that its provider withdrew")
            case "message_stop" if self._reason:
                self.stop = _STOPS.get(self._reason, "done")

    def message(self) -> AssistantMessage:
        blocks = list(self._blocks.values())
        calls = [
            tool_call(block.get("id"), block.get("name"), block.get("partial_json") or json.dumps(block["input"]))
            for block in ({"input": {}, **block} for block in blocks if block["type"] == "tool_use")
        ]
        calls = [_with_own_keys(call, self._tools) for call in calls]
        thought = any(block["type"] in ("thinking", "redacted_thinking") for block in blocks)
        return self._assemble(self.text, calls, [_marker(block) for block in blocks] if thought else [])

    def _extend(self, block: Json, delta: Json) -> None:
        if field := _DELTA_FIELDS.get(delta["type"]):
            block[field] = (block.get(field) or "") + delta[field]
        if field == "text":
            self.text += delta["text"]

    def _count(self, usage: Json | None) -> None:
        self._usage.update({name: count for name, count in (usage or {}).items() if count is not None})
        read = self._usage.get("cache_read_input_tokens", 0)
        written = self._usage.get("cache_creation_input_tokens", 0)
        prompt = self._usage.get("input_tokens", 0) + read + written
        self.tokens = Tokens(prompt, self._usage.get("output_tokens", 0), read, written)


def _marker(block: Json) -> Json:
    if block["type"] == "text":
        return {"type": "text", "length": len(block.get("text") or "")}
    return {"type": "tool_use"} if block["type"] == "tool_use" else block

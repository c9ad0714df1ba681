"""Anthropic's Messages API."""

import json

from handrail.llm.history import Call, Exchange, Json
from handrail.llm.messages import AssistantMessage
from handrail.llm.model import ModelRequest
from handrail.llm.wire import Attempt, Failure, Reader, Stop, Tokens, Wire, tool_call

_CACHE = {"type": "ephemeral"}
_STOPS: dict[str, Stop] = {"max_tokens": "limit", "model_context_window_exceeded": "window", "refusal": "refused"}
_DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class AnthropicMessages(Wire):
    SDK = "anthropic"
    PATH = "/v1/messages"

    def convert(self, exchange: Exchange) -> list[Json]:
        blocks = [_block(item, part) for item, part in exchange.laid_out("text", "tool_use")]
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": call.result, "is_error": call.failed}
            for call in exchange.calls
        ]
        # The API merges neighbours of one role, so what is said later needn't change the message before it.
        turns = [("assistant", blocks), ("user", results), *(("user", [_text(text)]) for text in exchange.said)]
        return [{"role": role, "content": content} for role, content in turns if content]

    def envelope(self, request: ModelRequest, attempt: Attempt) -> Json:
        # The top-level mark follows the end of the history. The one on the system prompt outlives a compaction.
        body: Json = {"max_tokens": attempt.limit, "cache_control": _CACHE}
        if request.system.strip():
            body["system"] = [{**_text(request.system), "cache_control": _CACHE}]
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        return body

    def reader(self, request: ModelRequest) -> Reader:
        return _Reader(self.name)


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _block(item: Json, part: str | Call | None) -> Json:
    if isinstance(part, Call):
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.parsed}
    return item if part is None else _text(part)


class _Reader(Reader):
    def __init__(self, model: str) -> None:
        super().__init__(model)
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
                self._count(event.get("usage"))
            case "message_stop" if self._reason == "schema_enforcement_failed":
                raise Failure("wrote a reply that its provider withdrew")
            case "message_stop" if self._reason:
                self.stop = _STOPS.get(self._reason, "done")

    def message(self) -> AssistantMessage:
        blocks = list(self._blocks.values())
        calls = [
            tool_call(block.get("id"), block.get("name"), block.get("partial_json") or json.dumps(block["input"]))
            for block in ({"input": {}, **block} for block in blocks if block["type"] == "tool_use")
        ]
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

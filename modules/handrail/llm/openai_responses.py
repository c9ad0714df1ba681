"""OpenAI's Responses API. Nothing is stored there, so reasoning travels with the history, encrypted."""

from handrail.llm.adapter import CACHE_MARK, Adapter, ReplyAttempt, ReplyReader, StopReason, Tokens, tool_call
from handrail.llm.errors import FILTERED, ProviderFailure, StreamError
from handrail.llm.history import Exchange, Json, SentCall
from handrail.llm.messages import AssistantMessage, ToolSpec
from handrail.llm.model import ModelRequest

_INCOMPLETE: dict[str, StopReason] = {"max_output_tokens": "limit", "content_filter": "refused"}


class OpenAIResponses(Adapter):
    SDK = "openai"
    PATH = "/responses"
    HISTORY = "input"

    WORKAROUNDS = {
        "include": r"(?i)encrypted content is not supported|reasoning\.encrypted_content",
        "prompt_cache_key": "(?i)prompt_cache_key",
        "cache_control": "(?i)cache_control",
    }
    """Each leaves the field of that name out."""

    def convert(self, exchange: Exchange) -> list[Json]:
        return [
            *(_item(item, part) for item, part in exchange.laid_out("message", "function_call")),
            *({"type": "function_call_output", "call_id": call.id, "output": call.result} for call in exchange.calls),
            *({"role": "user", "content": text} for text in exchange.said),
        ]

    def envelope(self, request: ModelRequest, attempt: ReplyAttempt) -> Json:
        body: Json = {"max_output_tokens": attempt.limit, "store": False, "include": ["reasoning.encrypted_content"]}
        if request.system.strip():
            body["instructions"] = request.system
        if request.cache_key:
            body["prompt_cache_key"] = request.cache_key[:64]
        if self.effort:
            body["reasoning"] = {"effort": self.effort}
        if "claude" in self.model.lower():
            body |= CACHE_MARK
        return {name: value for name, value in body.items() if name not in self._workarounds}

    def tool(self, spec: ToolSpec) -> Json:
        # Strict mode, the default here, would make every optional argument required.
        return {"type": "function", **dict(spec), "strict": False}

    def reader(self, request: ModelRequest) -> ReplyReader:
        return _Reader(self.name)


def _item(item: Json, part: str | SentCall | None) -> Json:
    if part is None:
        return item
    kept = {name: value for name, value in item.items() if name != "length"}
    if isinstance(part, SentCall):
        return {**kept, "type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.arguments}
    if "id" not in kept:
        return {**kept, "role": "assistant", "content": part}
    content = [{"type": "output_text", "text": part, "annotations": []}]
    return {**kept, "role": "assistant", "status": "completed", "content": content}


class _Reader(ReplyReader):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._items: list[Json] = []
        self._open_calls = 0

    def feed(self, event: Json) -> None:
        match event.get("type"):
            case "response.output_text.delta":
                self.text += event["delta"]
            case "response.output_item.added":
                self._open_calls += event["item"]["type"] == "function_call"
            case "response.output_item.done":
                self._open_calls -= event["item"]["type"] == "function_call"
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete":
                self._finish(event["response"], complete=event["type"] == "response.completed")
            case "response.failed":
                raise StreamError(event["response"].get("error") or {})
            case "error":
                raise StreamError(event)

    def message(self) -> AssistantMessage:
        calls = [
            tool_call(item.get("call_id"), item.get("name"), item.get("arguments") or "")
            for item in self._items
            if item["type"] == "function_call"
        ]
        if self._open_calls > 0 and self.stop != "done":
            calls.append(tool_call("", "", ""))  # A call that was begun shows that the cut was inside it.
        text = "".join(_text(item) for item in self._items if item["type"] == "message") or self.text
        return self._assemble(text, calls, _native(self._items))

    def _finish(self, response: Json, *, complete: bool) -> None:
        self._items = self._items or response.get("output") or []
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self.tokens = Tokens(
            usage.get("input_tokens") or 0,
            usage.get("output_tokens") or 0,
            details.get("cached_tokens") or 0,
            details.get("cache_write_tokens") or 0,
        )
        reason = (response.get("incomplete_details") or {}).get("reason")
        refusals = [part for item in self._items for part in item.get("content") or () if part["type"] == "refusal"]
        self.refusal = " ".join(part.get("refusal") or "" for part in refusals)
        if reason == "content_filter":
            self.refusal = self.refusal or FILTERED
        if refusals:
            self.stop = "refused"
        elif complete:
            self.stop = "done"
        elif reason in _INCOMPLETE:
            self.stop = _INCOMPLETE[reason]
        else:
            raise ProviderFailure(f"left its reply unfinished ({reason or 'no reason was given'})")


def _text(message: Json) -> str:
    return "".join(part.get("text") or "" for part in message.get("content") or ())


def _native(items: list[Json]) -> list[Json]:
    """The items to send again. Reasoning is tied to the ids of the items after it, and without it ids are refused."""
    reasoned = any(_is_reasoning(item) for item in items)
    if not reasoned and not any(item.get("phase") for item in items):
        return []
    names = ("type", "id", "phase") if reasoned else ("type", "phase")
    kept = []
    for item in items:
        if _is_reasoning(item):
            kept.append({name: value for name, value in item.items() if value is not None})
        elif item["type"] in ("message", "function_call"):
            length = {"length": len(_text(item))} if item["type"] == "message" else {}
            kept.append({name: item[name] for name in names if item.get(name)} | length)
    return kept


def _is_reasoning(item: Json) -> bool:
    """Whether the item is reasoning with its content. A bare id would refer to something that was not stored."""
    return item["type"] == "reasoning" and bool(item.get("encrypted_content") or item.get("content"))

"""Chat Completions, as OpenAI and the many compatible servers speak it."""

import json

from handrail.base.settings import split_web_address
from handrail.llm.adapter import CACHE_MARK, Adapter, ReplyAttempt, ReplyReader, StopReason, Tokens, tool_call
from handrail.llm.errors import FILTERED, ProviderFailure
from handrail.llm.history import Exchange, Json, to_json
from handrail.llm.messages import AssistantMessage, ToolSpec
from handrail.llm.model import ModelRequest

_STOPS: dict[str, StopReason] = {
    "length": "limit",
    "model_length": "window",
    "model_context_window_exceeded": "window",
    "content_filter": "refused",
    "sensitive": "refused",
}
_ABORTED = ("error", "abort", "insufficient_system_resource", "network_error")
_ASSISTANT = b'{"role":"assistant"'
_BETWEEN_TURNS = to_json({"role": "assistant", "content": "Noted."})
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}
_REASONING_FIELDS = ("reasoning_content", "reasoning")


class OpenAIChat(Adapter):
    SDK = "openai"
    PATH = "/chat/completions"
    OUTPUT = (8192, 32_768)

    WORKAROUNDS = {
        "newer_limit_field": "max_completion_tokens.*support|support.*max_completion_tokens",
        "no_usage": "stream_options",
        "alternate_roles": "(?i)role 'user' after role 'tool'|roles must alternate",
        "no_cache_marks": "cache_control",
        "fill_reasoning": "reasoning_content.{0,40}(must be passed back|is missing)",
    }

    def __init__(self, name: str, url: str = "") -> None:
        super().__init__(name, url)
        self._at_openai = is_openai(url)
        # Ollama ignores the newer name, and OpenAI's reasoning models refuse the older one.
        if self._at_openai:
            self._workarounds.add("newer_limit_field")
        if "claude" not in self.model.lower() or name.startswith("local:"):
            self._workarounds.add("no_cache_marks")

    def convert(self, exchange: Exchange) -> list[Json]:
        return [
            *([_assistant(exchange)] if exchange.text or exchange.calls else []),
            *({"role": "tool", "tool_call_id": call.id, "content": call.result} for call in exchange.calls),
            *({"role": "user", "content": text} for text in exchange.said),
        ]

    def history(self, request: ModelRequest) -> list[bytes]:
        system = [to_json({"role": "system", "content": request.system})] if request.system.strip() else []
        history = super().history(request)
        if "alternate_roles" in self._workarounds:
            history = _alternating(history)
        if "fill_reasoning" in self._workarounds:
            history = [_with_reasoning_field(message) for message in history]
        return system + history if "no_cache_marks" in self._workarounds else _with_cache_marks(system + history)

    def envelope(self, request: ModelRequest, attempt: ReplyAttempt) -> Json:
        limit_field = "max_completion_tokens" if "newer_limit_field" in self._workarounds else "max_tokens"
        body: Json = {limit_field: attempt.limit}
        if self.name.startswith("local:"):
            # Reading a long prompt can take minutes, and progress events keep that from looking like a stall.
            body["return_progress"] = True
        if self.effort:
            body["reasoning_effort"] = self.effort
        if "no_usage" not in self._workarounds:
            body["stream_options"] = {"include_usage": True}
        if request.cache_key and self._at_openai:
            body["prompt_cache_key"] = request.cache_key[:64]
        return body

    def tool(self, spec: ToolSpec) -> Json:
        return {"type": "function", "function": dict(spec)}

    def reader(self, request: ModelRequest) -> ReplyReader:
        return ChatReader(self.name)


def is_openai(url: str) -> bool:
    """Whether the address is OpenAI's own, in any of its regions."""
    return (parts := split_web_address(url)) is not None and f".{parts.hostname}".endswith(".api.openai.com")


def _with_cache_marks(messages: list[bytes]) -> list[bytes]:
    """Marks the system prompt, the end of the history, and the end of the request before this one.

    Claude looks only 20 blocks back from a mark for an earlier one, and a reply with many calls is longer than that.
    """
    replies = (index for index in reversed(range(1, len(messages))) if messages[index].startswith(_ASSISTANT))
    places = {len(messages) - 1, next(replies, len(messages)) - 1}
    if messages[0].startswith(b'{"role":"system"'):
        places.add(0)
    marked = messages[:]
    for index in places:
        message = json.loads(messages[index])
        marked[index] = to_json(message | {"content": [{"type": "text", "text": message["content"], **CACHE_MARK}]})
    return marked


def _with_reasoning_field(message: bytes) -> bytes:
    """Add an empty `reasoning_content` to a reply. DeepSeek wants it even on one that another model wrote."""
    if not message.startswith(_ASSISTANT) or b'"reasoning_content":' in message:
        return message
    return message[:-1] + b',"reasoning_content":""}'


def _alternating(history: list[bytes]) -> list[bytes]:
    """Put a filler reply between user turns. Mistral and some chat templates refuse two in a row."""
    turns: list[bytes] = []
    for message in history:
        if turns and message.startswith(b'{"role":"user"') and not turns[-1].startswith(_ASSISTANT):
            turns.append(_BETWEEN_TURNS)
        turns.append(message)
    return turns


def _assistant(exchange: Exchange) -> Json:
    kept = exchange.native[0] if exchange.native else {}
    message: Json = {"role": "assistant", "content": exchange.text, **kept.get("message", {})}
    if exchange.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            | kept.get("calls", {}).get(str(index), {})
            for index, call in enumerate(exchange.calls)
        ]
    return message


class ChatReader(ReplyReader):
    def __init__(self, model: str) -> None:
        super().__init__(model)
        self._calls: list[Json] = []
        self._by_index: dict[int | None, Json] = {}
        self._reasoning: Json = {}

    def feed(self, event: Json) -> None:
        self.from_ollama |= event.get("system_fingerprint") == "fp_ollama"
        if usage := event.get("usage"):
            self._count(usage)
        for choice in (event.get("choices") or ())[:1]:
            self._extend(choice.get("delta") or {})
            reason = choice.get("finish_reason")
            if reason in _ABORTED:
                raise ProviderFailure(f"left its reply unfinished ({reason})")
            if _STOPS.get(reason or "") == "refused":
                self.refusal = self.refusal or FILTERED
            if reason:
                self.stop = "refused" if self.refusal else _STOPS.get(reason, "done")

    def message(self) -> AssistantMessage:
        calls = [tool_call(call["id"], call["name"], call["arguments"]) for call in self._calls]
        extras = {str(index): call["extra"] for index, call in enumerate(self._calls) if call["extra"]}
        kept = {name: part for name, part in (("message", self._reasoning), ("calls", extras)) if part}
        return self._assemble(self.text, calls, [kept] if kept else [])

    def _extend(self, delta: Json) -> None:
        content = delta.get("content") or ""
        if isinstance(content, list):  # Mistral's reasoning models send parts, of which some are thoughts.
            content = "".join(part["text"] for part in content if part["type"] == "text")
        self.text += content
        self.refusal += delta.get("refusal") or ""
        for field in _REASONING_FIELDS:
            # DeepSeek wants the field back even when it was empty.
            if isinstance(delta.get(field), str):
                self._reasoning[field] = self._reasoning.get(field, "") + delta[field]
        for fragment in delta.get("reasoning_details") or ():
            _extend_details(self._reasoning.setdefault("reasoning_details", []), fragment)
        for fragment in delta.get("tool_calls") or ():
            self._extend_call(fragment)

    def _extend_call(self, fragment: Json) -> None:
        function = fragment.get("function") or {}
        call = self._by_index.get(fragment.get("index"))
        if call is None or _starts_another(fragment, call):
            call = {"id": None, "name": "", "arguments": "", "extra": {}}
            self._calls.append(call)
            self._by_index[fragment.get("index")] = call
        call["id"] = call["id"] or fragment.get("id")
        call["name"] = call["name"] or function.get("name")
        arguments = function.get("arguments")
        call["arguments"] += json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        if extra := fragment.get("extra_content"):
            call["extra"] = {"extra_content": extra}

    def _count(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        prompt = usage.get("prompt_tokens") or 0
        self.tokens = Tokens(
            prompt,
            # Gemini and xAI bill reasoning as output, but count it only in the total.
            max(usage.get("completion_tokens") or 0, (usage.get("total_tokens") or 0) - prompt),
            details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
            details.get("cache_write_tokens") or 0,
        )


def _extend_details(details: list[Json], fragment: Json) -> None:
    """OpenRouter streams a thought in pieces, and its signature holds only for the whole."""
    last = details[-1] if details else {}
    field = _DETAIL_TEXTS.get(fragment.get("type", ""))
    same = all(last.get(name) == fragment.get(name) for name in ("type", "index"))
    if field and same and not (last.get("signature") and fragment.get(field)):
        text = (last.get(field) or "") + (fragment.get(field) or "")
        last |= {name: value for name, value in fragment.items() if value} | {field: text}
    else:
        details.append(fragment)


def _starts_another(fragment: Json, call: Json) -> bool:
    """Some servers give every call the same index, or none. Others repeat the name in each fragment of one call."""
    if not (call["name"] and (fragment.get("function") or {}).get("name")):
        return False
    return fragment["id"] != call["id"] if fragment.get("id") else fragment.get("index") is None

"""Scripted models with the habits of particular compatible servers."""

import json

from aiohttp import web

from tests.support.scripted import BYTES_PER_TOKEN, ScriptedModel, frames_of
from tests.support.scripted_protocols import require
from tests.support.scripted_rules import unmarked


class Ollama(ScriptedModel):
    """Drops the oldest messages that don't fit, without an error, and counts only the rest.

    With `behind_proxy`, nothing but that count gives it away.
    """

    def __init__(self, script=(), window=4096, behind_proxy=False):
        super().__init__(script, key=None)
        self.window = window
        self.behind_proxy = behind_proxy

    def _routes(self):
        return super()._routes() + ([] if self.behind_proxy else [web.get("/api/ps", self._loaded)])

    async def _loaded(self, _):
        models = [("another:8b", 131_072), *((f"{seen.model}:latest", self.window) for seen in self.requests[-1:])]
        return web.json_response({"models": [{"name": name, "context_length": size} for name, size in models]})

    async def _receive(self, request):
        body = json.loads(await super()._receive(request))
        system, *rest = body["messages"]
        while len(rest) > 1 and len(json.dumps(body | {"messages": [system, *rest]})) > self.window * BYTES_PER_TOKEN:
            del rest[0]
        return json.dumps(body | {"messages": [system, *rest]}).encode()

    def _accept(self, raw, size):
        """What is left may start with a result that has lost its call, and Ollama doesn't mind."""
        return self._wire.read(json.loads(raw))

    def _frames(self, items):
        return frames_of(item | ({} if self.behind_proxy else {"system_fingerprint": "fp_ollama"}) for item in items)


class Vllm(ScriptedModel):
    """Refuses a reply limit that is above its window, and one that doesn't fit beside the prompt."""

    def _accept(self, raw, size):
        limit, window = json.loads(raw)["max_tokens"], self.context_tokens
        require(
            limit <= window,
            f"max_tokens={limit} cannot be greater than max_model_len=max_total_tokens={window}. "
            f"Please request fewer output tokens. (parameter=max_tokens, value={limit})",
        )
        return super()._accept(raw, size)


class DeepSeek(ScriptedModel):
    """Wants `reasoning_content` on every earlier reply, also on one that it did not write."""

    def _accept(self, raw, size):
        body = json.loads(raw)
        for reply in (message for message in body["messages"] if message["role"] == "assistant"):
            require(
                "reasoning_content" in reply,
                "The `reasoning_content` in the thinking mode must be passed back to the API.",
            )
            if not reply["reasoning_content"]:
                del reply["reasoning_content"]
        return super()._accept(json.dumps(body).encode(), size)


class OpenRouter(ScriptedModel):
    """Caches Claude's prompt only up to a mark, and looks 20 blocks back from each mark for a cached prompt."""

    def __init__(self, script):
        super().__init__(script, thinking=True)
        self._cache = set()

    def _cached(self, seen, size):
        marks = [index for index, message in enumerate(seen.history) if unmarked(message) != message]
        require(len(marks) <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}.")
        prompts = [json.dumps([*map(unmarked, seen.history[: end + 1])]) for end in range(len(seen.history))]
        found = [prompt for mark in marks for prompt in prompts[max(mark - 20, 0) : mark + 1] if prompt in self._cache]
        self._cache.update(prompts[mark] for mark in marks)
        return max(map(len, found), default=0) // BYTES_PER_TOKEN

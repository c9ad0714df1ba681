"""A model that follows a script, behind real HTTP on loopback, and refuses what the real providers refuse.

with ScriptedModel([call("read_file", path="a.txt"), say("Done.")], protocol="anthropic") as model:
    ...  # run Handrail with model.env
assert "a.txt" in model.requests[-1].text
"""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from pydantic_core import from_json

from tests.support.scripted_protocols import PROTOCOLS, Refusal, require
from tests.support.scripted_rules import Thoughts, check_calls
from tests.support.scripted_steps import (
    Seen,
    call,
    calls,
    cut_off,
    events,
    fail,
    hang,
    mid_stream_error,
    raw_call,
    refuse,
    reset,
    say,
    stall,
    truncated,
)

__all__ = [
    "KEY",
    "PROTOCOLS",
    "ScriptedModel",
    "Seen",
    "call",
    "calls",
    "cut_off",
    "events",
    "fail",
    "hang",
    "mid_stream_error",
    "raw_call",
    "refuse",
    "reset",
    "say",
    "stall",
    "truncated",
]

KEY = "sk-scripted-dummy-key"
BYTES_PER_TOKEN = 4


class ScriptedModel:
    """`script` is a list of steps, or a function from a `Seen` to a step; set it again at any time.

    An exception in such a function is an HTTP 400, and is raised again when the `with` block ends.
    With `key=None`, any key is accepted.
    Subclasses in `scripted_servers` and `scripted_clouds` have the habits of particular servers.
    """

    tls = None

    def __init__(self, script=(), protocol="openai-chat", context_tokens=None, thinking=False, key=KEY):
        self.script = script
        self.protocol = protocol
        self.context_tokens = context_tokens
        self.thinking = thinking
        self.key = key
        self.requests = []
        self.refused = []
        self._wire = PROTOCOLS[protocol]
        self._thoughts = Thoughts()
        self._last_size = 0
        self._crash = None

    @property
    def script(self):
        return self._script

    @script.setter
    def script(self, script):
        """A list is copied, and `model.script` is then the steps that are left."""
        self._script = script if callable(script) else list(script)

    @property
    def name(self):
        return f"{self.protocol}:{self._wire.model}"

    @property
    def env(self):
        return {"HANDRAIL_MODEL": self.name, **self._wire.env(self.url, self.key or "")}

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(32))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._crash:
            raise self._crash

    async def _start(self):
        self._closing = asyncio.Event()
        app = web.Application(client_max_size=32 << 20)
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self.tls).start()
        self.url = f"{'https' if self.tls else 'http'}://127.0.0.1:{self._runner.addresses[0][1]}"

    def _routes(self):
        return [web.post(self._wire.path, self._answer)]

    async def _stop(self):
        self._closing.set()
        await self._runner.cleanup()

    async def _answer(self, request):
        try:
            raw = await self._receive(request)
            size = len(raw) // BYTES_PER_TOKEN + 1
            seen = self._accept(raw, size)
            cached = self._cached(seen, size)
            self.requests.append(seen)
            self._last_size, number = size, len(self.requests)
            step = await self._next_step(seen)
        except Refusal as refusal:
            self.refused.append(str(refusal))
            return web.json_response(
                self._wire.error(refusal.status, str(refusal), refusal.code), status=refusal.status
            )
        if step.status:
            error = self._wire.error(step.status, step.text or "The scripted model failed.", None)
            return web.json_response(error, status=step.status, headers=step.headers)
        if step.fault == "hang":
            await self._closing.wait()
            return web.Response(status=503)
        ids = [f"call_{number}_{index}" for index in range(len(step.calls))]
        thought = self._thoughts.issue(seen, number, ids) if self.thinking else None
        output = len(step.text + "".join(map("".join, step.calls))) // BYTES_PER_TOKEN + 1
        content, ending = self._wire.stream(step, ids, thought, (size, cached, output), seen.body)
        if not seen.body.get("stream"):
            return web.json_response(ending[-1]["response"])
        return await self._stream(request, step, *((content, ending) if step.events is None else (step.events, ())))

    def _cached(self, seen, size):
        return min(self._last_size, size - 1) if self.requests and self._continues(seen) else 0

    def _continues(self, seen):
        earlier = self.requests[-1]
        return seen.head == earlier.head and seen.history[: len(earlier.history)] == earlier.history

    async def _receive(self, request):
        """The body, as the model gets it."""
        self._check_key(self._wire.key(request.headers))
        require(request.headers.get("content-type") == "application/json", "The content type must be application/json.")
        return await request.read()

    def _check_key(self, given):
        if self.key is not None and given != self.key:
            raise Refusal(f"Incorrect API key provided: {given}.", 401, "invalid_api_key")

    def _accept(self, raw, size):
        try:
            # Unlike the standard parser, this one refuses lone surrogates, as the providers do.
            seen = self._wire.read(from_json(raw, allow_inf_nan=False))
        except (ValueError, LookupError, TypeError) as error:
            raise Refusal(f"The request body is not valid: {error!r}") from error
        require(seen.body.get("stream") or self.protocol == "openai", "The scripted model only streams this protocol.")
        check_calls(seen)
        if self.thinking or any(message.thoughts for message in seen.messages):
            self._thoughts.check(seen)
        needed = size + (seen.limit if self.protocol == "openai-chat" else 0)
        if self.context_tokens and needed > self.context_tokens:
            code = "context_length_exceeded" if self.protocol == "openai" else None
            raise Refusal(self._wire.overflow.format(size=needed, window=self.context_tokens), code=code)
        return seen

    async def _next_step(self, seen):
        script = self._script
        if not callable(script):
            require(script, f"The script ran out at request {len(self.requests)}.")
            return script.pop(0)
        try:
            # In a thread, so that a script may block while other requests are answered.
            return await asyncio.to_thread(_run, script, seen)
        except Exception as error:
            self._crash = self._crash or error
            raise Refusal(f"The script raised {error!r}.") from error

    def _frames(self, items):
        return frames_of(items)

    async def _stream(self, request, step, content, ending):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        try:
            await response.prepare(request)
            await response.write(self._frames(content))
            match step.fault:
                case "reset":
                    await asyncio.sleep(0.01)
                    if request.transport:
                        request.transport.abort()
                case "stall":
                    await self._closing.wait()
                case "mid_stream_error":
                    await response.write(self._frames(self._wire.broken))
                case "truncated":
                    pass
                case _:
                    await response.write(self._frames(ending) + self._wire.done)
        except ConnectionError:
            pass  # Tests kill their clients.
        return response


def _run(script, seen):
    try:
        return script(seen)
    except StopIteration as error:  # A future can't carry this one.
        raise RuntimeError("The script's iterator ran out.") from error


def frames_of(items):
    return "".join(
        (f"event: {item['type']}\n" if "type" in item else "") + f"data: {json.dumps(item)}\n\n" for item in items
    ).encode()

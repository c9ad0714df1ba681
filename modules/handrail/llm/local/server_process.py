"""Starts and stops the process that fetches and serves a local model.

It is a process of its own so that a download can be cancelled, llama.cpp's logs stay off the terminal, and a crash
there is an error here. It reads one line of orders, reports in lines of JSON, and ends when its stdin closes, which
happens however Handrail ends.
"""

import asyncio
import contextlib
import importlib.util
import json
import secrets
import sys
import tempfile
from collections.abc import Callable
from typing import IO

from handrail.base.errors import ModelError
from handrail.base.text import one_line
from handrail.llm.model import LoadProgress
from handrail.llm.providers import ServerAccess

_PACKAGES = ("xllamacpp", "huggingface_hub", "gguf", "numpy")
_GRACE_SECONDS = 2


class LocalServer:
    place = "the embedded llama.cpp server"
    key_advice = "start Handrail again"

    def __init__(self, model: str, window: int, on_progress: Callable[[LoadProgress], None]) -> None:
        self.lane = f"local:{model}"
        self._model = model
        self._window = window
        self._on_progress = on_progress
        self._process: asyncio.subprocess.Process | None = None
        self._access: ServerAccess | None = None

    async def access(self) -> ServerAccess:
        """Starts the server if it isn't running, also after a crash."""
        if self._access is None or self._process is None or self._process.returncode is not None:
            await self.aclose()
            try:
                self._access = await self._start()
            except BaseException:
                await self.aclose()
                raise
        return self._access

    async def aclose(self) -> None:
        process, self._process, self._access = self._process, None, None
        if process is None or process.stdin is None:
            return
        process.stdin.close()
        try:
            await asyncio.wait_for(process.communicate(), _GRACE_SECONDS)
        except TimeoutError:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _start(self) -> ServerAccess:
        if not all(map(importlib.util.find_spec, _PACKAGES)):
            raise ModelError(
                f"local:{self._model} needs Handrail's `local` extra: install that (`pip install '.[local]'` in "
                "Handrail's source folder), or set ANTHROPIC_API_KEY or OPENAI_API_KEY to use a hosted model."
            )
        key = secrets.token_urlsafe(24)
        try:
            with tempfile.TemporaryFile() as log:
                return ServerAccess(await self._launch(key, log), key, direct=True)
        except OSError as error:
            raise ModelError(f"Can't start local:{self._model}: {error.strerror or error}.") from error

    async def _launch(self, key: str, log: IO[bytes]) -> str:
        # -P keeps the workspace off the import path. In its own session, it is spared by a Ctrl-C meant for one turn.
        command = (sys.executable, "-P", "-m", "handrail.llm.local.serve")
        pipe = asyncio.subprocess.PIPE
        process = self._process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
        )
        assert process.stdin and process.stdout
        process.stdin.write(json.dumps({"model": self._model, "window": self._window, "key": key}).encode() + b"\n")
        async for line in process.stdout:
            match json.loads(line):
                case {"url": str(url)}:
                    return url
                case {"error": str(message)}:
                    raise ModelError(message)
                case progress:
                    self._on_progress(LoadProgress(**progress))
        await process.wait()
        log.seek(0)
        lines = log.read().decode(errors="replace").strip().splitlines() or ["it was killed"]
        cause = next((it for it in lines if "error" in it.lower()), lines[-1])
        raise ModelError(
            f"llama.cpp could not load local:{self._model} ({one_line(cause, 200)}): "
            "check that it is a whole GGUF chat model that fits in memory."
        )

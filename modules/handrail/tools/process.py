"""Handrail's end of the keeper: start a job, collect its output, and end it."""

import asyncio
import marshal
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple, cast

from handrail.tools.capture import Capture

_KEEPER = Path(__file__).with_name("keeper.py")
_KEEPER_VARIABLES = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH")


class Job(NamedTuple):
    line: list[str]
    environment: dict[str, str]
    folder: str
    temp: str
    """The keeper makes this folder and the placeholders, and removes them."""
    placeholders: list[str]
    stdin: bytes = b""


class _Watch(asyncio.SubprocessProtocol):
    def __init__(self, capture: Capture, errors: Capture | None) -> None:
        self._captures = {1: capture, 2: errors or capture}
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._captures[fd].add(data)

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_job(job: Job, capture: Capture, timeout: float, errors: Capture | None = None) -> int | None:
    """The exit status, or None if time ran out. When this returns or is cancelled, the job's processes are gone."""
    keeper, watch = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Watch(capture, errors),
        *(sys.executable, "-I", "-S", str(_KEEPER)),
        stderr=subprocess.PIPE if errors else subprocess.STDOUT,
        # Only what its Python needs to start and to read paths as Handrail does.
        env={name: os.environ[name] for name in _KEEPER_VARIABLES if name in os.environ},
        start_new_session=True,
    )
    lifeline = cast(asyncio.WriteTransport, keeper.get_pipe_transport(0))
    try:
        lifeline.write(marshal.dumps(tuple(job)))
        return keeper.get_returncode() if await _within(timeout, watch.exited) else None
    finally:
        lifeline.close()
        await asyncio.shield(_finish(keeper, watch))


async def _finish(keeper: asyncio.SubprocessTransport, watch: _Watch) -> None:
    await _within(30, watch.exited)
    # A process that the keeper could not end may hold the pipe open for ever.
    await _within(1, watch.drained)
    keeper.close()


async def _within(seconds: float, event: asyncio.Event) -> bool:
    try:
        async with asyncio.timeout(seconds):
            return await event.wait()
    except TimeoutError:
        return False

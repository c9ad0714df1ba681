"""What a process needs that runs until it is told to stop."""

import asyncio
import gc
import resource
import signal
from contextlib import suppress


def prepare_process() -> asyncio.Event:
    """Handle SIGINT and SIGTERM, and raise the limit on open files. Returns the event that those signals set."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # Each poll and each conversation at work holds a few files, and the usual soft limit is 256 or 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return stop


async def until_stopped(stop: asyncio.Event, working: asyncio.Task[None] | None) -> None:
    """Wait for the signal to stop. If the work fails first, raise its error."""
    # What is loaded by now lives for good. Searching it for garbage is a third of a large request's time.
    gc.freeze()
    if working:
        working.add_done_callback(lambda _: stop.set())
    await stop.wait()
    if working and working.done():
        working.result()

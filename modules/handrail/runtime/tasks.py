"""Ending a task, waiting for news, and telling a failure of the work from a failure of the log."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from handrail.base.errors import BusyError, HandrailError, StoreError, own_fault

_log = logging.getLogger(__name__)


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancel the tasks, and wait until they have ended. What they raised stays in them."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def cancel_or_raise(task: asyncio.Task[Any]) -> None:
    """Cancel the task and wait for it. If it had failed, raise its error."""
    await cancel(task)
    if not task.cancelled():
        task.result()


async def wait_for(event: asyncio.Event, seconds: float | None) -> None:
    """Return when the event is set or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


def failure_text(error: Exception, what: str) -> str:
    """What to log of an error that ended some work. One that means that the log can't be written is raised again."""
    if isinstance(error, StoreError | BusyError):
        raise error
    if isinstance(error, HandrailError):
        return str(error)
    _log.error("%s failed", what, exc_info=error)
    return own_fault(error)

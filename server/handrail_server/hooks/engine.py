"""The slow path: what a hook does when it has to take the conversation over."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVar

from handrail.base.settings import load_settings
from handrail.hosts.workflows import Workflows
from handrail.runtime.handrail import Handrail
from handrail.runtime.hosted import Limits, limits_of
from handrail_server.hooks.session import Session

T = TypeVar("T")
_ASKING = {"ask_user": "ask_user"}


def take_over(session: Session, step: Callable[[Workflows], Awaitable[T]]) -> tuple[T, Limits]:
    """What the step returned, and the limits that it left."""
    # Whatever is logged would reach the model or the user through stderr.
    logging.basicConfig(handlers=[logging.NullHandler()])
    result, limits = asyncio.run(_take_over(session, step))
    session.note_live(limits["stage"] is not None)
    return result, limits


async def _take_over(session: Session, step: Callable[[Workflows], Awaitable[T]]) -> tuple[T, Limits]:
    async with Handrail(load_settings()) as handrail:
        workspace = (await handrail.store.catalogue.find(session.id)).workspace
        async with Workflows(workspace, conversation_id=session.id, host="claude-code", tools=_ASKING) as workflows:
            result = await step(workflows)
        return result, limits_of(await handrail.read(session.id))

"""Making an amendment of a file, and getting a revision to whoever holds the run."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from handrail.authoring.amending import SUFFIXES, read_edits
from handrail.base.errors import BusyError, NotFoundError, UsageError
from handrail.base.events import Notice
from handrail.runtime.activation import new_run_id
from handrail.runtime.commands import Amend, GiveFeedback
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import State
from handrail.workflow.files import FILE_NAME, IGNORED, read_text
from handrail.workflow.problems import InvalidWorkflowError, Unreadable
from handrail_server.cli.following import is_served
from handrail_server.cli.terminal.console import err, user_name

_POLL_SECONDS = 0.1


def amendment_in(path: Path) -> Amend:
    """A file by itself replaces the text alone, so that the run keeps its scripts."""
    amend = Amend(user=user_name(), run_id=new_run_id())
    if not os.path.exists(path):
        raise NotFoundError(f"There is no file or folder at {path}. Check the path.")
    if path.is_dir() or (path.name == FILE_NAME and set(os.listdir(path.parent)) - {FILE_NAME, *IGNORED}):
        return amend.model_copy(update={"path": str(path.absolute())})
    if path.suffix.casefold() in SUFFIXES:
        return amend.model_copy(update={"edits": tuple(read_edits(path))})
    try:
        return amend.model_copy(update={"source": read_text(path)})
    except Unreadable as error:
        raise InvalidWorkflowError(path, [error.problem]) from None


async def deliver(handrail: Handrail, state: State, revise: Amend | GiveFeedback) -> None:
    """Leave the change in the inbox, and wait until it is taken. Raises `UsageError` if it was refused."""
    store = handrail.store
    number = await handrail.post(state.id, revise)
    err.print("The change is queued. It applies once the stages at work have ended.", style="dim")
    while number in dict(await store.inbox(state.id)):
        if not (await store.leases.is_held(state.id) or await is_served(handrail, state)):
            with suppress(BusyError):
                async with handrail.hold(state.id) as held:
                    await held.take_inbox()
        await asyncio.sleep(_POLL_SECONDS)
    facts = [event.fact for event in await store.events(state.id, state.seq)]
    if not any(getattr(fact, "run_id", None) == revise.run_id for fact in facts):
        refusals = [fact.text for fact in facts if isinstance(fact, Notice) and fact.level == "error"]
        raise UsageError(refusals[-1] if refusals else "The change was not applied.")

"""Working on a conversation in the foreground of a terminal."""

import asyncio
import getpass
import os
import signal

from handrail.app.conversation import Conversation
from handrail.app.handrail import Handrail
from handrail.base.errors import BusyError
from handrail.plugin.commands import Command, Interrupt
from handrail.run.snapshot import Snapshot
from handrail_server.cli.live import LiveView


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid-{os.getuid()}"


async def drive(handrail: Handrail, conversation_id: str, command: Command | None, view: LiveView) -> Snapshot:
    """Carry out the command and all that follows from it, then let the conversation go. Ctrl-C pauses the run."""
    async with handrail.hold(conversation_id, view) as conversation:
        with view.showing(conversation.state):
            await _until_interrupted(conversation, command)
    # Whoever posted in the last moment saw the lease taken, and left the rest to us.
    if await handrail.store.inbox(conversation_id):
        try:
            return await drive(handrail, conversation_id, None, view)
        except BusyError:
            pass
    return conversation.state.snapshot(busy=False)


async def _until_interrupted(conversation: Conversation, command: Command | None) -> None:
    async def work() -> None:
        await conversation.take_inbox()
        if command:
            await conversation.handle(command)
        await conversation.work()

    task, loop = asyncio.create_task(work()), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, lambda: task.cancelling() or task.cancel())
    try:
        await asyncio.wait([task])
        if task.cancelled():
            await conversation.handle(Interrupt(user=user_name()))
        else:
            task.result()
    finally:
        loop.remove_signal_handler(signal.SIGINT)

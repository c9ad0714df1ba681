"""A task for each conversation that has work. It outlives the request that started it, and ends when the work does."""

import asyncio
import logging

from handrail.base.errors import BusyError, HandrailError, StoreError, no_room, own_fault
from handrail.runtime.commands import Command
from handrail.runtime.conversation import Conversation
from handrail.runtime.handrail import Handrail
from handrail_server.serving.timers import Timers
from handrail_server.serving.view import View

PATIENCE_SECONDS = 1
"""For a shorter wait, keeping a conversation costs less than reading its log again."""

_log = logging.getLogger(__name__)

CommandResult = asyncio.Future[HandrailError | None]


class Workers:
    def __init__(self, handrail: Handrail, timers: Timers) -> None:
        self._handrail = handrail
        self._timers = timers
        self._tasks: dict[View, asyncio.Task[None]] = {}
        self._closed = False

    def at_work(self, owner: str | None) -> list[View]:
        return [view for view in self._tasks if view.summary.owner == owner and view.busy]

    def wake(self, view: View) -> None:
        """See that the inbox is taken and an unfinished turn goes on."""
        if not (view.working or view.gone or self._closed):
            self._start(view, None)

    async def carry_out(self, view: View, command: Command) -> bool:
        """Log what the command does and leave the work running. False if the conversation has a writer already."""
        if view.working or self._closed:
            return False
        error = await asyncio.shield(self._start(view, command))
        if error and not isinstance(error, BusyError):
            raise error
        return error is None

    async def halt(self, view: View) -> None:
        """Like a crash: the log stays as it is, and commands end."""
        while task := self._tasks.get(view):
            task.cancel()
            await asyncio.wait([task])

    async def aclose(self) -> None:
        self._closed = True
        self._timers.clear()
        await asyncio.gather(*map(self.halt, list(self._tasks)))

    def _start(self, view: View, command: Command | None) -> CommandResult:
        def finished(_: object) -> None:
            del self._tasks[view]
            view.rest()
            self._after(view)
            if not outcome.done():
                outcome.set_result(HandrailError("The work was stopped before this was carried out. Try again."))
            elif view.mail and not (task.cancelled() or view.trouble or view.held_outside):
                self.wake(view)

        outcome: CommandResult = asyncio.get_running_loop().create_future()
        view.working, view.handling, view.trouble = True, command is not None, None
        task = self._tasks[view] = asyncio.create_task(self._work(view, command, outcome))
        task.add_done_callback(finished)
        view.changed()
        return outcome

    async def _work(self, view: View, command: Command | None, outcome: CommandResult) -> None:
        try:
            await self._hold(view, command, outcome)
        except Exception as error:
            error = no_room(error) or error
            if not isinstance(error, HandrailError):
                _log.exception("The work on conversation %s failed", view.id)
                error = HandrailError(own_fault())
            if isinstance(error, BusyError):
                view.held_outside = True
            else:
                view.trouble = str(error)
            if not outcome.done():
                outcome.set_result(error)

    async def _hold(self, view: View, command: Command | None, outcome: CommandResult) -> None:
        async with self._handrail.hold(view.id, view, served=True) as conversation:
            view.held_outside = False
            if view.summary.seq != conversation.state.seq:
                await view.catch_up()
            refusal = None
            if command:
                await conversation.take_inbox()
                try:
                    await conversation.handle(command)
                except (StoreError, BusyError):
                    raise
                except HandrailError as error:
                    refusal = error
            view.handling = False
            view.changed()
            outcome.set_result(refusal)
            await self._go_on(conversation)

    async def _go_on(self, conversation: Conversation) -> None:
        await conversation.work(PATIENCE_SECONDS)

    def _after(self, view: View) -> None:
        if not (self._closed or view.gone or view.trouble or view.held_outside):
            self._timers.set(view.id, view.summary.wake_at)

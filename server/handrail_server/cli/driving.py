"""Working on a conversation in a terminal, or watching while another process, such as the server, does."""

import asyncio
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress

from rich.console import Console

from handrail.base.errors import BusyError, HandrailError, UsageError
from handrail.base.events import Notice
from handrail.base.settings import load_settings
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import Activate, Amend, Command, Confirm, GiveFeedback, Interrupt, Respond, Undo
from handrail.runtime.conversation import Conversation
from handrail.runtime.handrail import Handrail
from handrail.runtime.preconditions import answer
from handrail.runtime.state import State
from handrail.store.coordination import OUTSIDE
from handrail_server.cli.shared import RunOptions
from handrail_server.cli.terminal.console import err, user_name
from handrail_server.cli.terminal.live import LiveView

_POLL_SECONDS = 0.25
_RETRY_SECONDS = 0.1


@asynccontextmanager
async def open_with_view(options: RunOptions, console: Console) -> AsyncIterator[tuple[Handrail, LiveView]]:
    """Open the data folder, with a view that shows the work on `console`."""
    view, settings = LiveView(console), load_settings(model=options.model)
    async with Handrail(settings, flag=options.flag, on_progress=view.on_progress) as handrail:
        yield handrail, view


async def conversation_to_change(handrail: Handrail, name: str) -> str:
    """The conversation that a conversation's or a run's id names.

    A command acts on the conversation's current run, so it is refused unless the named run is that or a revision of it.
    """
    conversation = await handrail.store.catalogue.resolve(name)
    if conversation != name:
        runs = (await handrail.read(conversation)).runs
        if runs.current and runs.current.first_id != runs.all[name].first_id:
            raise UsageError(
                f"Run {name} is over, and conversation {conversation} has gone on to run {runs.current.id}, so "
                "nothing has changed. To act on that run, give its id."
            )
    return conversation


async def drive(handrail: Handrail, conversation_id: str, command: Command | None, view: LiveView) -> Snapshot:
    """Carry out the command and all that follows from it, then let the conversation go. Ctrl-C pauses the run."""
    store = handrail.store
    if await store.leases.has_server(multi_user=False) or await store.leases.has_server(multi_user=True):
        state = await handrail.read(conversation_id)
        # A workflow's path and secret inputs mean something only in this process.
        has_path = isinstance(command, Activate) and command.path
        if await is_served(handrail, state) and not (
            has_path or (isinstance(command, Activate | Confirm) and command.inputs)
        ):
            return await _hand_over(handrail, state, command, view)
    # One branch may ask while others keep the conversation's holder busy.
    if isinstance(command, Respond) and await store.leases.is_held(conversation_id):
        try:
            return await _hand_over(handrail, await handrail.read(conversation_id), command, view)
        except UnattendedError:
            command = None
    async with handrail.hold(conversation_id, view) as conversation:
        with view.showing(conversation.state):
            if not await _uninterrupted(_work(conversation, command), view):
                await conversation.handle(Interrupt(user=user_name()))
    # Whoever posted in the last moment saw the lease taken, and left the rest to us.
    if await store.inbox(conversation_id):
        with suppress(BusyError):
            return await drive(handrail, conversation_id, None, view)
    return conversation.state.snapshot(busy=False)


async def _work(conversation: Conversation, command: Command | None) -> None:
    await conversation.take_inbox()
    if command:
        await conversation.handle(command)
    await conversation.work()


async def _hand_over(handrail: Handrail, state: State, command: Command | None, view: LiveView) -> Snapshot:
    if isinstance(command, Respond):
        answer(state, command, handrail.models.get())
    if command:
        await handrail.post(state.id, command)
    if not await _uninterrupted(follow(handrail, state, view), view):
        await handrail.post(state.id, Interrupt(user=user_name()))
        await follow(handrail, state, view)
    return state.snapshot(busy=False)


async def _uninterrupted(work: Coroutine[None, None, None], view: LiveView) -> bool:
    """Do the work, and return False if Ctrl-C cancelled it."""
    task, loop = asyncio.create_task(work), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, lambda: task.cancelling() or task.cancel())
    try:
        await asyncio.wait([task])
    finally:
        loop.remove_signal_handler(signal.SIGINT)
    if task.cancelled():
        view.interrupted = True
    else:
        task.result()
    return not task.cancelled()


class UnattendedError(HandrailError):
    """The inbox holds something, and no process is there to take it."""


async def is_served(handrail: Handrail, state: State) -> bool:
    """Whether the conversation belongs to a server that is up, which then does the work with its own settings."""
    return state.served and await handrail.store.leases.has_server(multi_user=state.owner is not None)


async def snapshot_of_run(handrail: Handrail, state: State, run_id: str) -> tuple[Snapshot, str | None]:
    """That run's snapshot, or for any other id the current run's. With an earlier run's comes the current run's id."""
    current, run = state.runs.current, state.runs.all.get(run_id)
    if current and run and run is not current:
        return state.snapshot(busy=False, earlier=run), current.id
    return state.snapshot(busy=await handrail.store.leases.is_held(state.id)), None


async def follow(handrail: Handrail, state: State, view: LiveView) -> None:
    """Show what is added to the log, until nobody is working on the conversation."""
    store = handrail.store
    with view.showing(state), store.notifications.listening(OUTSIDE) as subscription:
        while True:
            subscription.clear()
            # In this order, an item that has left the inbox is seen as a lease or as events.
            waiting, held = bool(await store.inbox(state.id)), await store.leases.is_held(state.id)
            if events := await store.events(state.id, state.seq):
                state.apply(events)
                view.on_events(state, events)
            queued = store.cluster and state.has_work
            comes = (queued or (state.wake_at and not state.requests.open)) and await is_served(handrail, state)
            if not (held or waiting or comes):
                return
            if not (held or await is_served(handrail, state)):
                raise UnattendedError(
                    f"Nothing is working on {state.id} now. What was sent to it is kept for the next."
                )
            with suppress(TimeoutError):
                await asyncio.wait_for(subscription.wait(), _POLL_SECONDS)


async def deliver(handrail: Handrail, state: State, command: Amend | GiveFeedback | Undo) -> None:
    """Leave the command in the inbox, and wait until it is taken. Raises the error that it was refused with."""
    store = handrail.store
    number = await handrail.post(state.id, command)
    if not command.interrupts:
        err.print("The change is queued. It applies once the stages at work have ended.", style="dim")
    while number in dict(await store.inbox(state.id)):
        if not (await store.leases.is_held(state.id) or await is_served(handrail, state)):
            with suppress(BusyError):
                async with handrail.hold(state.id) as held:
                    await held.take_inbox()
        await asyncio.sleep(_RETRY_SECONDS)
    facts = [event.fact for event in await store.events(state.id, state.seq)]
    for fact in facts:
        if isinstance(fact, Notice) and fact.refused and fact.refused.item == number:
            raise fact.refused.as_error(fact.text)
    if not (isinstance(command, Undo) or any(getattr(fact, "run_id", None) == command.run_id for fact in facts)):
        raise UsageError("The change was not applied.")

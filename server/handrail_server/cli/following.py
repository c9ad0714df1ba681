"""Watching from a terminal while another process, such as the server, works on a conversation."""

import asyncio
from contextlib import suppress

from handrail.base.errors import HandrailError
from handrail.run.snapshot import Snapshot
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import State
from handrail.store.notifications import OUTSIDE
from handrail_server.cli.terminal.live import LiveView

_POLL_SECONDS = 0.25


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

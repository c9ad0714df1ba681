"""Replay, by a run's or a conversation's id. It only reads the store, and takes no lease."""

from handrail.base.errors import NotFoundError, UsageError
from handrail.base.events import Event
from handrail.insight.replay import rules, shadow
from handrail.insight.replay.rules import Replayed
from handrail.insight.replay.shadow import Shadowed
from handrail.run.events import RunStarted
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import State


async def replay(
    handrail: Handrail, id: str, *, stage: str | None = None, against: str | None = None
) -> Replayed | Shadowed:
    """A conversation's id stands for all of its runs, or with `stage` or `against` for its current one."""
    if stage is not None and against is not None:
        raise UsageError("Give either --stage or --against.")
    try:
        listing = await handrail.store.catalogue.find(await handrail.store.catalogue.resolve(id))
    except NotFoundError:
        raise NotFoundError(f"There is no run or conversation {id[:80]!r}. Check its id in the list of runs.") from None
    events: list[Event] = await handrail.store.events(listing.id)
    if not any(isinstance(event.fact, RunStarted) for event in events):
        raise NotFoundError(f"No workflow has run in conversation {id}, so there is nothing to replay.")
    if stage is None and against is None:
        return rules.replay(events, None if id == listing.id else id)
    state = State(listing, handrail.settings.home)
    state.apply(events)
    run = state.runs.all.get(id) or state.runs.current
    assert run is not None
    if stage is not None:
        return await shadow.redo(handrail, state, events, run, stage)
    return await shadow.against(handrail, state, events, run, against or "")

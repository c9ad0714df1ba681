"""Runs by their own ids, for callers who need not care about conversations."""

import asyncio
import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from handrail.base.errors import BusyError, ConflictError, HandrailError, NotFoundError, UsageError
from handrail.run.snapshot import Snapshot
from handrail.runtime import attachments
from handrail.runtime.commands import Activate
from handrail.store.run_index import IndexedRun
from handrail.store.stored_responses import KEPT_SECONDS
from handrail_server.serving.service import Service
from handrail_server.serving.view import View


async def view_of_run(service: Service, run_id: str, owner: str | None) -> View:
    """Someone else's run is one that does not exist."""
    if (name := await service.handrail.store.runs.conversation_of(run_id, owner)) is None:
        raise NotFoundError(f"There is no run {run_id[:80]!r}. Check its id in the list of runs.")
    view = await service.view(name, owner)
    if run_id not in view.summary.runs.all:
        await view.catch_up()
    return view


async def list_runs(
    service: Service, owner: str | None, only: Mapping[str, Any], words: str, offset: int, limit: int
) -> list[IndexedRun]:
    store, known = service.handrail.store, {}
    for run_id, conversation_id in await store.runs.undigested(owner):
        try:
            run = (await service.view(conversation_id, owner)).summary.runs.all.get(run_id)
            known[run_id] = run.state if run else "running"
        except HandrailError:
            known[run_id] = "failed"
    if not words.strip():
        return await store.runs.page(owner, known, only, offset, limit)
    # The words and the filters have separate indexes. Both are read ever further back, so the rarer sets the cost.
    reach = 4 * (offset + limit)
    while True:
        ids = await store.search.find("run", owner, words, reach)
        page = await store.runs.page(owner, known, {**only, "ids": ids}, offset, limit)
        if len(page) == limit or len(ids) < reach:
            return page
        filtered = await store.runs.page(owner, known, only, 0, reach)
        matching = await store.search.runs_with([it.run_id for it in filtered], words)
        page = [it for it in filtered if it.run_id in matching][offset : offset + limit]
        if len(page) == limit or len(filtered) < reach:
            return page
        reach *= 8


async def start_in(
    service: Service, view: View, command: Activate, files: Sequence[tuple[str, bytes]] = ()
) -> Snapshot:
    """Now or not at all: a queued start would have no id to give."""
    await view.let_go()
    if command.key and (earlier := view.summary.started_with.get(command.key)):
        return view.snapshot_of(earlier)
    busy, runs = BusyError("The conversation is at work. Stop it, or wait for it."), view.summary.runs
    if runs.live:
        raise ConflictError(f"Run {runs.live.id} is live in this conversation. Let it finish, or stop it.")
    if view.busy:
        raise busy
    workspace = view.summary.workspace
    kept = await asyncio.to_thread(attachments.keep, workspace, view.id, files) if files else ()
    try:
        await service.submit(view, command.model_copy(update={"attachments": kept}), secret=True)
    except UsageError as error:
        attachments.discard(workspace, kept)
        if isinstance(error, BusyError):
            raise busy from None
        raise
    return view.snapshot()


async def start_in_new(
    service: Service, owner: str | None, workspace: Path, command: Activate, files: Sequence[tuple[str, bytes]] = ()
) -> Snapshot:
    """With a key, the conversation is named after it. So a repeat finds the run even if a crash lost the answer."""
    name = None
    if command.key:
        name = "k" + hashlib.sha256(json.dumps([owner, command.key, command.name]).encode()).hexdigest()[:20]
        with suppress(NotFoundError):
            earlier = await service.view(name, owner)
            if first := next(iter(earlier.summary.runs.all.values()), None):
                [started] = await earlier.events(first.start_seq - 1, first.start_seq)
                if started.at > time.time() - KEPT_SECONDS:
                    return earlier.snapshot_of(first.id)
                name = None
    if owner:
        workspace.mkdir(mode=0o700, parents=True, exist_ok=True)
    view = await service.view(await service.handrail.create(workspace, name, owner), owner)
    try:
        return await start_in(service, view, command, files)
    except HandrailError:
        if not view.summary.runs.all:
            with suppress(HandrailError):
                await service.delete(view.id, owner)
        raise

"""Runs by their own ids, for callers who need not care about conversations."""

import hashlib
import json
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from handrail.base.errors import BusyError, HandrailError, NotFoundError
from handrail.run.conflicts import check_none_live
from handrail.run.snapshot import Snapshot
from handrail.runtime.attachments import Files
from handrail.runtime.commands import Activate
from handrail.store.run_index import IndexedRun
from handrail.store.stored_responses import KEPT_SECONDS
from handrail_server.serving.service import AT_WORK, Service
from handrail_server.serving.view import View


async def list_runs(
    service: Service, owner: str | None, only: Mapping[str, Any], words: str, offset: int, limit: int
) -> list[IndexedRun]:
    store, known = service.handrail.store, {}
    for run_id, conversation_id in await store.runs.of_unknown_state(owner):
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


async def start_in(service: Service, view: View, command: Activate, files: Files = ()) -> Snapshot:
    """Now or not at all: a queued start would have no id to give."""
    await view.until_released()
    if command.key and (earlier := view.summary.started_with.get(command.key)):
        return view.snapshot_of(earlier)
    check_none_live(view.summary.runs)
    if view.busy:
        raise BusyError(AT_WORK)
    await service.submit(view, command, files=files, or_refuse=AT_WORK)
    return view.snapshot()


async def start_in_new(
    service: Service, owner: str | None, workspace: Path, command: Activate, files: Files = ()
) -> Snapshot:
    """Start a run in a new conversation. That is named after any key, so a repeat finds it even after a crash."""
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
    async with service.trying_new(workspace, name, owner) as view:
        return await start_in(service, view, command, files)

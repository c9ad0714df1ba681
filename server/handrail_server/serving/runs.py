"""Runs for callers who need not care about conversations: listing them, starting one, and trying an agent in one."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from handrail.authoring.agent_editing import refusal
from handrail.authoring.editor.rewriting import rewrite
from handrail.base.errors import BusyError, HandrailError, NotFoundError, UsageError
from handrail.base.values import Value
from handrail.run.conflicts import check_none_live
from handrail.run.events import Routed
from handrail.run.snapshot import Snapshot
from handrail.runtime.attachments import Files
from handrail.runtime.commands import Activate
from handrail.store.run_index import IndexedRun
from handrail.store.users import KEPT_SECONDS
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.parser import load_workflow
from handrail_server.serving.service import AT_WORK, Service
from handrail_server.serving.views import View

_TRIAL = "agent-trial"
_TRIAL_STAGE = "trial"
_LOOK_SECONDS = 0.25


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
    service: Service,
    owner: str | None,
    workspace: Path,
    command: Activate,
    files: Files = (),
    *,
    worktree: bool = False,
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
    async with service.trying_new(workspace, name, owner, worktree=worktree) as view:
        return await start_in(service, view, command, files)


class RouterChoice(Value):
    label: str | None
    confidence: float
    reason: str
    chosen: str | None
    """Its own label, where that was replaced because its confidence was low."""


class AgentTrial(Value):
    run: Snapshot
    """Its one stage is `trial`."""
    kept: bool
    """The conversation stays for an agent with tools, to show its calls and take a person's answers."""
    decision: RouterChoice | None
    """A router's, also when that was too unsure to count."""


async def start_trial(
    service: Service, owner: str | None, workspace: Path, agent: AgentSpec, output: dict[str, Any], task: str, user: str
) -> View:
    """The agent does the one stage of a workflow that is made for the purpose, in a conversation of its own."""
    models = service.handrail.models
    if not (agent.model or models.configured or models.saved):
        # The engine would fall back on the trial model, and nobody would see its download.
        raise UsageError("No model is set. Choose one in Settings, or name one for this agent.")
    # The run pins a copy of the file as it starts.
    with TemporaryDirectory() as folder:
        await asyncio.to_thread(_write_workflow, file := Path(folder, f"{_TRIAL}.md"), agent, output)
        run = await start_in_new(service, owner, workspace, Activate(name=_TRIAL, path=str(file), task=task, user=user))
    return await service.view(run.conversation_id, owner)


async def finish_trial(service: Service, view: View, agent: AgentSpec, is_wanted: Callable[[], bool]) -> AgentTrial:
    """Returns once the run ends or waits. One that is no longer wanted is stopped, and leaves no conversation."""
    while view.busy and is_wanted() and not (view.gone or service.closing):
        await view.until(lambda: not view.busy, _LOOK_SECONDS)
    facts = [event.fact for event in await view.events(0, view.summary.seq)]
    choices = (RouterChoice.model_validate(it, from_attributes=True) for it in facts if isinstance(it, Routed))
    kept = agent.template == "business" and not (view.busy or view.gone)
    trial = AgentTrial(run=view.snapshot(), kept=kept, decision=next(choices, None))
    if not kept:
        with suppress(NotFoundError):
            await service.delete(view.id, view.summary.owner)
    return trial


def _write_workflow(file: Path, agent: AgentSpec, output: dict[str, Any]) -> None:
    if agent.template == "extractor" and not output:
        raise UsageError("An extractor needs fields to extract. Name at least one.")
    stage = {"id": _TRIAL_STAGE, "kind": "agent", "agent": "agent", "read_only": True, "output": output}
    workflow = {
        "name": _TRIAL,
        "description": "Tries an agent.",
        "entry": _TRIAL_STAGE,
        "agents": {"agent": agent.model_dump(mode="json", exclude_defaults=True)},
        "stages": [stage],
    }
    file.write_text(rewrite("", workflow), "utf-8")
    if (loaded := load_workflow(file)).workflow is None:
        raise refusal(loaded.problems)

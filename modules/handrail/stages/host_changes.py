"""Bringing what a host's own tools have changed into the log."""

import asyncio

from handrail.run.changes import FilesChanged, WorkspaceTooLarge
from handrail.run.fold import Runs
from handrail.stages.context import RunContext
from handrail.stages.open_calls import OpenCall
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import files_only
from handrail.workspace.host_calls import Ended, HostCalls
from handrail.workspace.steps import Step


def as_fact(checkpoints: Checkpoints, runs: Runs, call: Ended) -> FilesChanged:
    """A host's calls are logged before anything can move the run, so they are of the stage that it is at."""
    run, changes = runs.current, checkpoints.changes(call.change)
    visit = run.chat if run else None
    note = OpenCall(
        id=call.id, by="host", run_id=run and run.id, visit=visit and visit.id, stage=visit and visit.stage.id
    )
    unsure = [it.path for it in files_only(changes) if call.unsure]
    return note.result(checkpoints, Step(changes, call.uncovered, call.moved), unsure)


async def log_host_changes(context: RunContext) -> None:
    calls, runs, journal = HostCalls(context.checkpoints), context.runs, context.chat.journal
    if ended := calls.unlogged():
        new = [it for it in ended if it.id not in runs.changes.all]
        await journal.commit(*await asyncio.to_thread(lambda: [as_fact(context.checkpoints, runs, it) for it in new]))
        await asyncio.to_thread(calls.forget, {it.id for it in ended})
    if (run := runs.live) and run.id not in runs.changes.too_large and (reason := calls.too_large(run.first_id)):
        await journal.commit(WorkspaceTooLarge(run_id=run.id, reason=reason))

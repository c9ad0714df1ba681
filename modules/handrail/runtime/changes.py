"""What a conversation or a run has changed, and what an undo would do, as people are shown it. It needs no lease."""

import asyncio
import sys
from collections.abc import Sequence

from pydantic import Field

from handrail.base.errors import NotFoundError, UsageError
from handrail.base.repository import project_folders
from handrail.base.requests import Request, ShownFiles
from handrail.base.values import Value
from handrail.run.changes import Recorded
from handrail.run.discarded import calls_of, in_stage, latest_revision
from handrail.run.feedback import standing_effects
from handrail.run.rewind import Cut
from handrail.run.state import Run
from handrail.runtime.commands import GiveFeedback, Undo
from handrail.runtime.file_diffs import FileDiff, file_diffs, secrets_of
from handrail.runtime.revisions import feedback_cut
from handrail.runtime.state import Summary
from handrail.runtime.undoing import Undoing, for_feedback, for_restart, meant_by
from handrail.stages.host_changes import as_fact
from handrail.stages.open_calls import OpenCall, read_notes
from handrail.stages.writes import standing_changes
from handrail.workspace.entries import Change, shown
from handrail.workspace.host_calls import HostCalls
from handrail.workspace.merging import net_changes
from handrail.workspace.patches import each_patch
from handrail.workspace.steps import changed_since, touched_paths
from handrail.workspace.touches import read_touches


class Changes(Value):
    files: list[FileDiff]
    run_files: list[FileDiff] = Field(description="Those in $RUN_DIR")
    uncovered: list[str] = Field([], description="What was written but is in no checkpoint: ignored, or too large")
    notes: list[str] = Field([], description="Why the list may not be the whole truth")
    stages: list[str] = Field([], description="Those that changed files")
    can_undo: bool = False
    can_redo: bool = False


class UndoPreview(Value):
    files: list[FileDiff] = Field(description="What would happen to the files as they are now")
    conflicts: list[str] = Field(description="Files in which someone else's change is in the way")
    uncovered: list[str] = Field(description="What was written but is in no checkpoint, and so stays")
    standing: list[str] = Field(description="Effects outside the workspace, which stay")
    stops_run: bool
    token: str = Field(description="Send it with the undo, which is then refused if it would touch other files")


async def changes_of(state: Summary, run_id: str | None, stage: str | None = None, file: str | None = None) -> Changes:
    """What a run has changed, or with no run, the conversation. With `file`, that file alone, cut far later."""
    run, every, calls = await _calls(state, run_id, stage)
    changes, mixed = await asyncio.to_thread(_net, state, calls)
    unsure = {name for it in calls for name in it.fact.unsure}
    notes = [f"{name} may hold someone else's changes too." for name in sorted({*map(shown, mixed), *unsure})]
    family = [it.id for it in state.runs.all.values() if run and it.first_id == run.first_id]
    if why := next((why for name, why in state.runs.changes.too_large.items() if not run or name in family), None):
        notes.append(f"What commands changed is not known. The workspace is too large for checkpoints: {why}.")
    if state.runs.changes.is_partial(state.runs.all[run.first_id].start_seq if run else 0):
        notes.append("Handrail 0.1.0 did some of this work, and kept no record of what it changed.")
    last = state.runs.changes.undone[-1][0] if state.runs.changes.undone else None
    more = {
        "uncovered": Undoing(calls).uncovered,
        "notes": notes,
        "stages": list(dict.fromkeys(it.fact.stage for it in every if it.fact.stage and it.fact.count)),
        "can_undo": any(it.fact.can_be_undone for it in every),
        "can_redo": bool(last and (not run or last.run_id in family or last.cause == "restart")),
    }
    return (await asyncio.to_thread(described, state, changes, file)).model_copy(update=more)


async def patch_of(state: Summary, run_id: str | None, stage: str | None = None) -> bytes:
    """The workspace's changes, exact and whole. As in `git diff`, paths start at the repository's root."""
    *_, calls = await _calls(state, run_id, stage)

    def patch() -> bytes:
        folders = [] if state.owner else project_folders(state.workspace)[1:]
        changes = [it for it in _net(state, calls)[0] if not it.in_run_dir]
        return b"".join(
            it.data for it in each_patch(state.checkpoints, changes, "".join(f"{it.name}/" for it in folders))
        )

    return await asyncio.to_thread(patch)


async def stored_changes(state: Summary, change_id: str, file: str | None = None) -> Changes:
    """The changes under that id. Conversations share a store, so the id must come from this one's own log."""
    return await asyncio.to_thread(lambda: described(state, state.checkpoints.changes(change_id), file))


async def request_changes(state: Summary, request: Request, file: str | None = None) -> Changes:
    """What a request is about, and what it said of the changes that no diff shows."""
    if request.changes is None:
        raise NotFoundError(f"Request {request.id} is not about changes to files.")
    changes, said = await stored_changes(state, request.changes, file), request.shown or ShownFiles()
    return changes.model_copy(update={"uncovered": list(said.uncovered), "notes": list(said.notes)})


def described(state: Summary, changes: Sequence[Change], file: str | None = None) -> Changes:
    secrets = secrets_of(state, changes) if changes else {}
    parts = ([it for it in changes if it.in_run_dir == wanted] for wanted in (False, True))
    files, run_files = (file_diffs(state.checkpoints, part, secrets, file) for part in parts)
    return Changes(files=files, run_files=run_files)


async def preview_undo(state: Summary, undo: Undo, *, or_refuse: bool = False) -> UndoPreview:
    """With `or_refuse`, it raises what the undo would. That spares a live run, which even a refused undo interrupts."""
    return await _preview(state, meant_by(state.runs, undo, await _unlogged(state)), undo if or_refuse else None)


async def preview_restart(state: Summary) -> UndoPreview:
    return await _preview(state, for_restart(state.runs, await _unlogged(state)))


async def preview_feedback_files(state: Summary, given: GiveFeedback) -> UndoPreview:
    return await _preview(state, for_feedback(state.runs, *feedback_cut(state.runs, given)))


async def _preview(state: Summary, undoing: Undoing, checked: Undo | None = None) -> UndoPreview:
    planned = await asyncio.to_thread(undoing.plan, state.checkpoints)
    if checked:
        undoing.check(planned, checked.token)
    shown_changes = await asyncio.to_thread(described, state, planned.changes)
    return UndoPreview(
        files=[*shown_changes.files, *shown_changes.run_files],
        conflicts=list(map(shown, planned.conflicts)),
        uncovered=[] if undoing.redo else undoing.uncovered,
        standing=[] if undoing.redo else _standing(undoing),
        stops_run=bool(undoing.run and undoing.run.live and not undoing.redo),
        token=undoing.token(planned),
    )


def _standing(undoing: Undoing) -> list[str]:
    """The effects that stay after the undo. Feedback has its own list of its stages' effects."""
    visits = Cut(undoing.run).visits.values() if undoing.run and undoing.cause != "feedback" else ()
    stages = standing_effects([it for it in visits if it.opened_seq >= undoing.since])
    return list(dict.fromkeys([*(it.words for it in stages), *filter(None, (it.fact.outside for it in undoing.calls))]))


async def _calls(
    state: Summary, run_id: str | None, stage: str | None
) -> tuple[Run | None, list[Recorded], list[Recorded]]:
    """The run, its calls, and those of them in the stage."""
    runs = state.runs
    if run_id and run_id not in runs.all:
        raise NotFoundError(f"This conversation has no run {run_id}.")
    run = latest_revision(runs, runs.all[run_id]) if run_id else runs.current if stage else None
    if stage and not run:
        raise UsageError("No workflow has been started in this conversation, so it has no stages.")
    unlogged = await _unlogged(state)
    every = calls_of(
        runs, run, [*runs.changes.all.values(), *(it for it in unlogged if it.fact.id not in runs.changes.all)]
    )
    return run, every, in_stage(run, stage, every) if run and stage else every


def _net(state: Summary, calls: Sequence[Recorded]) -> tuple[list[Change], list[str]]:
    checkpoints = state.checkpoints
    return net_changes(checkpoints, [it for call in calls for it in standing_changes(checkpoints, call)])


async def _unlogged(state: Summary) -> list[Recorded]:
    """What the calls that are running, or that a kill has cut short, have changed so far."""
    checkpoints, log = state.checkpoints, state.runs.changes

    def so_far(note: OpenCall) -> Recorded:
        touches = read_touches(note.touch_log(checkpoints))
        step = note.step_to(checkpoints, note.take(checkpoints), touched_paths(checkpoints, touches))
        unsure = changed_since(checkpoints, step.changes, touches) if touches.ended_ns else ()
        return Recorded(note.result(checkpoints, step, unsure), sys.maxsize, log.turn)

    def of_host() -> list[Recorded]:
        calls = (it for it in HostCalls(checkpoints).unlogged(so_far=True) if it.id not in log.all)
        return [Recorded(as_fact(checkpoints, state.runs, it), sys.maxsize, log.turn) for it in calls]

    notes = [it for it in read_notes(checkpoints) if isinstance(it, OpenCall) and it.id not in log.all]
    found = [await asyncio.to_thread(so_far, note) for note in notes]
    return found + await asyncio.to_thread(of_host) if state.host else found

"""What a request for an approval shows of the files."""

import asyncio
from collections.abc import Collection, Sequence

from handrail.base.requests import Ask, ShownFiles
from handrail.base.text import counted
from handrail.gate.authors import authors_in
from handrail.gate.signed_files import as_plan
from handrail.gate.work_diff import WorkDiff, work_diff
from handrail.run.changes import NAMES_LOGGED, Recorded
from handrail.run.discarded import calls_of
from handrail.run.state import Visit
from handrail.stages.context import RunContext
from handrail.stages.writes import standing_changes
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Change, files_only, shown
from handrail.workspace.merging import net_changes


async def about_files(context: RunContext, ask: Ask, work: Collection[Visit], now: Checkpoint) -> Ask:
    """The request, with all of `$RUN_DIR` and the workspace's changes since the first of these visits began.

    The workspace is its owner's. So a request that goes to other people has only what the run's own calls changed.
    """
    checkpoints, is_for_others = context.checkpoints, ask.approvers is not None
    has_begun = any(it.surveyed or it.effects for it in work)
    diff = await work_diff(context, work, now) if has_begun else WorkDiff(checkpoints, {})
    authors, calls = await authors_in(context, diff.changes), calls_of(context.runs, context.run)
    changes = [it for it in diff.changes if authors.concerns(it) and not (it.in_run_dir or it.path in diff.unhidden)]
    unhidden = (f"{diff.name(it)} (git no longer ignores it)" for it in sorted({*diff.unhidden.values()}))
    notes, uncovered = diff.notes, [*diff.ignored, *unhidden]
    if is_for_others or not authors.concerns_workspace:
        uncovered = sorted({name for it in calls for name in it.fact.uncovered})
    if is_for_others:
        own, mixed = await asyncio.to_thread(_changed_by, checkpoints, calls)
        notes += (f"{name} is not shown, since the run's changes can't be told from someone else's." for name in mixed)
        if others := [it for it in {*changes} - {*own} if shown(it.path) not in mixed]:
            notes.append(
                f"Changes that the run did not make are not shown. They are in {counted(len(others), 'file')}."
            )
        changes = own
    changes = [*sorted(changes, key=lambda it: it.path), *await asyncio.to_thread(as_plan, context, now.id)]
    names = [shown(it.path) for it in sorted(changes, key=lambda it: not it.in_run_dir)]
    prompt = ask.prompt
    if last := next((it for it in reversed(context.visit.voided) if "sign-off" in it.voids), None):
        told = [it for it in last.files if it in names or it.startswith("$RUN_DIR/")]
        rest = [counted(last.count - len(told), "other file")] * (last.count > len(told))
        which = ", ".join([*told, *rest]) if is_for_others else last.names
        prompt += f"\nThe last approval no longer counts, since these files have changed: {which}."
    update: dict[str, object] = {"prompt": prompt, "checkpoint": now.id}
    if changes or uncovered or notes:
        update["changes"] = await asyncio.to_thread(checkpoints.keep_changes, changes)
        update["shown"] = ShownFiles(names=_first(names), uncovered=_first(uncovered), notes=_first(notes))
    return ask.model_copy(update=update)


def _changed_by(checkpoints: Checkpoints, calls: Sequence[Recorded]) -> tuple[list[Change], list[str]]:
    """The calls' changes to the workspace, apart from the files that may hold someone else's too; and their names."""
    made = (it for call in calls for it in standing_changes(checkpoints, call) if not it.in_run_dir)
    changes, overlaps = net_changes(checkpoints, made)
    unsure = {*map(shown, overlaps), *(name for it in calls for name in it.fact.unsure)}
    files = {shown(it.path): it for it in files_only(changes)}
    return [it for name, it in files.items() if name not in unsure], sorted(unsure & files.keys())


def _first(lines: Sequence[str]) -> tuple[str, ...]:
    more = len(lines) - NAMES_LOGGED
    return (*lines[:NAMES_LOGGED], f"… and {more:,} more") if more > 0 else tuple(lines)

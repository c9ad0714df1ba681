"""What a person signs in `$RUN_DIR`, and the guard that asks them again if any of it changes."""

import asyncio
from typing import NamedTuple

from handrail.base.requests import Ask, ShownFiles
from handrail.base.text import first_few
from handrail.gate.authors import authors_in
from handrail.run.gate_files import MAX_NAMES
from handrail.run.inputs import ChangeAnswer
from handrail.run.signatures import signatures
from handrail.run.state import Run, Signature, Visit, is_gated
from handrail.stages.approvers import who_may_answer
from handrail.stages.context import RunContext
from handrail.stages.patch_text import readable, secrets_for
from handrail.workflow.kinds import HumanStage
from handrail.workspace.entries import Change, Entry, shown
from handrail.workspace.patches import each_patch


class _Signed(NamedTuple):
    entry: Entry
    signers: list[Visit]
    """The visits whose approvals covered it."""


async def files_to_sign(context: RunContext, checkpoint: str | None) -> str | None:
    """The id of what an approval of that checkpoint signs. Checks' outputs and a sibling's unfinished files are not."""
    if not (checkpoint and (plan := await asyncio.to_thread(as_plan, context, checkpoint))):
        return None
    authors, at_work = await authors_in(context, plan), context.run.active.keys() - {context.visit.id}
    signed = [
        it for it in plan if not (authors.is_output(it) or authors.has_written(it.path, lambda by: by.id in at_work))
    ]
    return await asyncio.to_thread(context.checkpoints.keep_changes, signed) if signed else None


async def look_at_signed_files(context: RunContext, now: str | None = None) -> ChangeAnswer | None:
    """A person's answer on the signed files that differ, if any do. Until they answer, it raises `Suspended`."""
    run, visit = context.run, context.visit
    if not (given := signatures(run)):
        return None
    now = now or (await context.checkpoint()).id
    signed = await asyncio.to_thread(_signed_files, context, given)
    files = await asyncio.to_thread(_run_files, context, now)
    changes = [
        Change(path, it.entry, files.get(path))
        for path, it in sorted(signed.items())
        if it.entry != files.get(path) and not _signs_anew(context, it)
    ]
    # Feedback drops a signature with its stage, but the very same change needs no second one.
    if changes and (dropped := {it.changes for it in run.signatures if it.is_of_change} - {it.changes for it in given}):
        known = await asyncio.to_thread(lambda: {it for name in dropped for it in context.checkpoints.changes(name)})
        changes = [it for it in changes if it not in known]
    if not changes:
        return None
    stored = await asyncio.to_thread(context.checkpoints.keep_changes, changes)
    names = tuple(shown(it.path) for it in changes[:MAX_NAMES])
    signers, listed = [by for it in changes for by in signed[it.path].signers], first_few(names, total=len(changes))
    prompt = f"Files that were signed at {signers[0].stage.name} have changed: {listed}. Sign this change?"
    who = next(filter(None, (who_may_answer(context, it.stage) for it in reversed(signers))), {})
    ask = Ask(kind="approval", prompt=prompt, changes=stored, shown=ShownFiles(names=names), checkpoint=now, **who)
    answer = await context.person.ask(change_key(run, visit, stored), ask)
    return ChangeAnswer(visit.id, bool(answer.approve), answer.by, answer.text, stored, names, checkpoint=now)


async def way_back(context: RunContext, refused: ChangeAnswer) -> str:
    """The patch that restores signed files, for an agent that may never have read them as they were signed."""
    undoing = [it.inverse for it in await asyncio.to_thread(context.checkpoints.changes, refused.changes)]
    secrets = await secrets_for(context, undoing)
    patches = (readable(it, secrets) for it in each_patch(context.checkpoints, undoing))
    return f"This would restore them:\n{await asyncio.to_thread(''.join, patches)}"


def change_key(run: Run, visit: Visit, changes: str) -> str:
    """Names the request, so that an answer counts for that exact change, and a no for one report."""
    return run.request_key(visit, f"signed:{len(visit.refusals)}:{changes}")


def is_change_key(key: str) -> bool:
    return ":signed:" in key


async def hold_to_signatures(context: RunContext) -> None:
    """For a visit that makes no report. It returns once the files are as signed, and raises `MovedOn` after a no."""
    while answer := await look_at_signed_files(context):
        await context.give(answer)


def _signs_anew(context: RunContext, file: _Signed) -> bool:
    """Whether the run is back at the stage that signed the file, whose own approval is about to show it again."""
    visit = context.visit
    if not (
        isinstance(visit.stage, HumanStage) or (visit.attempt and is_gated(visit.stage, visit.attempt.report.route))
    ):
        return False
    others = [it for it in file.signers if it.place != visit.place]
    needs_others = any(who_may_answer(context, it.stage) for it in others)
    return "approve" in visit.stage.gates and len(others) < len(file.signers) and not needs_others


def _signed_files(context: RunContext, given: list[Signature]) -> dict[str, _Signed]:
    stored = {name: context.checkpoints.changes(name) for name in {it.changes for it in given}}
    signed: dict[str, _Signed] = {}
    for signature in given:
        for path, _, entry in stored[signature.changes]:
            signers = signed.pop(path).signers if path in signed else []
            if not (signature.is_of_change and signers):
                signers.append(signature.visit)
            if entry:
                signed[path] = _Signed(entry, signers)
    return signed


def as_plan(context: RunContext, checkpoint: str) -> list[Change]:
    """Each file of `$RUN_DIR` as if it were new, and the signed ones that are gone."""
    files, signed = _run_files(context, checkpoint), _signed_files(context, signatures(context.run))
    gone = [Change(path, it.entry, None) for path, it in signed.items() if path not in files]
    return [*(Change(path, None, entry) for path, entry in files.items()), *gone]


def _run_files(context: RunContext, checkpoint: str) -> dict[str, Entry]:
    nothing = context.checkpoints.take_only(()).id
    return {it.path: it.new for it in context.checkpoints.compare(nothing, checkpoint) if it.new}

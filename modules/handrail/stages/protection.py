"""Holding a stage's protected files to their baseline: taking it, and the guards that compare the files with it."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf

from handrail.base.events import Notice
from handrail.run import inputs
from handrail.run.state import Baseline, Finished, Run, Visit
from handrail.stages.check_outputs import REPORT
from handrail.stages.context import RunContext
from handrail.stages.protected_files import Fingerprints, Globs, ProtectedFiles
from handrail.stages.tampering import Tampered, advice, drop_copies, left_by_run, not_taken_back, tampered_files
from handrail.tools.walk import is_ignored
from handrail.workflow.kinds import GatedStage


async def baselines_at_start(context: RunContext, run: Run, visit: Visit) -> tuple[str | None, dict[str, str]]:
    """The `protected` and `tampered` of the visit's survey."""
    globs = visit.stage.protect if isinstance(visit.stage, GatedStage) else ()
    first = run.baselines.get(run.baseline_key(visit))
    left = {place: await _narrowed(context, it) for place, it in run.unchecked.items()}
    held = left[visit.place].files if visit.place in left else {}
    protected = None
    if globs and (held or not (first and first.globs == globs)):
        protected = await context.keep_blob((await _baseline(context, run, visit, first, held)).dump())
    return protected, {place: await context.keep_blob(it.dump()) if it.files else "" for place, it in left.items()}


async def look_at_protected_files(context: RunContext) -> inputs.ProtectedChanged | None:
    """The gate's guard: the files that a stage protects must be as they were."""
    run, visit = context.run, context.visit
    if not visit.gated.protect:
        return None
    await asyncio.to_thread(drop_copies, context, visit)
    if not (found := await _compare(context, run.baselines[run.baseline_key(visit)])):
        return None
    problem = "Protected files differ from when the stage began. They must be put back"
    return inputs.ProtectedChanged(visit.id, f"{problem}:\n{await advice(context, visit, found)}")


async def look_at_unchecked_files(context: RunContext) -> inputs.ProtectedChanged | None:
    """For the run's final review: the files of the stages that never reached their gate."""
    await asyncio.to_thread(drop_copies, context, visit := context.visit)
    for place, baseline in context.run.unchecked.items():
        if found := await _left_changed(context, baseline):
            stage = place.rpartition("\n")[2]
            problem = f"Stage {stage} did not finish, and left protected files changed. Put them back, then resume"
            return inputs.ProtectedChanged(visit.id, f"{problem}:\n{await advice(context, visit, found)}")
    return None


async def changed_since_left(context: RunContext, done: Finished) -> str | None:
    """For a finished visit whose check runs again: the refusal, if its protected files are not as it left them.

    An added file counts too. A test runner loads a new test beside the old ones, so it can disarm them.
    """
    if done.protected is None:
        return None
    await asyncio.to_thread(drop_copies, context, context.visit)
    if not (found := await _compare(context, done.protected)):
        return None
    return (
        f"A check of stage {done.visit.stage.id} must pass again, and counts only with the files that the stage "
        f"protects as it left them. They must be put back:\n{await advice(context, context.visit, found)}\n\n"
        "If other stages are meant to add or change such files, the workflow's author can leave those out of that "
        "stage's `protect` with `!`."
    )


async def _compare(context: RunContext, baseline: Baseline) -> list[Tampered]:
    files, before = ProtectedFiles.of(context), Fingerprints.load(await context.blob(baseline.blob))
    now = (await asyncio.to_thread(files.scan, baseline.globs, before)).files
    if baseline.changed_only:
        now = {name: it for name, it in now.items() if name in before.files}
    # After a restart, the folder of the run before is no longer anybody's concern.
    kept = {name: it for name, it in before.files.items() if not name.startswith("/") or files.is_in_run_dir(name)}
    return await tampered_files(context, replace(before, files=kept), now)


async def _left_changed(context: RunContext, baseline: Baseline) -> list[Tampered]:
    """The protected files that a stage left changed without ever coming to its gate."""
    if found := await _compare(context, baseline):
        found = await not_taken_back(context, found, baseline.taken_seq)
    if found and baseline.until < inf:
        is_recorded = not Fingerprints.load(await context.blob(baseline.blob)).partial
        return await left_by_run(context, found, baseline.until, recorded=is_recorded)
    return found


async def _narrowed(context: RunContext, baseline: Baseline) -> Fingerprints:
    """The baseline of just the files that were left changed. One that did not exist has an empty fingerprint."""
    before = Fingerprints.load(await context.blob(baseline.blob))
    return replace(before, files={it.name: it.was for it in await _left_changed(context, baseline)}, stamps={})


async def _baseline(
    context: RunContext, run: Run, visit: Visit, first: Baseline | None, held: Mapping[str, str]
) -> Fingerprints:
    """After an amendment, the files that were protected already are still held to what they were at first.

    So are those in `held`, which an unfinished visit of the stage changed.
    """
    files, globs = ProtectedFiles.of(context), visit.gated.protect
    earlier = first or next((it for it in reversed(list(run.baselines.values())) if it.globs == globs), None)
    known = Fingerprints.load(await context.blob(earlier.blob)) if earlier else Fingerprints()
    was, now = Globs(first.globs if first else (), files.run_dir), Globs(globs, files.run_dir)

    def take() -> tuple[Fingerprints, list[str]]:
        found = files.scan(globs, known, new_links=True)
        old = {name: it for name, it in ((known.files if first else {}) | dict(held)).items() if now.match(name)}
        wanted = {name: it for name, it in found.files.items() if not was.match(name)} | old
        reports = (name for name in wanted if REPORT.search(name) and not files.is_in_run_dir(name))
        taken = Fingerprints(
            files={name: it for name, it in wanted.items() if it},
            stamps={name: it for name, it in found.stamps.items() if wanted.get(name) == found.files[name]},
            links=found.links,
            reports=[it for it in reports if is_ignored(context.workspace, it, exact=context.confined)],
        )
        return taken, [it for it in globs if not (it.startswith("!") or _matches(it, files, list(wanted)))]

    taken, unmatched = await asyncio.to_thread(take)
    told = {glob for (place, _), it in run.baselines.items() if place == visit.place for glob in it.globs}
    if unmatched := [f"`{glob}`" for glob in unmatched if glob not in told]:
        problem = f"Stage {visit.stage.id} protects {', '.join(unmatched)}, but no file matches that."
        await context.commit_with(lambda: [Notice(text=f"{problem} Only adding such a file would be refused.")])
    return taken


def _matches(glob: str, files: ProtectedFiles, names: Sequence[str]) -> bool:
    return any(map(Globs([glob], files.run_dir).match, names))

"""The part of the fold that keeps what a stage's protected files are compared with.

A stage that is cancelled, undone, given up or restarted never has its gate compare them. Its baseline is then
`unchecked`. The next survey narrows it to the files that the stage left changed. The stage's next visit holds those to
it, or else the run's final review does.
"""

from collections.abc import Iterable, Mapping
from math import inf

from handrail.base.events import Fact
from handrail.run.events import StageSurveyed
from handrail.run.frozen import replace
from handrail.run.state import Baseline, Run, Visit
from handrail.workflow.kinds import GatedStage


class CheckWrote(Fact):
    """A check changed protected files. `FilesChanged` would not say so of those that git ignores."""

    TYPE = "check_wrote"
    command: str
    files: str
    """Names a blob with the fingerprints of each file before and after."""


def after_survey(run: Run, visit: Visit, fact: StageSurveyed, seq: int) -> Run:
    unchecked = dict(run.unchecked)
    for place, blob in fact.tampered.items():
        if (whole := unchecked.pop(place, None)) and blob:
            unchecked[place] = replace(whole, blob=blob, changed_only=True, until=inf)
    unchecked.pop(visit.place, None)
    globs = visit.stage.protect if isinstance(visit.stage, GatedStage) else ()
    taken = Baseline(globs, fact.protected, seq) if fact.protected else None
    return replace(run, unchecked=unchecked, baselines=_with_baseline(run, visit, globs, taken))


def unchecked_after(run: Run, cut_off: Iterable[Visit]) -> Mapping[str, Baseline]:
    """Where several visits of one stage are cut off, the oldest baseline covers them all."""
    unchecked = dict(run.unchecked)
    for visit in cut_off:
        if (
            visit.surveyed
            and "protect" in visit.stage.gates
            and (baseline := run.baselines.get(run.baseline_key(visit)))
        ):
            unchecked[visit.place] = min(unchecked.get(visit.place, baseline), baseline, key=lambda it: it.taken_seq)
    return unchecked


def after_restart(run: Run, old: Run) -> Run:
    """A restart forgives the old run nothing, but a person may have mended a protected file while it stood still."""
    left = unchecked_after(old, old.active.values()).items()
    return replace(run, unchecked={place: replace(it, until=min(it.until, old.worked_until)) for place, it in left})


def _with_baseline(
    run: Run, visit: Visit, globs: tuple[str, ...], taken: Baseline | None
) -> Mapping[tuple[str, str], Baseline]:
    """A survey that took none leaves the visit with the last that was taken for its stage."""
    key = run.baseline_key(visit)
    if not globs:  # An amendment may have lifted the protection.
        return {other: it for other, it in run.baselines.items() if other != key}
    earlier = (it for (place, _), it in reversed(list(run.baselines.items())) if place == visit.place)
    baseline = taken or run.baselines.get(key) or next(earlier, None)
    return {**run.baselines, key: baseline} if baseline else run.baselines

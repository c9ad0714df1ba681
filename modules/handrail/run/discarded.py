"""Which of a conversation's recorded calls belong to a run, to a stage, or to work that no longer counts."""

from collections.abc import Iterable

from handrail.run.changes import Recorded
from handrail.run.fold import Runs
from handrail.run.refusal import Refusal
from handrail.run.rewind import Cut
from handrail.run.state import EarlierEffect, Run, Visit, is_within
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds import ContainerStage, EffectStage


def latest_revision(runs: Runs, run: Run) -> Run:
    return next(it for it in reversed(runs.all.values()) if it.first_id == run.first_id)


def calls_of(runs: Runs, run: Run | None, calls: Iterable[Recorded] | None = None) -> list[Recorded]:
    """The calls of the run and its revisions that are not undone. With no run, the whole conversation's."""
    family = {it.id for it in runs.all.values() if run and it.first_id == run.first_id}
    every = runs.changes.all.values() if calls is None else calls
    return [it for it in every if it.stands and (run is None or it.fact.run_id in family)]


def visits_to(run: Run, name: str) -> list[Visit]:
    """The visits with that stage's id or that id, oldest first. Refuses a stage that has not begun."""
    visits = sorted(Cut(run).visits.values(), key=lambda it: it.number)
    if found := [it for it in visits if it.stage.id == name] or [it for it in visits if it.id == name]:
        return found
    stages = list(dict.fromkeys(it.stage.id for it in visits if not it.audit))
    hint = did_you_mean(name, stages) or f" Those that have: {listing(stages)}."
    raise Refusal("no_such_stage", f"No stage {code(name)} has begun in this run.{hint}")


def in_stage(run: Run, name: str, calls: Iterable[Recorded]) -> list[Recorded]:
    """The calls made in the named stage or visit, or in a stage within it."""
    named, visits = {it.id for it in visits_to(run, name)}, Cut(run)
    inner = {it.id for it in visits.visits.values() if any(at.opener.id in named for at in visits.levels(it.scope))}
    return [it for it in calls if it.fact.visit in named or it.fact.visit in inner]


def without_keyed_effects(run: Run, calls: Iterable[Recorded]) -> list[Recorded]:
    """An effect with an `idempotency_key` stands whatever the run does next, so its files must too."""
    stages = {name: visit.stage for name, visit in Cut(run).visits.items()}
    keyed = {name for name, stage in stages.items() if isinstance(stage, EffectStage) and stage.idempotency_key}
    return [it for it in calls if it.fact.visit not in keyed]


def taken_back_of(runs: Runs, earlier: EarlierEffect) -> list[Recorded]:
    """The calls of an effect whose files are gone."""
    gone = [it for it in runs.changes.all.values() if not it.stands and it.fact.run_id == earlier.effect.run_id]
    visits = Cut(runs.all[earlier.effect.run_id]).visits.values() if gone else ()
    own = {it.id for it in visits if (it.stage.id, it.effect_key) == (earlier.effect.stage, earlier.key)}
    return [it for it in gone if it.fact.visit in own]


def in_cancelled_branches(runs: Runs, run: Run) -> list[Recorded]:
    """What was done in a branch or an item that was ended from outside, by its finished stages too."""
    if not (calls := [it for it in calls_of(runs, run) if it.only is None]):
        return []
    cut, lost = Cut(run), set[str]()
    going_on = {it.scope for it in run.active.values()}
    for visit in run.cancelled:
        level = next(cut.levels(visit.scope), None)
        stage = level.opener.stage if level else None
        if isinstance(stage, ContainerStage) and stage.track_kind in ("branch", "item") and not visit.taken_back:
            assert level is not None
            if visit.ready and visit.scope not in going_on and level.number not in dict(level.opener.results):
                lost.add(visit.scope)
    visits = ((it, cut.visits.get(it.fact.visit or "")) for it in calls)
    return [call for call, visit in visits if visit and any(is_within(visit.scope, scope) for scope in lost)]

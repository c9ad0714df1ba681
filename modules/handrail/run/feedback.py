"""The rules of feedback: which visits a revision does again, and which it reuses."""

from pydantic import Field

from handrail.base.events import Fact
from handrail.base.requests import PastEffect
from handrail.base.values import Value
from handrail.run import events as e
from handrail.run.conflicts import check_files_stand
from handrail.run.fold import begin, preview
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal
from handrail.run.rewind import Cut, flow_of, is_detached, reach_of
from handrail.run.state import Finished, Run, Visit, is_within
from handrail.workflow import kinds as k
from handrail.workflow.expressions import references
from handrail.workflow.hints import code, did_you_mean, listing


class RevisedVisit(Value):
    visit: str
    stage: str
    name: str
    kind: str
    repeats_effect: bool
    """It ran a command or a tool that is not declared safe to run twice."""


class Rework(Value):
    """The revision may take other routes, so `redo` is what no longer counts, and not a promise of what will run."""

    redo: list[RevisedVisit]
    reuse: list[RevisedVisit]
    standing: list[PastEffect] = Field(description="Effects of work that no longer counts. They are not undone")

    def check_confirmed(self, confirmed: bool) -> None:
        if not confirmed and (effects := sorted({it.stage for it in self.redo if it.repeats_effect})):
            problem = f"That could run {listing(effects)} again, which has had its effect and is not `idempotent`"
            raise Refusal("repeats_effect", f"{problem}. Confirm with --repeat-effects, or `repeat_effects` over HTTP.")


def find_visit(run: Run, name: str | None) -> Finished:
    """By its id or its stage's; with neither, the latest report."""
    history = list(run.history)
    if name is None:
        found = [it for it in history if it.visit.stage.writes_report][-1:]
    else:
        named = [it for it in history if it.visit.stage.id == name]
        found = [it for it in named if not it.visit.workflow] or named or [it for it in history if it.visit.id == name]
    if not found:
        stages = list(dict.fromkeys(it.visit.stage.id for it in history))
        hint = did_you_mean(name or "", stages) or f" Those that have: {listing(stages) or 'none'}."
        raise Refusal("no_such_stage", f"No {f'stage {code(name)}' if name else 'report'} has finished.{hint}")
    if len(items := {it.visit.track: it.visit.id for it in found}) > 1:
        visits = listing(list(items.values()))
        raise Refusal("several_visits", f"Stage {name} ran for several items or calls. Name a visit: {visits}.")
    return found[-1]


def check_readable(run: Run, target: Visit) -> None:
    """Refuses feedback that could change nothing, and says where it belongs."""
    stage = target.stage
    if not (kinds := stage.feedback_belongs_to):
        return
    earlier = [it.visit.stage for it in run.history if it.visit.number < target.number]
    makers = list(dict.fromkeys(it.id for it in reversed(earlier) if it.kind in kinds))[:5]
    advice = f"Give it to the stage whose work should change: {listing(makers)}." if makers else "Amend the workflow."
    raise Refusal("reads_no_feedback", f"Stage {code(stage.id)} ({stage.kind}) reads no feedback. {advice}")


def from_within(run: Run, visit: Visit) -> list[Visit]:
    """The visit, then the finished stages that hold it."""
    finished = {done.visit.id for done in run.history}
    return [visit, *(it.opener for it in Cut(run).levels(visit.scope) if it.opener.id in finished)]


def cut_at(run: Run, target: Visit) -> Cut:
    """Also at whatever read from a visit that is lost, and at tracks that a failure around them broke off."""
    cut, finished = Cut(run), {it.visit.id: it for it in run.history}
    if not _counted(run, cut, target, finished):
        raise Refusal("cancelled", f"Stage {target.stage.id} was in a branch that was cancelled, so nothing used it.")
    cut.add(target)
    visits = sorted(cut.visits.values(), key=lambda it: it.number)
    last_of_track = {it.scope: it for it in visits}
    while True:
        undone = [it for it in finished.values() if not cut.keeps(it.visit)]
        for visit in filter(cut.keeps, visits):
            done, opener = finished.get(visit.id), finished.get(visit.parent or "")
            if done or visit.id in run.active:
                again = _has_read(cut, visit, [it for it in undone if done is None or it.seq < done.seq])
            else:
                failed = opener is not None and opener.status != "done" and opener.visit.id in cut.reopened
                again = failed and last_of_track[visit.scope] is visit
            if again and _counted(run, cut, visit, finished):
                cut.add(visit)
                break
        else:
            return cut


def rework(run: Run, cut: Cut) -> Rework:
    visits = sorted((*(done.visit for done in run.history), *run.active.values()), key=lambda it: it.number)
    effects = [it for it in run.cancelled if it.effect and not cut.keeps(it)]
    redo = [it for it in (*visits, *effects) if not (cut.keeps(it) or it.audit)]
    # Earlier tries at the same work, such as rejected drafts, stay in the history but are of no further use.
    again = {it.track for it in redo}
    return Rework(
        redo=[_shown(it, _repeats_effect(it)) for it in redo],
        reuse=[
            _shown(done.visit, False) for done in run.history if cut.keeps(done.visit) and done.visit.track not in again
        ],
        standing=standing_effects([*run.undone, *(it for it in (*visits, *effects) if not cut.keeps(it))]),
    )


def revise(run: Run, revised: e.RunStarted, *, repeat_effects: bool) -> list[Fact]:
    assert revised.feedback
    cut = Cut(run, revised.feedback.starts)
    rework(run, cut).check_confirmed(repeat_effects)
    before = Moves(run).stop("cancelled", f"After feedback, it goes on as revision {revised.revision}.", "person").facts
    moves = Moves(begin(revised, at=run.clock, parent=preview(run, before)))
    check_files_stand(moves.run)
    for start in cut.starts:
        try:
            moves.run.definition(start.scope).workflow.stage(start.stage.id)
        except KeyError:
            raise Refusal("no_such_stage", f"An amendment has removed stage {start.stage.id}.") from None
        moves.arrive(start.scope, start.stage.id)
    return [*before, revised, *moves.facts]


def _counted(run: Run, cut: Cut, visit: Visit, finished: dict[str, Finished]) -> bool:
    """False in a track that lost a race, or that an `end` stage broke off."""
    for level in cut.levels(visit.scope):
        if is_detached(opener := level.opener):
            break
        if opener.id in run.active:
            continue
        done = finished.get(opener.id)
        if done is None or (done.status == "done" and all(number != level.number for number, _ in opener.results)):
            return False
    return True


def _has_read(cut: Cut, visit: Visit, undone: list[Finished]) -> bool:
    read = {reference[:2] for _, source in visit.stage.expressions() for reference in references(source)}
    read |= {("steps", stage) for stage in visit.stage.source_stages}
    for done in undone if read else ():
        scope = done.visit.scope
        if flow_of(cut, scope) == flow_of(cut, visit.scope):
            wrote: set[tuple[object, ...]] = {part for name in done.wrote for part in (("vars",), ("vars", name))}
            if is_within(visit.scope, reach_of(cut, scope)):
                wrote |= {("steps",), ("steps", done.visit.stage.id)}
                if agent := done.visit.stage.named_agent:
                    wrote |= {("agents",), ("agents", agent)}
            if not wrote.isdisjoint(read):
                return True
    return False


def _repeats_effect(visit: Visit) -> bool:
    """A key guards a result and an unknown outcome. Nothing is stored under it for an effect that failed."""
    earlier = visit.as_earlier_effect()
    if earlier is None or visit.effect_stage.idempotent:
        return False
    return not visit.effect_stage.idempotency_key or earlier.outcome == "failed"


def standing_effects(visits: list[Visit]) -> list[PastEffect]:
    """Each once, though later visits reused it. A stage that is `idempotent` and has no key most likely only reads."""
    found = {}
    for visit in visits:
        stage, effect = visit.stage, visit.effect
        matters = isinstance(stage, k.EffectStage) and (stage.idempotency_key or not stage.idempotent)
        if matters and effect and (visit.effect_open or not effect.unsure):
            found[visit.place, visit.effect_key] = effect
    return list(found.values())


def _shown(visit: Visit, repeats_effect: bool) -> RevisedVisit:
    stage = visit.stage
    return RevisedVisit(visit=visit.id, stage=stage.id, name=stage.name, kind=stage.kind, repeats_effect=repeats_effect)

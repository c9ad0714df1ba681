"""The rules of an amendment: what becomes of the visits that are active when the definition changes.

Nothing that has finished is redone. A stage that has changed starts over, but one that holds others goes on in place,
since starting it over would repeat them.
"""

from collections.abc import Iterable

from handrail.base.events import Fact
from handrail.run import events as e
from handrail.run.conflicts import check_files_stand
from handrail.run.fold import begin, preview
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal
from handrail.run.state import Finished, Run, Visit
from handrail.workflow.expressions import references
from handrail.workflow.graph import spread
from handrail.workflow.kinds import ContainerStage, SomeStage
from handrail.workflow.schema import Workflow


def check_open(run: Run, edited: str | None) -> None:
    """`edited` is the hash of the definition that the person started from."""
    if run.status == "done":
        raise Refusal("run_done", f"The run of {run.workflow.name} is done, so there is nothing to amend.")
    if edited is not None and edited != run.start.hash:
        raise Refusal("conflict", f"The run has another definition by now, with the hash {run.start.hash}. Edit that.")


def still_approved(start: e.RunStarted, revised: e.RunStarted) -> tuple[str, ...]:
    """A sign-off in advance was for the stage as it was."""
    stages = {stage.id: stage for stage in revised.workflow.stages}
    return tuple(
        id
        for id in start.approved
        if stages.get(id) == start.workflow.stage(id)
        and revised.agents.get(id) == start.agents.get(id)
        and not _is_shown_new_values(stages[id], revised)
    )


def amend(run: Run, revised: e.RunStarted) -> list[Fact]:
    check_open(run, revised.parent_hash)
    if run.id != revised.parent:
        raise Refusal("conflict", "The run was restarted or amended meanwhile. Look at it, then amend it again.")
    before = (
        Moves(run).stop("cancelled", f"It was amended, and goes on as revision {revised.revision}.", "person").facts
    )
    moves = Moves(begin(revised, at=run.clock, parent=preview(run, before)))
    check_files_stand(run)
    for old in run.active.values():
        if old.id in moves.run.active and (name := run.flow(old.scope).name) and name not in revised.workflows:
            raise Refusal("stage_in_use", f"The workflow {name} is still running, so that can't be removed.")
        if old.id in moves.run.active and not old.audit and not _reroute(moves, run, old):
            _carry_over(moves, run, old)
    _check_additions_can_run(run, moves)
    return [*before, revised, *moves.facts]


def _check_additions_can_run(run: Run, moves: Moves) -> None:
    """Refuses a stage that is added, or put after a last one, at a point that the run has already passed.

    A workflow whose calls are over counts only if the run's own is unchanged: it may merely have grown in the library.
    """
    revised = moves.run
    before, after = run.start.every_workflow(), revised.start.every_workflow()
    skipped = {fact.stage for fact in moves.facts if isinstance(fact, e.StageSkipped)}
    ahead = _stages_ahead(revised)
    for name, now in after.items():
        if (was := before.get(name)) is None or (name and name not in ahead and before[""] != after[""]):
            continue
        added = spread([now.entry], now.successors) - spread([was.entry], was.successors)
        added |= {to for it in now.stages if it.id in was.successors and not was.stage(it.id).exits for to in it.exits}
        if late := sorted(added - ahead.get(name, set()) - skipped):
            remedy = "Add it after a stage that has yet to finish, or restart the run."
            raise Refusal("too_late", f"Stage {late[0]} would never run: the run is already past it. {remedy}")


def _stages_ahead(run: Run) -> dict[str, set[str]]:
    """The stages that the run is at or can still come to, by workflow."""
    workflows, ahead = run.start.every_workflow(), dict[str, set[str]]()
    calls: list[str | None] = []
    for visit in (it for it in run.active.values() if not it.audit):
        workflow = workflows[visit.workflow]
        onward = spread(_ways_on(visit, workflow), workflow.successors)
        ahead.setdefault(visit.workflow, set()).update(onward, [visit.stage.id])
        calls += (workflow.stage(it).called_workflow for it in (onward if visit.opened else {*onward, visit.stage.id}))
    for name in spread(filter(None, calls), {name: set(it.calls) for name, it in workflows.items()}):
        ahead[name] = {stage.id for stage in workflows[name].stages}
    return ahead


def _ways_on(visit: Visit, workflow: Workflow) -> list[str]:
    """The stages that the visit can still lead to, or start a track at."""
    stage = workflow.stage(visit.stage.id)
    inner = [edge.to for edge in stage.edges() if edge.role == "inner"]
    if isinstance(stage, ContainerStage) and stage.track_kind == "branch":
        inner = inner[visit.opened :]
    elif visit.opened and visit.opened == len(visit.items):
        inner = []
    return [*inner, *(edge.to for edge in stage.edges() if edge.role != "inner")]


def _reroute(moves: Moves, run: Run, old: Visit) -> bool:
    """An amendment waits for the stage at work, which then opens the next by the old routes and `if`s."""
    last = run.scopes[old.scope].last
    if old.has_begun or old.asker in run.waits.values() or last is None:
        return False
    was, now = (_stage(it, old.scope, last.visit.stage.id) for it in (run, moves.run))
    before = _followed(last, last.report.route, last.visit.stage, was)
    to = _followed(last, before, was, now)
    if (to == before and not _is_way_changed(run, moves.run, old, to)) or (to and not _stage(moves.run, old.scope, to)):
        return False
    trial = _move(Moves(moves.run), old, to)
    landed = trial.run.active.values()
    if any((it.scope, it.stage.id, it.ready) == (old.scope, old.stage.id, old.ready) for it in landed):
        return False
    moves.add(*trial.facts)
    return True


def _followed(done: Finished, route: str | None, was: SomeStage | None, now: SomeStage | None) -> str | None:
    """What has become of a route that the visit took, where its stage has changed. If that is not plain, it stands."""
    if was is None or now is None:
        return route
    if done.status in ("failed", "rejected"):
        return getattr(now, "error_route" if done.status == "failed" else "reject_to", None) or route
    if len(now.exits) <= 1:
        return next(iter(now.exits), None)
    replaced = route in was.exits and route not in now.exits and len(was.exits) == len(now.exits)
    return now.exits[was.exits.index(route)] if replaced else route


def _is_way_changed(run: Run, revised: Run, visit: Visit, start: str | None) -> bool:
    """Whether an `if` that was read on the way from `start` to the visit, or a skipped stage's route, has changed."""
    passed, changed = set[str](), False
    while start and start not in passed and (was := _stage(run, visit.scope, start)):
        now = _stage(revised, visit.scope, start)
        reads_new = was.if_ is not None and not visit.workflow and _reads_new_values([was.if_], revised.start)
        changed = changed or now is None or now.if_ != was.if_ or reads_new
        if start == visit.stage.id:
            return changed
        changed = changed or (now is not None and now.exits != was.exits)
        passed.add(start)
        start = next(iter(was.exits), None) if was.if_ else None
    return False


def _carry_over(moves: Moves, run: Run, old: Visit) -> None:
    id, new = old.stage.id, _stage(moves.run, old.scope, old.stage.id)
    if new is None:
        raise Refusal("stage_in_use", f"The run is at stage {id}, so that can't be removed. Change it, or pass it.")
    if old.opened and isinstance(new, ContainerStage) and new.can_take_over(old.stage):
        if new.track_kind == "branch":
            _swap_branches(moves, old, old.stage.track_starts[: old.opened], new.track_starts)
        return
    shown_anew = not (old.workflow or old.opened) and _is_shown_new_values(new, moves.run.start)
    if new != old.stage or moves.run.agent(old) != run.agent(old) or shown_anew or not old.ready:
        if any(done.visit.scope.startswith(f"{old.scope}/{old.id}.") for done in reversed(run.history)):
            message = f"That change would start stage {id} over, and redo what has finished within it. Leave it out."
            raise Refusal("stage_in_use", message)
        _move(moves, old, id)


def _swap_branches(moves: Moves, visit: Visit, begun: tuple[str, ...], branches: tuple[str, ...]) -> None:
    running = {moves.run.scopes[child.scope].index: child for child in moves.run.children(visit)}
    for index, first in enumerate(begun):
        if branches[index : index + 1] == (first,):
            continue
        about = f"The branch {first} of stage {visit.stage.id}"
        if index >= len(branches) or branches[index] in begun or first in branches:
            raise Refusal("stage_in_use", f"{about} has begun, so it can be replaced, but not removed or moved.")
        if index not in running:
            raise Refusal("stage_in_use", f"{about} has finished, so it can't be replaced. Add a branch.")
        _move(moves, running[index], branches[index])


def _move(moves: Moves, visit: Visit, to: str | None) -> Moves:
    visit = moves.run.active[visit.id]
    if doubt := next((it for it in (visit, *moves.run.descendants(visit)) if it.effect_open), None):
        raise Refusal("effect_open", f"Stage {doubt.stage.id} may have had its effect. Resume, and settle that.")
    return moves.cancel(visit, taken_back=True).arrive(visit.scope, to)


def _stage(run: Run, scope: str, id: str) -> SomeStage | None:
    try:
        return run.definition(scope).workflow.stage(id)
    except KeyError:
        return None


def _is_shown_new_values(stage: SomeStage, revised: e.RunStarted) -> bool:
    """Whether its `with` or `for_each` reads a variable that the amendment sets."""
    return _reads_new_values(filter(None, [*stage.with_.values(), stage.item_source]), revised)


def _reads_new_values(sources: Iterable[str], revised: e.RunStarted) -> bool:
    read = (reference[:2] for source in sources for reference in references(source))
    changed = {("vars",), *(("vars", name) for name in revised.vars)}
    return bool(revised.vars) and not changed.isdisjoint(read)

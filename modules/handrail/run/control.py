"""The rules for starting, resuming and overriding a run, and for a message to one of its agents."""

from handrail.base.events import Fact
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.conflicts import check_files_stand
from handrail.run.fold import begin
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal
from handrail.run.reports import chosen_route
from handrail.run.state import ROOT, Run, Visit, is_gated
from handrail.workflow.kinds import GatedStage

_TOO_LATE = "Once a stage has finished, you can give feedback on it."


def start(started: e.RunStarted) -> list[Fact]:
    moves = Moves(begin(started)).arrive(ROOT, started.workflow.entry, audited=True)
    if moves.is_done:
        raise Refusal("nothing_to_do", f"With these inputs every stage of {started.workflow.name} would be skipped.")
    return [started, *moves.facts]


def resume(run: Run, *, fresh: bool = True, answer: i.Message | None = None) -> list[Fact]:
    if run.status == "done":
        raise Refusal("run_done", f"The run of {run.workflow.name} is done. Restart it to do it again.")
    check_files_stand(run)
    resumed: list[Fact] = [] if run.live else [e.RunResumed(run_id=run.id, fresh=fresh)]
    if answer is None:
        return resumed
    if run.blocked is None:
        raise Refusal("not_blocked", f"The run of {run.workflow.name} is not blocked, so no agent waits for an answer.")
    return [*resumed, _addressed(run, run.blocked, answer)]


def release(run: Run) -> list[Fact]:
    if run.live:
        raise Refusal("run_live", f"The run of {run.workflow.name} is {run.status}, so it can't be set aside. Stop it.")
    return [] if run.released else [e.RunReleased()]


def override(run: Run, route: str | None, by: str) -> list[Fact]:
    """A person passes the stage by hand: along the route that they name, else the one last reported or the only one.

    That passes this stage alone. If the run would end, its final review follows as a visit of its own.
    """
    target = run.visit.id if run.active else ""
    moves = Moves(run).add(*([] if run.live else resume(run)))
    visit = moves.run.active[target]
    stage, last = visit.stage, visit.last_report
    forward = [to for to in stage.exits if is_gated(stage, to)]
    route = route or (last.route if last else forward[0] if len(forward) == 1 else None)
    report = e.Report(
        summary=last.summary if last else "Passed by hand, with no report.",
        route=chosen_route(stage, route, "the stage to go to"),
        output=last.output if last else dict(visit.values) if stage.ends_workflow else {},
    )
    if stage.ends_workflow:
        return moves.end_workflow(visit, report, verdict="override", by=by).facts
    return moves.leave(visit, report, verdict="override", by=by).facts


def address(run: Run, given: i.Message) -> e.Addressed:
    """The message must name exactly one agent that is at work."""
    to = given.to
    agents = (it for it in run.active.values() if isinstance(it.stage, GatedStage) and not it.stage.uses_chat)
    working = [it for it in agents if it.ready and not it.error]
    meant = [it for it in working if to == it.id] or [
        it for it in working if to in (it.stage.id, it.stage.name, getattr(it.stage, "agent", None))
    ]
    if len(meant) != 1:
        choices = ", ".join(f"{it.stage.id} ({it.id})" for it in meant or working)
        problem = f"Several agents answer to {to[:80]!r}" if meant else f"No agent is at work on {to[:80]!r}"
        raise Refusal("no_such_agent", f"{problem}. " + (f"Name one of: {choices}." if choices else _TOO_LATE))
    if (visit := meant[0]).attempt:
        raise Refusal("at_gate", f"Stage {visit.stage.id} has made its report. {_TOO_LATE}")
    return _addressed(run, visit, given)


def _addressed(run: Run, visit: Visit, given: i.Message) -> e.Addressed:
    return e.Addressed(**run.where(visit), thread=visit.thread, text=given.text, by=given.by, key=given.key)

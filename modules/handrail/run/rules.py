"""The rules of the gate, and of a run's limits. Each takes a state and an input, and returns facts or raises `Refusal`.

An agent's stage is left only through `finish` or `override`. `finish` looks at nothing but what the log says of the
current report, so code that does the gate's work can't open the gate by leaving a step out.
"""

from collections.abc import Mapping
from typing import Literal

from handrail.base.errors import ConflictError
from handrail.base.events import Fact
from handrail.run import events as e
from handrail.run.fold import begin
from handrail.run.moves import Moves
from handrail.run.state import ROOT, Finished, Run, Visit
from handrail.workflow.fields import FieldError, FieldSpec, check_values
from handrail.workflow.kinds import AgentStage, AnyStage, EndStage, GatedStage, ReviewStage
from handrail.workflow.research import has_tools, is_researcher, researchers_output

MAX_REMINDERS = 2
_TOO_LATE = "Once a stage has finished, you can give feedback on it."

Step = Literal["checks", "review", "approval"]


class Refusal(ConflictError):
    """The rules don't allow it. The message suits a model as well as a person."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def start(started: e.RunStarted) -> list[Fact]:
    moves = Moves(begin(started)).arrive(ROOT, started.workflow.entry, audited=True)
    if moves.is_done:
        raise Refusal("nothing_to_do", f"With these inputs every stage of {started.workflow.name} would be skipped.")
    return [started, *moves.facts]


def as_started(facts: list[Fact]) -> Run:
    """The run that `start`'s facts begin, before any of them has moved it."""
    assert isinstance(facts[0], e.RunStarted)
    return begin(facts[0])


def output_fields(run: Run, visit: Visit) -> dict[str, FieldSpec]:
    declared = visit.gated.output
    return run.agent(visit).own_output() | (researchers_output(declared) if researches(run, visit) else declared)


def researches(run: Run, visit: Visit) -> bool:
    """Whether its agent owes findings to an `evidence` stage."""
    workflow = run.definition(visit.scope).workflow
    return has_tools(visit.stage, run.agent(visit)) and is_researcher(workflow, visit.stage.id)


def receive_report(
    run: Run,
    visit: Visit,
    key: str,
    summary: str,
    route: str | None,
    stage_id: str | None,
    output: Mapping[str, object],
) -> e.ReportMade:
    stage, fields = visit.stage, output_fields(run, visit)
    if stage_id and stage_id != stage.id:
        raise Refusal("wrong_stage", f"The run is at stage {stage.id!r}, not {stage_id!r}. Report that one.")
    if not summary.strip():
        raise Refusal("bad_report", "The summary is empty. Say what you did, and what shows that it is right.")
    route = _choose(stage, route, "next_stage_id")
    try:
        values = check_values(fields, output) if fields and is_gated(stage, route) else {}
    except FieldError as error:
        raise Refusal("bad_output", f"`output` does not fit. {error}") from error
    report = e.Report(summary=summary.strip(), route=route, output=values)
    return e.ReportMade(**run.where(visit), key=key, report=report)


def is_gated(stage: AnyStage, route: str | None) -> bool:
    return all(allowed.gate for allowed in stage.next if allowed.to == route)


def next_step(run: Run, visit: Visit) -> Step | None:
    """What the current report has yet to pass; None when nothing is left."""
    stage, attempt = visit.gated, visit.attempt
    if attempt is None:
        raise Refusal("no_report", "No report is at the gate.")
    gated, final = is_gated(stage, attempt.report.route), needs_final_review(run, visit)
    if gated and [check.exit_code for check in attempt.checks] != [0] * len(stage.checks):
        return "checks"
    review = attempt.review
    if (final or (gated and stage.review)) and not (review and review.passed and review.final >= final):
        return "review"
    if gated and stage.approve and attempt.signed_by is None:
        return "approval"
    return None


def needs_final_review(run: Run, visit: Visit) -> bool:
    """Whether the run would end with the current report, and must then be audited whole."""
    if (attempt := visit.attempt) is None:
        return False
    reviewed = visit.gated.review and is_gated(visit.stage, attempt.report.route)
    return bool(reviewed or run.workflow.end_conditions) and _ends_run(run, visit, attempt.report)


def refuse(run: Run, visit: Visit, by: Literal["protect", "check", "reviewer", "person"], feedback: str) -> list[Fact]:
    moves = Moves(run).add(e.ReportRefused(**run.where(visit), by=by, feedback=feedback))
    if by == "reviewer" and visit.rejections + 1 >= visit.gated.max_rejections:
        times = visit.rejections + 1
        moves.stop("rejected", f"The reviewer rejected stage {visit.stage.id} {times} times. Last: {feedback}")
    return moves.facts


def finish(run: Run, visit: Visit) -> list[Fact]:
    if step := next_step(run, visit):
        raise Refusal("gate_shut", f"The report has not passed its {step}.")
    assert visit.attempt is not None
    report, review = visit.attempt.report, visit.attempt.review
    audited = bool(review and review.final) and _ends_run(run, visit, report)
    return Moves(run).leave(visit, report, verdict="pass" if review else None, audited=audited).facts


def settle_review(moves: Moves, visit: Visit, stage: ReviewStage, verdict: e.Reviewed) -> Moves:
    """Of a stage that is a review."""
    moves.add(verdict)
    if verdict.passed:
        return moves.done(visit, verdict.feedback or "Passed.", verdict="pass")
    back = stage.reject_to if visit.rejections + 1 < stage.max_rejections else None
    return moves.send_back(visit, "reviewer", verdict.feedback, back)


def outage(run: Run, visit: Visit, detail: str) -> list[Fact]:
    """Neither a pass nor a rejection."""
    return stop(run, "error", detail) if visit.is_chat else Moves(run).fail(visit, detail).facts


def override(run: Run, route: str | None, by: str) -> list[Fact]:
    """A person passes the stage by hand: along the route that they name, else the one last reported or the only one."""
    target = run.visit.id if run.active else ""
    moves = Moves(run).add(*([] if run.live else resume(run)))
    visit = moves.run.active[target]
    stage, last = visit.stage, visit.last_report
    forward = [to for to in stage.exits if is_gated(stage, to)]
    route = route or (last.route if last else forward[0] if len(forward) == 1 else None)
    report = e.Report(
        summary=last.summary if last else "Passed by hand, with no report.",
        route=_choose(stage, route, "the stage to go to"),
        output=last.output if last else dict(visit.values) if isinstance(stage, EndStage) else {},
    )
    if isinstance(stage, EndStage):
        return moves.end_workflow(visit, report, verdict="override", by=by).facts
    audited = isinstance(stage, GatedStage) and _ends_run(moves.run, visit, report)
    return moves.leave(visit, report, verdict="override", by=by, audited=audited).facts


def limit_reached(run: Run, visit: Visit) -> list[Fact]:
    """Asked before each of the agent's replies, so a report in the last allowed round has already counted."""
    if visit.rounds >= run.max_rounds(visit):
        return stop(
            run, "max_rounds", f"Stage {visit.stage.id} did not pass within its limit of rounds ({visit.rounds})."
        )
    return over_budget(run)


def over_budget(run: Run) -> list[Fact]:
    budget, spent, budget_baseline = run.workflow.budget, run.spent, run.budget_baseline
    if run.steps_left < 0:
        return stop(run, "budget", f"The run used its budget of stage visits ({budget.steps}).")
    if budget.tokens is budget.cost is budget.seconds is None:
        return []
    for cap, used, unit in (
        (budget.tokens, spent.usage.tokens - budget_baseline.usage.tokens, "tokens"),
        (budget.cost, (spent.usage.cost or 0) - (budget_baseline.usage.cost or 0), "USD"),
        (budget.seconds, seconds_used(run), "seconds"),
    ):
        if cap is not None and used >= cap:
            return stop(run, "budget", f"The run used its budget of {cap:,.10g} {unit}.")
    return []


def seconds_used(run: Run) -> float:
    return run.spent.seconds - run.budget_baseline.seconds


def on_silence(run: Run, visit: Visit) -> list[Fact]:
    """The agent stopped without a call: remind it, or give up."""
    if visit.reminders < MAX_REMINDERS:
        return [e.Reminded(**run.where(visit))]
    return stop(run, "idle", f"The agent stopped without reporting stage {visit.stage.id}, despite two reminders.")


def on_work(run: Run) -> list[Fact]:
    return [e.Worked(**run.where(visit))] if (visit := run.chat) and visit.reminders else []


def stop(run: Run, reason: e.Reason, detail: str, by: e.Actor | None = None) -> list[Fact]:
    return Moves(run).stop(reason, detail, by).facts


def resume(run: Run, *, fresh: bool = True) -> list[Fact]:
    if run.status == "done":
        raise Refusal("run_done", f"The run of {run.workflow.name} is done. Restart it to do it again.")
    return [] if run.live else [e.RunResumed(run_id=run.id, fresh=fresh)]


def open_feedback(run: Run, visit: Visit) -> list[e.ReportRefused]:
    """What people asked of the stage in revisions, then the last objection of each kind: from a stage that sent the
    work back, from going back, and in this visit."""
    visits, caller = [*_senders_back(run, visit), visit], visit
    while (opener := run.flow(caller.scope).opener) in run.active:
        caller = run.active[opener or ""]
        visits = [*_senders_back(run, caller), *visits]
    asked = [e.ReportRefused(**run.where(visit), by="person", feedback=words) for words in asked_of(run, visit)]
    return [*asked, *{refusal.by: refusal for each in visits for refusal in each.refusals}.values()]


def _senders_back(run: Run, visit: Visit) -> list[Visit]:
    """The visits in its own workflow whose objections still stand, oldest first."""
    steps = {name: step for here in reversed(list(run.around(visit.scope))) for name, step in here.steps.items()}
    sent_back = {name for name, step in steps.items() if step["status"] == "rejected"}
    visits: list[Visit] = []
    if (last := run.scopes[visit.scope].last) and not is_gated(last.visit.stage, last.report.route):
        visits.insert(0, last.visit)
    for done in reversed(run.history) if sent_back else ():
        if done.status == "rejected" and steps.get(done.visit.stage.id, {}).get("summary") == done.report.summary:
            visits.insert(0, done.visit)
            sent_back.discard(done.visit.stage.id)
            if not sent_back:
                break
    return visits


def asked_of(run: Run, visit: Visit) -> list[str]:
    """Each piece of feedback that holds, after what its agent was told during the work that it is about."""
    return [words for it, old in corrections(run, visit) for words in (*old.visit.messages, it.words)]


def corrections(run: Run, visit: Visit) -> list[tuple[e.Feedback, Finished]]:
    """Feedback holds for its stage, and the stages within it, in every later revision."""
    places, here = [], visit if run.corrections else None
    while here:
        places.append((here.track, here.item))
        here = run.active.get(here.parent or "")
    return [(it, old) for it, old in run.corrections if (old.visit.track, old.visit.item) in places]


def address(run: Run, to: str, text: str, by: str, key: str | None) -> e.Addressed:
    """`to` is a visit, a stage or an agent, and must mean exactly one agent that is at work."""
    working = [it for it in run.active.values() if isinstance(it.stage, AgentStage) and it.ready and not it.error]
    meant = [it for it in working if to == it.id] or [
        it for it in working if to in (it.stage.id, it.stage.name, getattr(it.stage, "agent", None))
    ]
    if len(meant) != 1:
        choices = ", ".join(f"{it.stage.id} ({it.id})" for it in meant or working)
        problem = f"Several agents answer to {to[:80]!r}" if meant else f"No agent is at work on {to[:80]!r}"
        raise Refusal("no_such_agent", f"{problem}. " + (f"Name one of: {choices}." if choices else _TOO_LATE))
    if (visit := meant[0]).attempt:
        raise Refusal("at_gate", f"Stage {visit.stage.id} has made its report. {_TOO_LATE}")
    return e.Addressed(**run.where(visit), thread=visit.thread, text=text, by=by, key=key)


def _ends_run(run: Run, visit: Visit, report: e.Report) -> bool:
    return Moves(run).leave(visit, report, audited=True).is_done


def _choose(stage: AnyStage, route: str | None, what: str) -> str | None:
    allowed = stage.exits
    if route in allowed:
        return route
    if not route and len(allowed) <= 1:
        return allowed[0] if allowed else None
    if not allowed:
        raise Refusal("bad_route", f"Stage {stage.id!r} is the last one: leave out {what}.")
    problem = f"{route!r} is not a route from stage {stage.id!r}" if route else f"Stage {stage.id!r} has several routes"
    raise Refusal("bad_route", f"{problem}. Name {what}: one of {', '.join(allowed)}.")

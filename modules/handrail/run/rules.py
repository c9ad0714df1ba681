"""The rules of a run. Each takes a state and an input, and returns the facts to log or raises `Refusal`.

A stage is left only through `finish` or `override`. `finish` looks at nothing but what the log says of the current
report, so code that does the gate's work can't open the gate by leaving a step out.
"""

from collections.abc import Mapping
from typing import Literal

from handrail.base.errors import ConflictError
from handrail.base.events import Fact
from handrail.run import events as e
from handrail.run.fold import preview
from handrail.run.routes import arrive, is_done
from handrail.run.state import Run, Visit
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.schema import Stage

MAX_REMINDERS = 2

Step = Literal["checks", "review", "approval"]


class Refusal(ConflictError):
    """The rules don't allow it. The message suits a model as well as a person."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def start(started: e.RunStarted) -> list[Fact]:
    facts = arrive(as_started([started]), started.workflow.entry)
    if is_done(facts):
        raise Refusal("nothing_to_do", f"With these inputs every stage of {started.workflow.name} would be skipped.")
    return [started, *facts]


def as_started(facts: list[Fact]) -> Run:
    """The run that `start`'s facts begin, before any of them has moved it."""
    assert isinstance(facts[0], e.RunStarted)
    return Run(facts[0], clock=0, moved_seq=0)


def receive_report(
    run: Run, key: str, summary: str, route: str | None, stage_id: str | None, output: Mapping[str, object]
) -> list[Fact]:
    stage = run.visit.stage
    if stage_id and stage_id != stage.id:
        raise Refusal("wrong_stage", f"The run is at stage {stage.id!r}, not {stage_id!r}. Report that one.")
    if not summary.strip():
        raise Refusal("bad_report", "The summary is empty. Say what you did, and what shows that it is right.")
    route = _choose(stage, route, "next_stage_id")
    try:
        values = check_values(stage.output, output) if stage.output and is_gated(stage, route) else {}
    except FieldError as error:
        raise Refusal("bad_output", f"`output` does not fit. {error}") from error
    report = e.Report(summary=summary.strip(), route=route, output=values)
    return [e.ReportMade(**run.here, key=key, report=report)]


def is_gated(stage: Stage, route: str | None) -> bool:
    return all(allowed.gate for allowed in stage.next if allowed.to == route)


def next_step(run: Run) -> Step | None:
    """What the current report has yet to pass; None when nothing is left."""
    stage, attempt = run.visit.stage, run.visit.attempt
    if attempt is None:
        raise Refusal("no_report", "No report is at the gate.")
    gated, final = is_gated(stage, attempt.report.route), needs_final_review(run)
    if gated and [check.exit_code for check in attempt.checks] != [0] * len(stage.checks):
        return "checks"
    review = attempt.review
    if (final or (gated and stage.review)) and not (review and review.passed and review.final >= final):
        return "review"
    if gated and stage.approve and attempt.signed_by is None:
        return "approval"
    return None


def needs_final_review(run: Run) -> bool:
    """Whether the run would end with the current report, and must then be audited whole."""
    visit, attempt = run.visit, run.visit.attempt
    if attempt is None:
        return False
    reviewed = visit.stage.review and is_gated(visit.stage, attempt.report.route)
    return bool(reviewed or run.workflow.end_conditions) and is_done(_leave(run, attempt.report, None))


def refuse(run: Run, by: Literal["protect", "check", "reviewer", "person"], feedback: str) -> list[Fact]:
    visit = run.visit
    facts: list[Fact] = [e.ReportRefused(**run.here, by=by, feedback=feedback)]
    if by == "reviewer" and visit.rejections + 1 >= visit.stage.max_rejections:
        detail = f"The reviewer rejected stage {visit.stage.id} {visit.rejections + 1} times. Last: {feedback}"
        facts += stop(run, "rejected", detail)
    return facts


def finish(run: Run) -> list[Fact]:
    if not run.live:
        raise Refusal("run_ended", "The run has ended, so the report no longer counts.")
    if step := next_step(run):
        raise Refusal("gate_shut", f"The report has not passed its {step}.")
    attempt = run.visit.attempt
    assert attempt is not None
    return _leave(run, attempt.report, "pass" if attempt.review else None)


def override(run: Run, route: str | None, by: str) -> list[Fact]:
    """A person passes the stage by hand: along the route that they name, else the one last reported or the only one."""
    facts = [] if run.live else resume(run)
    run = preview(run, facts)
    stage, last = run.visit.stage, run.visit.last_report
    forward = [allowed.to for allowed in stage.next if allowed.gate]
    route = route or (last.route if last else forward[0] if len(forward) == 1 else None)
    report = e.Report(
        summary=last.summary if last else "Passed by hand, with no report.",
        route=_choose(stage, route, "the stage to go to"),
        output=last.output if last else {},
    )
    return [*facts, *_leave(run, report, "override", by)]


def limit_reached(run: Run, now: float) -> list[Fact]:
    """Asked before each of the agent's replies, so a report in the last allowed round has already counted."""
    visit = run.visit
    if visit.rounds >= run.max_rounds(visit):
        return stop(
            run, "max_rounds", f"Stage {visit.stage.id} did not pass within its limit of rounds ({visit.rounds})."
        )
    return over_budget(run, now)


def over_budget(run: Run, now: float) -> list[Fact]:
    budget, spent, forgiven = run.workflow.budget, run.spent, run.forgiven
    if spent.steps - forgiven.steps > budget.steps:
        return stop(run, "budget", f"The run used its budget of stage visits ({budget.steps}).")
    for cap, used, unit in (
        (budget.tokens, spent.usage.tokens - forgiven.usage.tokens, "tokens"),
        (budget.cost, (spent.usage.cost or 0) - (forgiven.usage.cost or 0), "USD"),
        (budget.seconds, spent.seconds - forgiven.seconds + now - run.clock, "seconds"),
    ):
        if cap is not None and used >= cap:
            return stop(run, "budget", f"The run used its budget of {cap:,.10g} {unit}.")
    return []


def on_silence(run: Run) -> list[Fact]:
    """The agent stopped without a call: remind it, or give up."""
    visit = run.visit
    if visit.reminders < MAX_REMINDERS:
        return [e.Reminded(**run.here)]
    return stop(run, "idle", f"The agent stopped without reporting stage {visit.stage.id}, despite two reminders.")


def on_work(run: Run) -> list[Fact]:
    return [e.Worked(**run.here)] if run.visit.reminders else []


def stop(run: Run, reason: e.Reason, detail: str, by: e.Actor | None = None) -> list[Fact]:
    if not run.live:
        return []
    status: Literal["failed", "stopped"] = "failed" if reason == "error" else "stopped"
    return [e.RunEnded(run_id=run.id, status=status, reason=reason, detail=detail, by=by)]


def resume(run: Run, *, fresh: bool = True) -> list[Fact]:
    if run.status == "done":
        raise Refusal("run_done", f"The run of {run.workflow.name} is done. Restart it to do it again.")
    return [] if run.live else [e.RunResumed(run_id=run.id, fresh=fresh)]


def open_feedback(run: Run) -> list[e.ReportRefused]:
    """The last objection of each kind in this visit, and in the one before if that was left by going back."""
    visits: list[Visit] = [run.visit]
    if run.history and not is_gated(run.history[-1].visit.stage, run.history[-1].report.route):
        visits.insert(0, run.history[-1].visit)
    return list({refusal.by: refusal for visit in visits for refusal in visit.refusals}.values())


def _choose(stage: Stage, route: str | None, what: str) -> str | None:
    allowed = [route.to for route in stage.next]
    if route in allowed:
        return route
    if not route and len(allowed) <= 1:
        return allowed[0] if allowed else None
    if not allowed:
        raise Refusal("bad_route", f"Stage {stage.id!r} is the last one: leave out {what}.")
    problem = f"{route!r} is not a route from stage {stage.id!r}" if route else f"Stage {stage.id!r} has several routes"
    raise Refusal("bad_route", f"{problem}. Name {what}: one of {', '.join(allowed)}.")


def _leave(
    run: Run, report: e.Report, verdict: Literal["pass", "override"] | None, by: str | None = None
) -> list[Fact]:
    finished = e.StageFinished(**run.here, report=report, verdict=verdict, by=by)
    return [finished, *arrive(preview(run, [finished]), report.route)]

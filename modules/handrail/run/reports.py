"""What an agent's report must hold, and the route that it chooses."""

from contextlib import suppress
from typing import Any

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.advance import next_moves
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal
from handrail.run.state import Run, Visit, is_gated
from handrail.workflow.expressions import ExpressionError
from handrail.workflow.fields import FieldError, FieldSpec, check_values
from handrail.workflow.kinds import AnyStage
from handrail.workflow.kinds.steps import Done
from handrail.workflow.research import has_tools, is_researcher, researchers_output


def output_fields(run: Run, visit: Visit) -> dict[str, FieldSpec]:
    declared = visit.gated.output
    return run.agent(visit).own_output() | (researchers_output(declared) if researches(run, visit) else declared)


def researches(run: Run, visit: Visit) -> bool:
    """Whether its agent owes findings to an `evidence` stage."""
    workflow = run.definition(visit.scope).workflow
    return has_tools(visit.stage, run.agent(visit)) and is_researcher(workflow, visit.stage.id)


def take_report(moves: Moves, visit: Visit, given: i.Report) -> None:
    _submit(moves, visit, _checked(moves.run, visit, given))


def take_blocked(moves: Moves, visit: Visit, given: i.BlockedReport) -> None:
    """The whole run stops. That is no failure, so neither `retries` nor `on_error` goes on without a person."""
    if not given.reason.strip():
        raise Refusal("bad_report", "The summary is empty. Say what blocks you, and what you need from the user.")
    moves.stop("blocked", blocked_lead(visit) + given.reason.strip(), blocked=visit.id)


def blocked_lead(visit: Visit) -> str:
    """What comes before the agent's own words in the run's `detail`."""
    return f"At stage {visit.stage.id}, the agent says: "


def take_routing(moves: Moves, visit: Visit, given: i.Routing) -> None:
    """A router's answer is its report, unless it is unsure and has no label to fall back on."""
    run, output = moves.run, dict(given.output)
    role, own = run.agent(visit), output.get("label")
    by_label, unknown = role.routes_by_label(visit.stage.exits), bool(role.labels) and own not in role.labels
    unsure = unknown or output["confidence"] < role.min_confidence
    if unsure and role.label_when_unsure:
        output["label"] = role.label_when_unsure
    label = output.get("label")
    noted: dict[str, Any] = {"label": label, "confidence": output["confidence"], "reason": output["reason"]}
    if unsure and not role.label_when_unsure and (role.on_low_confidence != "passthrough" or (unknown and by_label)):
        why = f"{own!r} is not one of its labels" if unknown else f"its confidence was {output['confidence']:g}"
        moves.add(e.Routed(**run.where(visit), **noted, route=None))
        moves.fail(visit, f"The router could not decide: {why}. {output['reason']}")
        return
    summary = f"{label}: {output['reason']}" if label else output["reason"] or "Decided."
    made = _checked(run, visit, i.Report(visit.id, given.key, summary, label if by_label else given.route, output))
    route = _leads_to(run, visit, made.report)
    moves.add(e.Routed(**run.where(visit), **noted, route=route, chosen=own if own != label else None))
    _submit(moves, visit, made)


def _submit(moves: Moves, visit: Visit, made: e.ReportMade) -> None:
    if visit.attempt:  # What a person was asked about the earlier report no longer counts.
        moves.withdraw(visit)
    moves.add(made)


def _checked(run: Run, visit: Visit, given: i.Report) -> e.ReportMade:
    stage, fields = visit.stage, output_fields(run, visit)
    if given.stage and given.stage != stage.id:
        raise Refusal("wrong_stage", f"The run is at stage {stage.id!r}, not {given.stage!r}. Report that one.")
    if not given.summary.strip():
        raise Refusal("bad_report", "The summary is empty. Say what you did, and what shows that it is right.")
    route = chosen_route(stage, given.route, "next_stage_id")
    try:
        values = check_values(fields, given.output) if fields and is_gated(stage, route) else {}
    except FieldError as error:
        raise Refusal("bad_output", f"`output` does not fit. {error}") from error
    report = e.Report(summary=given.summary.strip(), route=route, output=values)
    return e.ReportMade(**run.where(visit), key=given.key, report=report)


def _leads_to(run: Run, visit: Visit, report: e.Report) -> str | None:
    """Where a stage follows that chooses a route by rule, what matters is where that will go."""
    after = Moves(run).leave(visit, report).run
    following = next((it for it in after.active.values() if it.scope == visit.scope), None)
    with suppress(ExpressionError):
        for move in next_moves(after, following, after.clock) if following and following.ready else ():
            if isinstance(move, Done) and move.route:
                return move.route
    return report.route


def chosen_route(stage: AnyStage, route: str | None, what: str) -> str | None:
    allowed = stage.exits
    if route in allowed:
        return route
    if not route and len(allowed) <= 1:
        return allowed[0] if allowed else None
    if not allowed:
        raise Refusal("bad_route", f"Stage {stage.id!r} is the last one: leave out {what}.")
    problem = f"{route!r} is not a route from stage {stage.id!r}" if route else f"Stage {stage.id!r} has several routes"
    raise Refusal("bad_route", f"{problem}. Name {what}: one of {', '.join(allowed)}.")

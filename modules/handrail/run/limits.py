"""The limits that stop a run: rounds, reminders and budgets."""

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.moves import Moves
from handrail.run.state import Run, Visit
from handrail.workflow.kinds import GatedStage

MAX_REMINDERS = 2


def before_reply(moves: Moves, visit: Visit, given: i.NextReply) -> None:
    """A report in the last allowed round has counted by now. A reviewer's replies are no rounds of the stage."""
    if not given.reviewer and isinstance(visit.stage, GatedStage) and visit.rounds >= moves.run.max_rounds(visit):
        moves.stop("max_rounds", f"Stage {visit.stage.id} did not pass within its limit of rounds ({visit.rounds}).")
    elif spent := spent_budget(moves.run):
        moves.stop("budget", spent)


def after_silence(moves: Moves, visit: Visit, given: i.Silence) -> None:
    if visit.reminders < MAX_REMINDERS:
        moves.add(e.Reminded(**moves.run.where(visit)))
    else:
        moves.stop("idle", f"The agent stopped without reporting stage {visit.stage.id}, despite two reminders.")


def after_tool_use(moves: Moves, visit: Visit, given: i.ToolUse) -> None:
    if visit.reminders:
        moves.add(e.Worked(**moves.run.where(visit)))


def spent_budget(run: Run) -> str | None:
    """Says which budget the run has used up, if any."""
    budget, spent, baseline = run.workflow.budget, run.spent, run.budget_baseline
    if run.steps_left < 0:
        return f"The run used its budget of stage visits ({budget.steps})."
    if budget.tokens is budget.cost is budget.seconds is None:
        return None
    for cap, used, unit in (
        (budget.tokens, spent.usage.tokens - baseline.usage.tokens, "tokens"),
        (budget.cost, (spent.usage.cost or 0) - (baseline.usage.cost or 0), "USD"),
        (budget.seconds, seconds_used(run), "seconds"),
    ):
        if cap is not None and used >= cap:
            return f"The run used its budget of {cap:,.10g} {unit}."
    return None


def seconds_used(run: Run) -> float:
    return run.spent.seconds - run.budget_baseline.seconds

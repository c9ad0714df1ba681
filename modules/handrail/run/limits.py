"""The limits that stop a run: rounds, reminders and budgets."""

from collections.abc import Iterator

from handrail.base.events import Usage
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.moves import Moves
from handrail.run.state import Run, Spent, Visit
from handrail.workflow.kinds import GatedStage
from handrail.workflow.terms import Budget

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
    """Says which budget has been used up, if any: the run's own, or that of a workflow that it is calling."""
    budget = run.workflow.budget
    if not run.calls and run.steps_left >= 0 and budget.tokens is budget.cost is budget.seconds is None:
        return None
    for who, budget, spent, limits_steps in _budgets(run):
        if limits_steps and spent.steps > budget.steps:
            return f"{who} used its budget of stage visits ({budget.steps})."
        for cap, used, unit in (
            (budget.tokens, spent.usage.tokens, "tokens"),
            (budget.cost, spent.usage.cost or 0, "USD"),
            (budget.seconds, spent.seconds, "seconds"),
        ):
            if cap is not None and used >= cap:
                return f"{who} used its budget of {cap:,.10g} {unit}."
    return None


def seconds_left(run: Run) -> float | None:
    """Under the tightest budget of time; None if there is none."""
    return min((it.seconds - spent.seconds for _, it, spent, _ in _budgets(run) if it.seconds), default=None)


def _budgets(run: Run) -> Iterator[tuple[str, Budget, Spent, bool]]:
    """Each budget that holds now: whose it is, what has been spent of it, and whether its `steps` count."""
    now, before = run.spent, run.budget_baseline
    usage = Usage(
        input_tokens=now.usage.tokens - before.usage.tokens, cost=(now.usage.cost or 0) - (before.usage.cost or 0)
    )
    yield "The run", run.workflow.budget, Spent(now.steps - before.steps, usage, now.seconds - before.seconds), True
    for scope, spent in run.calls.items():
        called = run.start.workflows[run.scopes[scope].name]
        yield f"The called workflow {called.workflow.name}", called.workflow.budget, spent, called.limits_steps

"""A rough cost for a run, and whether its budget has room for that."""

from collections.abc import Iterator

from handrail.authoring.planning.plan import PlanCost
from handrail.base.errors import UsageError
from handrail.base.events import Usage
from handrail.run.events import RunStarted
from handrail.run.state import place_of
from handrail.workflow.kinds import LoopStage
from handrail.workflow.research import has_tools
from handrail.workflow.schema import Workflow

TOKENS_A_CALL = 4000
_CALLS_WITH_TOOLS = 4
_CALLS_OF_A_REVIEW = 2
_PASSES = 3


def estimate(started: RunStarted, planning: Usage) -> PlanCost:
    """The price of a token is what the planner has just paid for one."""
    workflows = started.every_workflow()
    calls = sum(sum(_calls(started, called, workflow)) for called, workflow in workflows.items())
    tokens = calls * TOKENS_A_CALL
    other_models = any(it.model for it in workflows.values()) or any(it.model for it in started.agents.values())
    if other_models or planning.cost is None or not planning.tokens:
        return PlanCost(calls=calls, tokens=tokens, usd=None)
    return PlanCost(calls=calls, tokens=tokens, usd=float(f"{tokens * planning.cost / planning.tokens:.2g}"))


def check_budget(workflow: Workflow, cost: PlanCost) -> None:
    budget = workflow.budget
    for wanted, cap, unit in (
        (len(workflow.stages), budget.steps, "stage visits"),
        (cost.tokens, budget.tokens, "tokens"),
        (cost.usd, budget.cost, "US dollars"),
    ):
        if wanted and cap and wanted > cap:
            raise UsageError(f"It would take about {wanted:,} {unit}, and its budget is {cap:,}. Make it smaller.")


def _calls(started: RunStarted, called: str, workflow: Workflow) -> Iterator[int]:
    repeated = {id for it in workflow.stages if isinstance(it, LoopStage) for id in workflow.inner_stages(it.id)}
    yield _CALLS_OF_A_REVIEW * bool(workflow.end_conditions)
    for stage in workflow.stages:
        agent = started.agents.get(place_of(called, stage.id))
        for need in stage.model_needs(agent, workflow.model):
            calls = (
                _CALLS_OF_A_REVIEW if need.role == "reviewer" else _CALLS_WITH_TOOLS if has_tools(stage, agent) else 1
            )
            yield calls * (_PASSES if stage.id in repeated else 1)

"""What a card says of a workflow, such as its cost. It is read from the workflow, so it holds after an edit too."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from handrail.authoring.planning.plan import PlanCost, PlanDifference, PlanStep
from handrail.base.errors import UsageError
from handrail.base.events import Usage
from handrail.base.text import one_line
from handrail.run.events import RunStarted
from handrail.run.state import place_of
from handrail.workflow import kinds as k
from handrail.workflow.research import has_tools
from handrail.workflow.schema import Workflow, reading_order
from handrail.workflow.terms import allows

_FILES = "Files in the workspace"
_SOURCES = {"read_file": _FILES, "search_files": _FILES, "fetch_url": "Web pages", "run_command": "Commands' output"}
_WRITERS = {"write_file", "edit_file", "run_command"}
TOKENS_A_CALL = 4000
_CALLS_WITH_TOOLS = 4
_CALLS_OF_A_REVIEW = 2
_PASSES = 3


def steps(workflow: Workflow) -> tuple[PlanStep, ...]:
    forks = [it for it in workflow.stages if isinstance(it, k.ContainerStage) and it.is_concurrent]
    beside = {id for fork in forks for id in workflow.inner_stages(fork.id)}
    return tuple(
        PlanStep(id=it.id, name=it.name, kind=it.kind, parallel=it.id in beside) for it in reading_order(workflow)
    )


def roles(started: RunStarted) -> tuple[str, ...]:
    found = []
    for stage in started.every_stage():
        names: list[str] = [need.role for need in stage.model_needs(None, None)]
        if stage.agent_choice and stage.agent_choice.name:
            names[0] = stage.agent_choice.name
        found += names + ["you"] * ("approve" in stage.gates)
    return tuple(dict.fromkeys(found))


def sources(started: RunStarted, own: Collection[str], remote: Collection[str]) -> tuple[str, ...]:
    usable = [tool for _, tools in _tools_by_stage(started, [*own, *remote]) for tool in tools]
    return tuple(dict.fromkeys(_SOURCES.get(it, it) for it in usable if it in _SOURCES or it in remote))


def risks(started: RunStarted, own: Collection[str]) -> tuple[str, ...]:
    found, writes = [], False
    for stage, tools in _tools_by_stage(started, own):
        writes |= bool(_WRITERS & set(tools)) and not getattr(stage, "read_only", False)
        found += [f"{stage.name} runs: {one_line(command, 200)}" for command in stage.commands.values()]
        found += [f"{stage.name} calls {stage.called_tool}."] if stage.called_tool else []
        found += [f"{stage.name} gets {', '.join(stage.access)}."] if stage.access else []
    return tuple(dict.fromkeys(["It can change files in the workspace."] * writes + found))


def difference(earlier: Workflow, workflow: Workflow) -> PlanDifference:
    old, new = _by_name(earlier), _by_name(workflow)
    return PlanDifference(
        added=tuple(name for name in new if name not in old),
        removed=tuple(name for name in old if name not in new),
        changed=tuple(name for name in new if name in old and new[name] != old[name]),
    )


def _by_name(workflow: Workflow) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for stage in reading_order(workflow):
        agent = workflow.agents.get(getattr(stage, "agent", None) or "")
        found[stage.name].append((stage.model_dump(exclude={"id", "position"}), agent))
    return found


def _tools_by_stage(started: RunStarted, tools: Collection[str]) -> Iterator[tuple[k.SomeStage, list[str]]]:
    for called, workflow in started.every_workflow().items():
        for stage in workflow.stages:
            agent = started.agents.get(place_of(called, stage.id))
            if isinstance(stage, k.GatedStage) and (agent is None or agent.template == "business"):
                yield stage, [it for it in tools if allows(stage.tools, it) and (not agent or allows(agent.tools, it))]
            elif stage.called_tool:
                yield stage, [stage.called_tool]
            else:
                yield stage, ["run_command"] * (isinstance(stage, k.EffectStage) and bool(stage.commands))


def estimate(started: RunStarted, planning: Usage) -> PlanCost:
    """A rough cost for a run. A token is priced at what the planner has just paid for one."""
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
    loops = (it for it in workflow.stages if isinstance(it, k.ContainerStage) and it.track_kind in ("pass", "item"))
    repeated = {id for it in loops for id in workflow.inner_stages(it.id)}
    yield _CALLS_OF_A_REVIEW * bool(workflow.end_conditions)
    for stage in workflow.stages:
        agent = started.agents.get(place_of(called, stage.id))
        working = _CALLS_WITH_TOOLS if has_tools(stage, agent) else 1
        for need in stage.model_needs(agent, workflow.model):
            calls = _CALLS_OF_A_REVIEW if need.role == "reviewer" else working
            yield calls * (_PASSES if stage.id in repeated else 1)

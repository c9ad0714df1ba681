"""What a card says of a workflow. All of it is read from the workflow itself, so it holds after an edit too."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from handrail.authoring.planning.plan import PlanDifference, PlanStep
from handrail.base.text import one_line
from handrail.run.events import RunStarted
from handrail.run.state import place_of
from handrail.workflow import kinds as k
from handrail.workflow.graph import spread
from handrail.workflow.overview import first_inside, reading_order, successors
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import allows

_FILES = "Files in the workspace"
_SOURCES = {"read_file": _FILES, "search_files": _FILES, "fetch_url": "Web pages", "run_command": "Commands' output"}
_WRITERS = {"write_file", "edit_file", "run_command"}
_ROLES = {"chat": "assistant", "agent": "agent", "review": "reviewer", "report": "writer", "human": "you"}


def steps(workflow: Workflow) -> tuple[PlanStep, ...]:
    forks = [it for it in workflow.stages if isinstance(it, k.ParallelStage | k.LoopStage) and it.is_concurrent]
    beside = spread((first for fork in forks for first in first_inside(fork)), successors(workflow))
    return tuple(
        PlanStep(id=it.id, name=it.name, kind=it.kind, parallel=it.id in beside) for it in reading_order(workflow)
    )


def roles(started: RunStarted) -> tuple[str, ...]:
    found = []
    for stage in started.every_stage():
        found.append(getattr(stage, "agent", None) or _ROLES.get(stage.kind))
        if isinstance(stage, k.GatedStage):
            found += ["reviewer"] * stage.review + ["you"] * stage.approve
    return tuple(dict.fromkeys(filter(None, found)))


def sources(started: RunStarted, own: Collection[str], remote: Collection[str]) -> tuple[str, ...]:
    usable = [tool for _, tools in _tools_by_stage(started, [*own, *remote]) for tool in tools]
    return tuple(dict.fromkeys(_SOURCES.get(it, it) for it in usable if it in _SOURCES or it in remote))


def risks(started: RunStarted, own: Collection[str]) -> tuple[str, ...]:
    found, writes = [], False
    for stage, tools in _tools_by_stage(started, own):
        writes |= bool(_WRITERS & set(tools)) and not getattr(stage, "read_only", False)
        commands = [check.run for check in stage.checks] if isinstance(stage, k.GatedStage) else []
        commands += [stage.run] if isinstance(stage, k.CommandStage) else []
        found += [f"{stage.name} runs: {one_line(command, 200)}" for command in commands]
        found += [f"{stage.name} calls {stage.tool}."] if isinstance(stage, k.ToolStage) else []
        access = ["the network"] * stage.network + [f"${name}" for name in stage.secrets]
        access += ["to run outside the sandbox"] * getattr(stage, "unsandboxed", False)
        found += [f"{stage.name} gets {', '.join(access)}."] if access else []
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
                yield (
                    stage,
                    [it for it in tools if allows(stage.tools, it) and allows(agent.tools if agent else None, it)],
                )
            elif isinstance(stage, k.ToolStage):
                yield stage, [stage.tool]
            else:
                yield stage, ["run_command"] * isinstance(stage, k.CommandStage)

"""Asking the model for candidates until they are valid or its tries are spent, and writing their cards.

What a card says, such as its cost, is read from its workflow, so it holds after an edit too.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from handrail.authoring.editor.text_files import check_text
from handrail.authoring.library import Library
from handrail.authoring.planning import building, plan
from handrail.authoring.planning.building import MAX_ANGLES, MAX_CHAIN, Choice, Proposal, build, fork_of, pinned
from handrail.authoring.planning.plan import Blueprint, Candidate, Option, PlanReady, PlanState
from handrail.base.errors import ModelError, UsageError
from handrail.base.events import Usage
from handrail.base.text import one_line
from handrail.chat.agent import Agent
from handrail.chat.loop import get_answer
from handrail.run.events import RunStarted
from handrail.run.state import place_of
from handrail.stages.context import RunContext
from handrail.tools.tool import Access, CallContext, DeferredOutput, Tool, ToolError, ToolOutput
from handrail.workflow import kinds as k
from handrail.workflow.fields import FieldError, FieldSpec, written
from handrail.workflow.research import has_tools
from handrail.workflow.schema import Workflow, reading_order
from handrail.workflow.terms import allows

MAX_TRIES = 3
_MOST_LISTED = 60
_TOKENS_TO_LIST_ONE = 500

_FILES = "Files in the workspace"
_SOURCES = {"read_file": _FILES, "search_files": _FILES, "fetch_url": "Web pages", "run_command": "Commands' output"}
_WRITERS = {"write_file", "edit_file", "run_command"}
TOKENS_A_CALL = 4000
_CALLS_WITH_TOOLS = 4
_CALLS_OF_A_REVIEW = 2
_PASSES = 3


@dataclass(frozen=True)
class CandidateChecker:
    """Checks a candidate as the start of its run would, and writes its card."""

    context: RunContext
    library: Library
    tools: Collection[str]
    """The names of the built-in tools that this user has."""
    try_start: Callable[[Path], Awaitable[RunStarted]]
    """What starting the folder would log. Raises `UsageError` for whatever would refuse the start, inputs aside."""
    check_given: Callable[[Mapping[str, FieldSpec], Mapping[str, object]], Mapping[str, object]]

    async def remote_tools(self) -> list[str]:
        return [tool.name for tool in await self.context.chat_agent.remote_tools() if tool.available]

    async def proposed(self, planned: PlanState, number: int, choice: Choice) -> Option:
        """Build and check one of the model's choices. Raises `UsageError`."""
        blueprint = await asyncio.to_thread(build, choice, planned.start.request, self.library, self.context.pins)
        started = await self._try_start(blueprint)
        given = {name: value for name, value in choice.inputs.items() if value is not None}
        self.check_given({name: it for name, it in started.workflow.inputs.items() if name in given}, given)
        card = Candidate(
            id=f"c{number}",
            title=choice.title,
            reason=choice.reason,
            based_on=choice.workflow or None,
            edited=False,
            **await self._describe(planned, started, given, choice.risks),
        )
        if choice.angles or choice.agents:
            _check_budget(started.workflow, card.cost)
        return Option(card=card, blueprint=blueprint, warnings=choice.risks)

    async def edited(self, planned: PlanState, option: Option, source: str) -> Option:
        """The option after a person's edit of its source, which is kept even if it has errors."""
        blueprint, fault = option.blueprint.model_copy(update={"source": check_text(source)}), None
        try:
            started = await self._try_start(blueprint)
            update = await self._describe(planned, started, option.card.inputs, option.warnings)
        except UsageError as error:
            update, fault = {"ok": False}, str(error)
        card = option.card.model_copy(update=update | {"edited": True})
        return Option(card=card, blueprint=blueprint, warnings=option.warnings, fault=fault)

    async def _try_start(self, blueprint: Blueprint) -> RunStarted:
        return await self.try_start(await asyncio.to_thread(pinned, blueprint, self.context.pins, self.library))

    async def _describe(
        self, planned: PlanState, started: RunStarted, given: Mapping[str, object], warnings: tuple[str, ...]
    ) -> dict[str, Any]:
        workflow, earlier = started.workflow, planned.start.earlier
        inputs = {name: value for name, value in given.items() if self._fits(workflow.inputs.get(name), name, value)}
        missing = {name: field for name, field in workflow.inputs.items() if field.required and name not in inputs}
        return {
            "name": workflow.name,
            "steps": _steps(workflow),
            "roles": _roles(started),
            "sources": _sources(started, self.tools, await self.remote_tools()),
            "cost": _estimate(started, planned.usage),
            "inputs": inputs,
            "missing_inputs": written(missing),
            "risks": (*_risks(started, self.tools), *warnings),
            "ok": True,
            "differs": earlier and _difference(self.context.runs.all[earlier.run_id].workflow, workflow),
        }

    def _fits(self, field: FieldSpec | None, name: str, value: object) -> bool:
        try:
            return field is not None and name in self.check_given({name: field}, {name: value})
        except FieldError:
            return False


async def make_plan(checker: CandidateChecker, planned: PlanState) -> None:
    """Logs the plan as ready, or raises `ModelError` with the reason. After a crash it carries on from the log."""
    context, model = checker.context, checker.context.model()
    most = min(_MOST_LISTED, model.context_tokens // _TOKENS_TO_LIST_ONE)
    workflows, agents = await asyncio.to_thread(_offer, checker.library, planned.start.request, most)
    earlier = planned.start.earlier
    task = context.chat.prompts.render(
        "plan",
        request=planned.start.request,
        workflows=[_about(workflow) for workflow in workflows],
        agents=agents,
        tools=[*checker.tools, *(await checker.remote_tools())[:most]],
        files=await asyncio.to_thread(_names_in, context.workspace, most),
        earlier=earlier and _about(context.runs.all[earlier.run_id].workflow),
    )
    system = context.chat.prompts.render("plan-system", angles=MAX_ANGLES, chain=MAX_CHAIN)
    access = Access(context.workspace, write_workspace=False, confined=context.confined)
    agent = Agent(planned.thread, model, context.summary_model(), system, [], access)
    tool = _Propose(checker, planned, building.parameters([it.name for it in workflows], list(agents)))
    try:
        await get_answer(context.chat, agent, task, tool, MAX_TRIES)
    except ModelError as error:
        refusals = [result.text for _, result in context.chat.threads[planned.thread].record if result.error]
        last = f" The last was refused: {one_line(refusals[-1].split('): ', 1)[-1], 1500)}" if refusals else ""
        raise ModelError(f"The planner made no plan. {error}{last}") from error


@dataclass(eq=False)
class _Propose(Tool[Proposal]):
    checker: CandidateChecker
    planned: PlanState
    parameters: dict[str, Any]

    name = "propose_plans"
    description = "Offer the user two or three ways to do the task. Nothing runs until they choose."
    arguments = Proposal
    repeatable = True

    async def run(self, arguments: Proposal, context: CallContext) -> DeferredOutput:
        options, faults, planned = list[Option](), [], self.planned
        for number, choice in enumerate(arguments.candidates, 1):
            try:
                option = await self.checker.proposed(planned, number, choice)
            except UsageError as error:
                faults.append(f"Candidate {number}: {error}")
                continue
            if any((it.blueprint, it.card.inputs) == (option.blueprint, option.card.inputs) for it in options):
                faults.append(f"Candidate {number} does the same as an earlier one. Offer something else.")
            options.append(option)
        if arguments.recommended > len(arguments.candidates):
            faults.append(f"`recommended` must be from 1 to {len(arguments.candidates)}.")
        if faults:
            raise ToolError("bad_arguments", "\n".join(faults))
        ready = PlanReady(plan_id=planned.id, options=tuple(options), recommended=f"c{arguments.recommended}")
        return lambda: ToolOutput("Recorded.", facts=(ready,) if planned.plan.status == "planning" else ())


def _offer(library: Library, request: str, most: int) -> tuple[list[Workflow], dict[str, str]]:
    """The workflows and agents to tell the model of: first those that the request names, then those with angles."""
    workflows = [entry.loaded.workflow for entry in library.entries() if entry.loaded.workflow]
    workflows.sort(key=lambda it: (it.name not in request, fork_of(it) is None))
    names = sorted(library.agents.names(), key=lambda name: name not in request)
    agents = ((name, library.agents.peek(name)) for name in names)
    about = ((name, f"{agent.template}: {one_line(agent.instructions, 200)}") for name, agent in agents if agent)
    return workflows[:most], dict(islice(about, most))


def _about(workflow: Workflow) -> dict[str, Any]:
    fork = fork_of(workflow)
    return {
        "name": workflow.name,
        "description": one_line(workflow.description, 300),
        "stages": one_line(
            ", ".join(it.name + " (tests)" * ("tests" in it.gates) for it in reading_order(workflow)), 300
        ),
        "inputs": written({name: field for name, field in workflow.inputs.items() if not field.secret}),
        "researchers": {it: one_line(workflow.stage(it).purpose, 200) for it in (fork.branches if fork else ())},
    }


def _names_in(workspace: Path, most: int) -> list[str]:
    with suppress(OSError), os.scandir(workspace) as entries:
        names = (it.name + "/" * it.is_dir() for it in entries if it.name.isprintable() and it.name[0] != ".")
        return sorted(islice(names, 1000))[:most]
    return []


def _steps(workflow: Workflow) -> tuple[plan.PlanStep, ...]:
    forks = [it for it in workflow.stages if isinstance(it, k.ContainerStage) and it.is_concurrent]
    beside = {id for fork in forks for id in workflow.inner_stages(fork.id)}
    return tuple(
        plan.PlanStep(id=it.id, name=it.name, kind=it.kind, parallel=it.id in beside) for it in reading_order(workflow)
    )


def _roles(started: RunStarted) -> tuple[str, ...]:
    found = []
    for stage in started.every_stage():
        names: list[str] = [need.role for need in stage.model_needs(None, None)]
        if stage.agent_choice and stage.agent_choice.name:
            names[0] = stage.agent_choice.name
        found += names + ["you"] * ("approve" in stage.gates)
    return tuple(dict.fromkeys(found))


def _sources(started: RunStarted, own: Collection[str], remote: Collection[str]) -> tuple[str, ...]:
    usable = [tool for _, tools in _tools_by_stage(started, [*own, *remote]) for tool in tools]
    return tuple(dict.fromkeys(_SOURCES.get(it, it) for it in usable if it in _SOURCES or it in remote))


def _risks(started: RunStarted, own: Collection[str]) -> tuple[str, ...]:
    found, writes = [], False
    for stage, tools in _tools_by_stage(started, own):
        writes |= bool(_WRITERS & set(tools)) and not getattr(stage, "read_only", False)
        found += [f"{stage.name} runs: {one_line(command, 200)}" for command in stage.commands.values()]
        found += [f"{stage.name} calls {stage.called_tool}."] if stage.called_tool else []
        found += [f"{stage.name} gets {', '.join(stage.access)}."] if stage.access else []
    return tuple(dict.fromkeys(["It can change files in the workspace."] * writes + found))


def _difference(earlier: Workflow, workflow: Workflow) -> plan.PlanDifference:
    old, new = _by_name(earlier), _by_name(workflow)
    return plan.PlanDifference(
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


def _estimate(started: RunStarted, planning: Usage) -> plan.PlanCost:
    """A rough cost for a run. A token is priced at what the planner has just paid for one."""
    workflows = started.every_workflow()
    calls = sum(sum(_calls(started, called, workflow)) for called, workflow in workflows.items())
    tokens = calls * TOKENS_A_CALL
    other_models = any(it.model for it in workflows.values()) or any(it.model for it in started.agents.values())
    if other_models or planning.cost is None or not planning.tokens:
        return plan.PlanCost(calls=calls, tokens=tokens, usd=None)
    return plan.PlanCost(calls=calls, tokens=tokens, usd=float(f"{tokens * planning.cost / planning.tokens:.2g}"))


def _check_budget(workflow: Workflow, cost: plan.PlanCost) -> None:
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

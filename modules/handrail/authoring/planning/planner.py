"""Asking the model for candidates, on a thread of its own, until they are valid or its tries are spent."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from handrail.authoring.library import Library
from handrail.authoring.planning import proposal
from handrail.authoring.planning.building import fork_of
from handrail.authoring.planning.checking import CandidateChecker
from handrail.authoring.planning.events import Option, PlanReady
from handrail.authoring.planning.fold import PlanState
from handrail.authoring.planning.proposal import Proposal
from handrail.base.errors import ModelError, UsageError
from handrail.base.text import one_line
from handrail.chat.agent import Agent
from handrail.chat.structured_answer import get_answer
from handrail.tools.tool import Access, CallContext, DeferredOutput, Tool, ToolError, ToolOutput
from handrail.workflow.fields import written
from handrail.workflow.schema import Workflow, reading_order

MAX_TRIES = 3
_MOST_LISTED = 60
_TOKENS_TO_LIST_ONE = 500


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
    system = context.chat.prompts.render("plan-system", angles=proposal.MAX_ANGLES, chain=proposal.MAX_CHAIN)
    access = Access(context.workspace, write_workspace=False, confined=context.confined)
    agent = Agent(planned.thread, model, context.summary_model(), system, [], access)
    tool = _Propose(checker, planned, [it.name for it in workflows], list(agents))
    try:
        await get_answer(context.chat, agent, task, tool, MAX_TRIES)
    except ModelError as error:
        refusals = [result.text for _, result in context.chat.threads[planned.thread].record if result.error]
        last = f" The last was refused: {one_line(refusals[-1].split('): ', 1)[-1], 1500)}" if refusals else ""
        raise ModelError(f"The planner made no plan. {error}{last}") from error


class _Propose(Tool[Proposal]):
    name = "propose_plans"
    description = "Offer the user two or three ways to do the task. Nothing runs until they choose."
    arguments = Proposal
    repeatable = True

    def __init__(
        self, checker: CandidateChecker, planned: PlanState, workflows: Sequence[str], agents: Sequence[str]
    ) -> None:
        self._checker = checker
        self._planned = planned
        self.parameters = proposal.parameters(workflows, agents)

    async def run(self, arguments: Proposal, context: CallContext) -> DeferredOutput:
        options, faults, planned = list[Option](), [], self._planned
        for number, choice in enumerate(arguments.candidates, 1):
            try:
                option = await self._checker.proposed(planned, number, choice)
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
        "stages": one_line(", ".join(stage.name for stage in reading_order(workflow)), 300),
        "inputs": written({name: field for name, field in workflow.inputs.items() if not field.secret}),
        "researchers": {it: one_line(workflow.stage(it).purpose, 200) for it in (fork.branches if fork else ())},
    }


def _names_in(workspace: Path, most: int) -> list[str]:
    with suppress(OSError), os.scandir(workspace) as entries:
        names = (it.name + "/" * it.is_dir() for it in entries if it.name.isprintable() and it.name[0] != ".")
        return sorted(islice(names, 1000))[:most]
    return []

"""Checking a candidate as the start of its run would, and writing its card."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handrail.authoring.editor.text_files import check_text
from handrail.authoring.library import Library
from handrail.authoring.planning import cards, folders
from handrail.authoring.planning.building import build
from handrail.authoring.planning.events import Blueprint, Option
from handrail.authoring.planning.fold import PlanState
from handrail.authoring.planning.plan import Candidate
from handrail.authoring.planning.proposal import Choice
from handrail.base.errors import UsageError
from handrail.run.events import RunStarted
from handrail.stages.context import RunContext
from handrail.workflow.fields import FieldError, FieldSpec, written


@dataclass(frozen=True)
class CandidateChecker:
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
            cards.check_budget(started.workflow, card.cost)
        return Option(card=card, blueprint=blueprint, warnings=choice.risks)

    async def edited(self, planned: PlanState, option: Option, source: str) -> Option:
        """The option after a person's edit of its source, which is kept even if it has errors."""
        blueprint, fault = option.blueprint.model_copy(update={"source": check_text(source)}), None
        try:
            update = await self._describe(
                planned, await self._try_start(blueprint), option.card.inputs, option.warnings
            )
        except UsageError as error:
            update, fault = {"ok": False}, str(error)
        card = option.card.model_copy(update=update | {"edited": True})
        return Option(card=card, blueprint=blueprint, warnings=option.warnings, fault=fault)

    async def _try_start(self, blueprint: Blueprint) -> RunStarted:
        return await self.try_start(await asyncio.to_thread(folders.pinned, blueprint, self.context.pins, self.library))

    async def _describe(
        self, planned: PlanState, started: RunStarted, given: Mapping[str, object], warnings: tuple[str, ...]
    ) -> dict[str, Any]:
        workflow, earlier = started.workflow, planned.start.earlier
        inputs = {name: value for name, value in given.items() if self._fits(workflow.inputs.get(name), name, value)}
        missing = {name: field for name, field in workflow.inputs.items() if field.required and name not in inputs}
        return {
            "name": workflow.name,
            "steps": cards.steps(workflow),
            "roles": cards.roles(started),
            "sources": cards.sources(started, self.tools, await self.remote_tools()),
            "cost": cards.estimate(started, planned.usage),
            "inputs": inputs,
            "missing_inputs": written(missing),
            "risks": (*cards.risks(started, self.tools), *warnings),
            "ok": True,
            "differs": earlier and cards.difference(self.context.runs.all[earlier.run_id].workflow, workflow),
        }

    def _fits(self, field: FieldSpec | None, name: str, value: object) -> bool:
        try:
            return field is not None and name in self.check_given({name: field}, {name: value})
        except FieldError:
            return False

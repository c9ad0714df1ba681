"""Trying an agent: it does the one stage of a workflow that is made for the purpose, in a conversation of its own."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from handrail.authoring.agents.editing import refusal
from handrail.authoring.editor.rewriting import rewrite
from handrail.base.errors import NotFoundError, UsageError
from handrail.base.values import Value
from handrail.run.events import Routed
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import Activate
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.parser import load_workflow
from handrail_server.serving.runs import start_in_new
from handrail_server.serving.service import Service
from handrail_server.serving.view import View

_NAME = "agent-trial"
_STAGE = "trial"
_LOOK_SECONDS = 0.25


class RouterChoice(Value):
    label: str | None
    confidence: float
    reason: str
    chosen: str | None
    """Its own label, where that was replaced because its confidence was low."""


class AgentTrial(Value):
    run: Snapshot
    """Its one stage is `trial`."""
    kept: bool
    """The conversation stays for an agent with tools, to show its calls and take a person's answers."""
    decision: RouterChoice | None
    """A router's, also when that was too unsure to count."""


async def start_trial(
    service: Service, owner: str | None, workspace: Path, agent: AgentSpec, output: dict[str, Any], task: str, user: str
) -> View:
    models = service.handrail.models
    if not (agent.model or models.configured or models.saved):
        # The engine would fall back on the trial model, and nobody would see its download.
        raise UsageError("No model is set. Choose one in Settings, or name one for this agent.")
    # The run pins a copy of the file as it starts.
    with TemporaryDirectory() as folder:
        await asyncio.to_thread(_write_workflow, file := Path(folder, f"{_NAME}.md"), agent, output)
        run = await start_in_new(service, owner, workspace, Activate(name=_NAME, path=str(file), task=task, user=user))
    return await service.view(run.conversation_id, owner)


async def finish_trial(service: Service, view: View, agent: AgentSpec, is_wanted: Callable[[], bool]) -> AgentTrial:
    """Returns once the run ends or waits. One that is no longer wanted is stopped, and leaves no conversation."""
    while view.busy and is_wanted() and not (view.gone or service.closing):
        await view.until(lambda: not view.busy, _LOOK_SECONDS)
    facts = [event.fact for event in await view.events(0, view.summary.seq)]
    choices = (RouterChoice.model_validate(it, from_attributes=True) for it in facts if isinstance(it, Routed))
    kept = agent.template == "business" and not (view.busy or view.gone)
    trial = AgentTrial(run=view.snapshot(), kept=kept, decision=next(choices, None))
    if not kept:
        with suppress(NotFoundError):
            await service.delete(view.id, view.summary.owner)
    return trial


def _write_workflow(file: Path, agent: AgentSpec, output: dict[str, Any]) -> None:
    if agent.template == "extractor" and not output:
        raise UsageError("An extractor needs fields to extract. Name at least one.")
    stage = {"id": _STAGE, "kind": "agent", "agent": "agent", "read_only": True, "output": output}
    workflow = {
        "name": _NAME,
        "description": "Tries an agent.",
        "entry": _STAGE,
        "agents": {"agent": agent.model_dump(mode="json", exclude_defaults=True)},
        "stages": [stage],
    }
    file.write_text(rewrite("", workflow), "utf-8")
    if (loaded := load_workflow(file)).workflow is None:
        raise refusal(loaded.problems)

"""The same agent and tools with no workflow: the procedure is only text in its first message."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from handrail.authoring.agent_library import AgentLibrary, library_agents
from handrail.base.files import read_small
from handrail.base.prompts import Prompts
from handrail.chat.agent import Agent, Plugin
from handrail.chat.thread import Thread
from handrail.insight.evals.case import EvalCase
from handrail.insight.evals.suite import Suite, SuiteWorkflow
from handrail.runtime.conversation import Conversation
from handrail.runtime.state import State
from handrail.stages.context import RunContext
from handrail.stages.project_instructions import ProjectInstructions
from handrail.tools.tool import Access
from handrail.workflow.files import FILE_NAME, MAX_TEXT_BYTES
from handrail.workflow.kinds import GatedStage

OUTPUTS_FILE = "outputs.json"


class _ReplyLimit(Plugin):
    def __init__(self, replies: int) -> None:
        self._replies = replies

    async def before_model(self, thread: Thread) -> bool:
        return thread.replies < self._replies


class PlainConversation(Conversation):
    def __init__(self, access: Access, replies: int, state: State, context: RunContext) -> None:
        super().__init__(state, context)
        self._access = access
        self._allowance = _ReplyLimit(replies)

    async def _agent(self) -> Agent:
        agent = await super()._agent()
        project = ProjectInstructions(self.context, agent.model)
        return replace(agent, access=self._access, plugins=[self._allowance, project])


def allowance(suite: Suite) -> int:
    """A plain trial's limit on replies: twice what all the stages may take, since a run may come back to one."""
    return 2 * sum(
        (stage.max_rounds or member.workflow.max_stage_rounds) if isinstance(stage, GatedStage) else 1
        for member in (suite.own, *suite.called.values())
        for stage in member.workflow.stages
    )


def first_message(suite: Suite, case: EvalCase, inputs: dict[str, object], home: Path) -> str:
    """The procedure and the task as one message. It says what form outputs take, but not which are expected."""
    workflow, agents = suite.own.workflow, AgentLibrary(home)
    used = {name for it in (suite.own, *suite.called.values()) for name in library_agents(it.workflow)}
    shown = {name: value for name, value in inputs.items() if not workflow.inputs[name].secret}
    return Prompts(home).render(
        "eval-plain",
        procedure=_text(suite.own),
        called={name: _text(member) for name, member in suite.called.items()},
        agents={name: it.model_dump_json(exclude_defaults=True) for name in sorted(used) if (it := agents.peek(name))},
        kinds={stage.kind for stage in suite.stages},
        task=case.task,
        inputs=json.dumps(shown, ensure_ascii=False) if shown else "",
        outputs=OUTPUTS_FILE if case.outputs else None,
    )


def written_outputs(run_dir: Path) -> dict[str, Any]:
    """The outputs that the agent wrote to the run's folder. Empty if it left none that can be read."""
    path = run_dir / OUTPUTS_FILE
    try:
        outputs = {} if path.is_symlink() else json.loads(read_small(path, MAX_TEXT_BYTES) or "{}")
    except (OSError, ValueError, RecursionError):
        return {}
    return outputs if isinstance(outputs, dict) else {}


def _text(member: SuiteWorkflow) -> str:
    return member.files[FILE_NAME].content.decode("utf-8-sig").strip()

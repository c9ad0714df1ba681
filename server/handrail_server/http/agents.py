"""Reusable agents: listing, editing and trying them, and the templates that they are made from."""

import asyncio
from typing import Any, get_args

from pydantic import Field

from handrail.authoring import agent_editing as editing
from handrail.authoring.agent_library import ListedAgent
from handrail.authoring.dependents import agent_uses
from handrail.authoring.editor.form_data import as_read
from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail.workflow.agent_rules import FOR_ROUTERS, parse_agent
from handrail.workflow.agents.agent import AgentSpec, Template
from handrail.workflow.fields import FieldSpec
from handrail.workflow.parts import fields_of
from handrail.workflow.problems import Problem
from handrail_server.http.documents import MAX_EDIT_BYTES
from handrail_server.http.routing import Body, Call, Route
from handrail_server.serving.runs import AgentTrial, finish_trial, start_trial

_PURPOSES: dict[Template, str] = {
    "business": "Works with tools until it reports the stage.",
    "router": "Chooses a label, or fills in a schema, in one call.",
    "extractor": "Gives the stage's output fields in one call.",
    "judge": "Scores the work in one call.",
    "summarizer": "Writes a summary in one call.",
}


class Agents(Value):
    agents: list[ListedAgent]


class AgentHistory(Value):
    earlier: list[editing.EarlierAgent]


class AgentTemplate(Value):
    name: Template
    description: str
    fields: list[str] = Field(description="The keys that an agent of this template may have")
    output: dict[str, FieldSpec] = Field(description="What it gives, besides its stage's `output`")


class AgentTemplates(Value):
    templates: list[AgentTemplate]


class AgentUses(Value):
    uses: dict[str, list[str]] = Field(description="The names of workflows, by the name of an agent")


class AgentText(Body):
    source: str = Field("", description="The file's text; empty for a new one")
    agent: dict[str, Any] | None = Field(None, description="Keys to write into `source`, which keeps its comments")

    def text(self) -> str:
        return self.source if self.agent is None else editing.with_agent(self.source, self.agent)


class AgentChange(Body):
    hash: str | None = Field(description="Of the file as it was read; null to make a new one")
    agent: dict[str, Any] | None = Field(None, description="All its keys, to write into the file")
    source: str | None = Field(None, description="The whole file, instead of `agent`")


class AgentProblems(Value):
    problems: list[Problem]
    source: str = Field(description="The file's text, with `agent` written into it")


class NewAgentTrial(AgentText):
    task: str = Field(min_length=1, description="The message that the agent gets")
    output: dict[str, Any] = Field({}, description="The stage's `output` fields, which an extractor needs")


@Route("GET", "/api/agents")
def list_agents(call: Call) -> Agents:
    """Your agents and their versions, broken ones included."""
    return Agents(agents=call.library().agents.entries())


@Route("GET", "/api/agents/{name}")
def get_agent(call: Call, name: str) -> editing.AgentDocument:
    """An agent's file. For a deleted one, its last version, with no hash."""
    return editing.open_agent(call.library().agents, name)


@Route("GET", "/api/agents/{name}/history", client_only=True)
def get_agent_history(call: Call, name: str) -> AgentHistory:
    """Its versions, and every other text of it that a save or a deletion replaced. The latest first."""
    return AgentHistory(earlier=editing.earlier_texts(call.library().agents, name))


@Route("PUT", "/api/agents/{name}", max_body=MAX_EDIT_BYTES)
def put_agent(call: Call, name: str, body: AgentChange) -> editing.AgentDocument:
    """Make or change an agent. 400 if it would have errors; 409 on a stale hash, or if a new one's name is taken."""
    change = body.source if body.agent is None else body.agent
    if change is None or None not in (body.agent, body.source):
        raise UsageError("Give either `agent` or `source`.")
    return editing.save_agent(call.library(), name, body.hash, change)


@Route("DELETE", "/api/agents/{name}")
def remove_agent(call: Call, name: str, hash: str) -> None:
    """Delete an agent's file. Its versions stay. 409 on a stale hash."""
    editing.delete_agent(call.library(), name, hash)


@Route("GET", "/api/agent-uses", client_only=True)
def list_agent_uses(call: Call) -> AgentUses:
    """Which workflows, or their drafts, name each agent without defining it."""
    return AgentUses(uses=agent_uses(call.library()))


@Route("POST", "/api/agent/validate", max_body=MAX_EDIT_BYTES, cost=0.2, client_only=True)
def validate_agent(call: Call, body: AgentText) -> AgentProblems:
    """An agent's problems. Nothing is stored."""
    source = body.text()
    _, problems = parse_agent(as_read(source))
    return AgentProblems(problems=list(problems), source=source)


@Route("POST", "/api/agent/try", max_body=MAX_EDIT_BYTES, client_only=True)
async def try_agent(call: Call, body: NewAgentTrial) -> AgentTrial:
    """Run an agent, saved or not, on one message. The answer comes when it ends or waits; hanging up stops it."""
    agent, problems = await asyncio.to_thread(lambda: parse_agent(as_read(body.text())))
    if agent is None:
        raise editing.refusal(problems)
    user = call.user
    view = await start_trial(call.service, user.owner, call.workspace, agent, body.output, body.task, user.name)
    return await finish_trial(call.service, view, agent, lambda: call.request.transport is not None)


@Route("GET", "/api/agent-templates")
async def list_agent_templates(call: Call) -> AgentTemplates:
    """The templates that an agent can have."""
    templates = []
    for name in get_args(Template):
        fields = [key for key in fields_of(AgentSpec) if name == "router" or key not in FOR_ROUTERS]
        output = AgentSpec(template=name).own_output()
        templates.append(AgentTemplate(name=name, description=_PURPOSES[name], fields=fields, output=output))
    return AgentTemplates(templates=templates)

"""Reusable agents, and the templates that they are made from."""

import asyncio
from typing import get_args

from pydantic import Field

from handrail.base.values import Value
from handrail.workflow.agent_library import ListedAgent
from handrail.workflow.agent_rules import FOR_ROUTERS
from handrail.workflow.agents import AgentSpec, Template
from handrail.workflow.fields import FieldSpec
from handrail.workflow.keys import fields_of
from handrail_server.http.routing import Call, Routes

routes = Routes()

_PURPOSES: dict[Template, str] = {
    "business": "Works with tools until it reports the stage.",
    "router": "Chooses a label, or fills in a schema, in one call.",
    "extractor": "Gives the stage's output fields in one call.",
    "judge": "Scores the work in one call.",
    "summarizer": "Writes a summary in one call.",
}


class Agents(Value):
    agents: list[ListedAgent]


class AgentTemplate(Value):
    name: Template
    description: str
    fields: list[str] = Field(description="The keys that an agent of this template may have")
    output: dict[str, FieldSpec] = Field(description="What it gives, besides its stage's `output`")


class AgentTemplates(Value):
    templates: list[AgentTemplate]


@routes("GET", "/api/agents")
async def list_agents(call: Call) -> Agents:
    """Your agents and their versions, broken ones included."""
    return Agents(agents=await asyncio.to_thread(call.library().agents.entries))


@routes("GET", "/api/agent-templates")
async def list_agent_templates(call: Call) -> AgentTemplates:
    """The templates that an agent can have."""
    return AgentTemplates(templates=[_template(name) for name in get_args(Template)])


def _template(name: Template) -> AgentTemplate:
    fields = [key for key in fields_of(AgentSpec) if name == "router" or key not in FOR_ROUTERS]
    output = AgentSpec(template=name).own_output()
    return AgentTemplate(name=name, description=_PURPOSES[name], fields=fields, output=output)

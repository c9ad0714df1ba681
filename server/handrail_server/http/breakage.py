"""What a dialog asks before it changes the library: which other workflows would gain problems. Nothing is stored."""

from pydantic import Field

from handrail.authoring.dependents import BrokenWorkflow, breakage
from handrail.authoring.editor.drafts import open_workflow
from handrail.authoring.editor.form_data import as_read
from handrail.authoring.editor.text_files import check_text
from handrail.base.values import Value
from handrail.workflow.agent_rules import parse_agent
from handrail.workflow.parser import load_workflow
from handrail_server.http.agents import AgentText
from handrail_server.http.documents import MAX_EDIT_BYTES
from handrail_server.http.routing import Body, Call, Route


class WorkflowChange(Body):
    name: str
    source: str | None = Field(description="The WORKFLOW.md that would be published; null for deleting the workflow")


class NamedAgentChange(Body):
    name: str
    text: AgentText | None = Field(description="What would be saved; null for deleting the agent")


class Breakage(Value):
    workflows: list[BrokenWorkflow] = Field(description="Empty too for a change that has errors, and can't be made")


@Route("POST", "/api/workflow/breakage", max_body=MAX_EDIT_BYTES, client_only=True)
def workflow_breakage(call: Call, body: WorkflowChange) -> Breakage:
    """The other workflows that would gain problems if this one were published or deleted."""
    editable = open_workflow(library := call.library(), body.name, new=True)
    if body.source is None:
        return Breakage(workflows=breakage(library, workflows={body.name: None}))
    loaded = load_workflow(editable.working, library.agents.peek, text=as_read(check_text(body.source)))
    return Breakage(workflows=breakage(library, workflows={body.name: loaded}) if loaded.workflow else [])


@Route("POST", "/api/agent/breakage", max_body=MAX_EDIT_BYTES, client_only=True)
def agent_breakage(call: Call, body: NamedAgentChange) -> Breakage:
    """The workflows that would gain problems if this agent were saved or deleted."""
    agent = parse_agent(as_read(body.text.text()))[0] if body.text else None
    if body.text and agent is None:
        return Breakage(workflows=[])
    return Breakage(workflows=breakage(call.library(), agents={body.name: agent}))

"""An `agent` stage: a named agent works on a thread of its own, and leaves through the gate like the chat's."""

from typing import Any

from pydantic import ConfigDict

from handrail.base.events import MAIN
from handrail.base.text import clip_tokens, unmasked
from handrail.chat.agent import Agent
from handrail.chat.calls import abandon
from handrail.chat.events import MessageAdded
from handrail.chat.loop import Loop
from handrail.chat.thread import Thread
from handrail.gate.gate import ReportArguments, ReportTool, pass_through
from handrail.kinds.working import Working
from handrail.llm.messages import AssistantMessage, ToolSpec, UserMessage
from handrail.llm.model import Model
from handrail.run import inputs as i
from handrail.run.reports import output_fields
from handrail.run.state import Visit
from handrail.stages.context import RunContext
from handrail.stages.project_instructions import ProjectInstructions
from handrail.tools.builtin import builtin_tools
from handrail.tools.tool import Arguments, CallContext, DeferredOutput, Tool, ToolError
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldError, FieldSpec, check_values, values_schema
from handrail.workflow.kinds import AgentStage
from handrail.workflow.terms import allows

_ROUTE = "next_stage_id"


async def do(context: RunContext, stage: AgentStage) -> None:
    run, visit = context.run, context.visit
    role, model = run.agent(visit), context.model_at(run, visit)
    one_call = Routing if role.template == "router" else Answering
    way_out: Tool[Any] = ReportTool(context) if role.template == "business" else one_call(context)
    tools = await _tools(context, role) if role.template == "business" else []
    project = [ProjectInstructions(context, model, run)] if role.template == "business" else []
    await _set_to_work(context, stage, model, way_out)
    render = context.chat.prompts.render
    agent = Agent(
        thread=visit.thread,
        model=model,
        summary_model=context.summary_model(model),
        instructions=render("agent-system", agent=role, tool=way_out.name, workspace=context.workspace),
        tools=[*tools, way_out],
        access=context.access(run, visit),
        plugins=[Working(context, way_out.name), *project],
        person=context.person,
        temperature=role.temperature,
    )
    await Loop(context.chat, agent).run()


async def _tools(context: RunContext, role: AgentSpec) -> list[Tool[Any]]:
    own = builtin_tools(context.settings, context.shell, confined=context.confined)
    remote = await context.mcp.tools(confined=context.confined)
    return [tool for tool in (*own, *remote) if tool.name == "ask_user" or allows(role.tools, tool.name)]


async def _set_to_work(context: RunContext, stage: AgentStage, model: Model, way_out: Tool[Any]) -> None:
    """Gives the agent its task, once for each try, after closing the calls that were left open on its thread."""
    run, visit = context.run, context.visit
    thread, mark = context.chat.threads[visit.thread], f"task:{run.id}:{run.resumes}:{visit.id}:{visit.tries}"
    if thread.request and thread.request.mark == mark:
        return
    role = run.agent(visit)
    wanted = "full" if not stage.isolate_messages else role.history if role.template == "router" else "none"
    chat = clip_tokens("\n\n".join(_chat(context.chat.threads[MAIN], wanted)), model.context_tokens // 6)
    text = context.chat.prompts.render("agent-task", stage=stage, chat=chat, again=bool(thread.messages))
    task = MessageAdded(thread=visit.thread, message=UserMessage(text=text, mark=mark))
    await context.commit_with(lambda: [*abandon(thread, {way_out.name}, visit.thread), task])


def _chat(main: Thread, wanted: str) -> list[str]:
    """What the user and the agents said. The user's last words are the request, which the brief holds."""
    if wanted in ("none", "last_user"):
        latest = main.request
        return [f"User: {latest.text}"] if wanted != "none" and latest and not latest.text.startswith("/") else []
    said = [f"Earlier, in short: {main.summary}"] if main.summary else []
    for message in main.messages:
        if isinstance(message, AssistantMessage) and message.text.strip():
            said.append(f"Agent: {message.text}")
        elif isinstance(message, UserMessage) and (message.origin == "user" or message.mark == "answer"):
            said.append(f"User: {message.text}" if message.origin == "user" else message.text)
    return said if wanted == "full" else said[-int(wanted.removeprefix("last_n:")) :]


class _Fields(Arguments):
    """The stage's fields check them."""

    model_config = ConfigDict(extra="allow")


class Answering(Tool[_Fields]):
    """For an agent that makes one call: its arguments are the stage's output, and calling it is the report."""

    name = "give_answer"
    description = "Give your answer."
    arguments = _Fields
    repeatable = True

    def __init__(self, context: RunContext) -> None:
        self._context = context

    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=values_schema(self._fields()))

    async def run(self, arguments: _Fields, context: CallContext) -> DeferredOutput:
        output = self._checked(arguments.model_dump(), self._fields())
        route = output.pop(_ROUTE, None)
        report = ReportArguments.model_construct(summary=self._summary(output), next_stage_id=route, output=output)
        return await ReportTool(self._context).run(report, context)

    def _fields(self) -> dict[str, FieldSpec]:
        visit = self._context.visit
        fields = output_fields(self._context.run, visit)
        return fields | ({_ROUTE: FieldSpec(enum=visit.stage.exits)} if self._chooses_route() else {})

    def _chooses_route(self) -> bool:
        return len(self._context.visit.stage.exits) > 1

    def _checked(self, given: dict[str, Any], fields: dict[str, FieldSpec]) -> dict[str, Any]:
        try:
            return check_values(fields, given)
        except FieldError as error:
            raise ToolError("bad_output", f"{error} Correct that and call it again.") from error

    def _summary(self, output: dict[str, Any]) -> str:
        match self._context.run.agent(self._context.visit).template:
            case "summarizer":
                return str(output["summary"])
            case "judge":
                verdict = f"{'Passed' if output['passed'] else 'Not passed'}, with a score of {output['score']:g}."
                return " ".join([verdict, *output["reasons"]])
        return f"Extracted {', '.join(output) or 'nothing'}."


class Routing(Answering):
    name = "__set_router_state__"
    description = "Give your decision."

    async def run(self, arguments: _Fields, context: CallContext) -> DeferredOutput:
        run, visit = self._context.run, self._context.visit
        role, fields = run.agent(visit), self._fields()
        output = self._checked(arguments.model_dump(), fields | ({"label": FieldSpec()} if role.labels else {}))
        route, own = output.pop(_ROUTE, None), output.get("label")
        if role.labels and own not in role.labels and not self._was_corrected(visit):
            raise ToolError("bad_label", f"{own!r} is not a label. Choose one of: {', '.join(role.labels)}.")
        output = unmasked(output, self._context.chat.journal.secrets)
        return await pass_through(self._context, context, i.Routing(visit.id, context.key, output, route))

    def _fields(self) -> dict[str, FieldSpec]:
        labels = self._context.run.agent(self._context.visit).labels
        return super()._fields() | ({"label": FieldSpec(enum=tuple(labels))} if labels else {})

    def _chooses_route(self) -> bool:
        role, exits = self._context.run.agent(self._context.visit), self._context.visit.stage.exits
        return super()._chooses_route() and not role.routes_by_label(exits)

    def _was_corrected(self, visit: Visit) -> bool:
        thread = self._context.chat.threads[visit.thread]
        return any(it.error == "bad_label" and call.reply_seq > thread.request_seq for call, it in thread.record)

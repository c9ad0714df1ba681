"""An `agent` stage: a named agent works on a thread of its own, and leaves through the gate like the chat's."""

from typing import Any

from handrail.base.events import MAIN
from handrail.base.text import clip_tokens
from handrail.chat.agent import Agent
from handrail.chat.calls import abandon
from handrail.chat.events import MessageAdded
from handrail.chat.loop import Loop
from handrail.chat.thread import Thread
from handrail.gate.report_tool import ReportTool
from handrail.kinds.answering import Answering, Routing
from handrail.kinds.working import Working
from handrail.llm.messages import AssistantMessage, UserMessage
from handrail.llm.model import Model
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext
from handrail.stages.project_instructions import ProjectInstructions
from handrail.tools.builtin import builtin_tools
from handrail.tools.tool import Tool
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds import AgentStage
from handrail.workflow.terms import allows


async def do(context: RunContext, stage: AgentStage) -> None:
    run, visit = context.run, context.visit
    role, model = run.agent(visit), context.model_at(run, visit)
    one_call = Routing if role.template == "router" else Answering
    way_out: Tool[Any] = ReportTool(context) if role.template == "business" else one_call(context)
    tools = await _tools(context, role) if role.template == "business" else []
    project = [ProjectInstructions(context, model, run)] if role.template == "business" else []
    await _set_to_work(context, run, visit, stage, model, way_out)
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


async def _set_to_work(
    context: RunContext, run: Run, visit: Visit, stage: AgentStage, model: Model, way_out: Tool[Any]
) -> None:
    """Gives the agent its task, once for each try, after closing the calls that were left open on its thread."""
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

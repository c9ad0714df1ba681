"""What a host's model has yet to be told, and what it may do meanwhile. All of it is read from the state."""

from pathlib import Path
from typing import TYPE_CHECKING

from handrail.llm.messages import ToolResult, UserMessage
from handrail.run.halts import holds_chat, no_tools_text
from handrail.runtime.state import State
from handrail.stages.brief import mark_of
from handrail.stages.context import run_folder

if TYPE_CHECKING:
    from handrail.runtime.hosted.limits import Limits

_ELSEWHERE = "Handrail is doing the workflow's current stages itself. Call read_workflow to wait for them."


def untold(state: State) -> list[UserMessage | ToolResult]:
    """Handrail's messages, and the results of its tools. The user's own words reach the model through the host."""
    return [
        message
        for message in state.main.messages[state.told :]
        if isinstance(message, ToolResult) or (isinstance(message, UserMessage) and message.origin == "handrail")
    ]


def waiting_text(state: State) -> str | None:
    request = next(iter(state.requests.open.values()), None)
    if request is None:
        return None
    command = f"handrail answer {state.id} --request {request.id}"
    return (
        f"The workflow waits for a person: {request.prompt} You can't answer this, and can do nothing until they have. "
        f"Tell the user to answer in Handrail's web chat or with `{command}`, and end your turn. "
        "Afterwards, call read_workflow to learn the outcome."
    )


def stopped_text(state: State) -> str | None:
    """Handrail's own turn would end with the run. A host's can't be ended, so its calls are refused until it does.

    They stay refused for as long as the run holds the chat.
    """
    run = state.runs.current
    if run and run.end and run.in_turn and run.status != "done" and run.end.by != "agent":
        return f"The workflow {run.workflow.name} {run.status}. {run.end.detail} Tell the user, and end your turn."
    return no_tools_text(run) if run and holds_chat(run) else None


def limits_of(state: State) -> "Limits":
    current, run = state.runs.current, state.runs.live
    visit = run.chat if run else None
    at_gate = "A call of yours has not finished. Call read_workflow to wait for it." if state.main.open_calls else None
    unbriefed = current is not None and not at_gate and mark_of(current) not in state.main.marks
    return {
        "news": not state.requests.open and (bool(untold(state)) or unbriefed or bool(visit and not visit.surveyed)),
        "blocked": waiting_text(state) or at_gate or stopped_text(state) or (_ELSEWHERE if run and not visit else None),
        "stage": (visit or run.visit).stage.id if run else None,
        "tools": list(visit.gated.tools) if visit and visit.gated.tools is not None else None,
        "read_only": bool(visit and visit.gated.read_only),
        "run_dir": str(run_folder(Path(), run.first_id)) if run else None,
        "readable": sorted({str(run_folder(Path(), it.first_id)) for it in state.runs.all.values()}),
    }

"""What a host has yet to be told, and what its own tools may do now."""

from pathlib import Path
from typing import NotRequired, TypedDict

from handrail.llm.messages import ToolResult, UserMessage
from handrail.run.halts import why_no_calls
from handrail.runtime.state import State
from handrail.stages.brief import mark_of
from handrail.stages.context import run_folder

_ELSEWHERE = "Handrail is doing the workflow's current stages itself. Call read_workflow to wait for them."


class Limits(TypedDict):
    """What a host's own tools may do now. Hooks read it from the conversation's digest."""

    news: bool
    """The model has yet to be told something. The caller must hold the conversation before it trusts the rest."""
    blocked: str | None
    """Why no call may run now."""
    stage: str | None
    """The current stage, or None if no run is live."""
    tools: list[str] | None
    read_only: bool
    run_dir: str | None
    """The live run's folder, relative to the data folder."""
    readable: NotRequired[list[str]]
    """The folders of all the conversation's runs, relative to the data folder. A digest from 0.1.0 lacks it."""


def untold(state: State) -> list[UserMessage | ToolResult]:
    """The messages and tool results that the host has yet to be given. It has the user's own words already."""
    return [
        message
        for message in state.main.messages[state.told :]
        if isinstance(message, ToolResult) or (isinstance(message, UserMessage) and message.origin == "handrail")
    ]


def waiting_text(state: State) -> str | None:
    """What to tell the host's model while a request to a person is open."""
    request = next(iter(state.requests.open.values()), None)
    if request is None:
        return None
    command = f"handrail answer {state.id} --request {request.id}"
    return (
        f"The workflow waits for a person: {request.prompt} You can't answer this, and can do nothing until they have. "
        f"Tell the user to answer in Handrail's web chat or with `{command}`, and end your turn. "
        "Afterwards, call read_workflow to learn the outcome."
    )


def limits_of(state: State) -> Limits:
    current, run = state.runs.current, state.runs.live
    visit = run.chat if run else None
    at_gate = "A call of yours has not finished. Call read_workflow to wait for it." if state.main.open_calls else None
    unbriefed = current is not None and not at_gate and mark_of(current) not in state.main.marks
    return {
        "news": not state.requests.open and (bool(untold(state)) or unbriefed or bool(visit and not visit.surveyed)),
        "blocked": waiting_text(state)
        or at_gate
        or why_no_calls(current)
        or (_ELSEWHERE if run and not visit else None),
        "stage": (visit or run.visit).stage.id if run else None,
        "tools": list(visit.gated.tools) if visit and visit.gated.tools is not None else None,
        "read_only": bool(visit and visit.gated.read_only),
        "run_dir": str(run_folder(Path(), run.first_id)) if run else None,
        "readable": sorted({str(run_folder(Path(), it.first_id)) for it in state.runs.all.values()}),
    }

"""What each of Claude Code's events does. Each returns the JSON to print, or None."""

from __future__ import annotations

from handrail_server.hooks.permissions import BOOKKEEPING, own_tool, vet

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any, TypeAlias, TypeVar

    from handrail import Workflows
    from handrail.runtime.hosted import Limits
    from handrail_server.hooks.session import Session

    T = TypeVar("T")
    Json: TypeAlias = dict[str, Any]

_MOVED_ON = "Not run: the workflow has moved on. Stop here, and report back to the agent that started you."


def before_call(session: Session, event: Json) -> Json | None:
    """It never says `allow`, which would skip Claude Code's own permission prompts."""
    name, arguments = event["tool_name"], event.get("tool_input") or {}
    if name in BOOKKEEPING:
        return None
    if tool := own_tool(name):
        from handrail_server.hooks import notes

        notes.leave(session.home, tool, arguments, session.id, session.workspace, session.request())
        return None
    known, limits = session.look_up()
    if not known:
        return None
    news = None
    if limits is None and event.get("agent_id"):
        from handrail_server.hooks.engine import catch_up

        # The news is for the main agent: without it, that would take the next stage for the one that it reported.
        limits = catch_up(session)
        news = _MOVED_ON if limits["news"] else None
    elif limits is None:
        # No stage refuses `ask_user`, so what comes back is what stands in the way of every call.
        news, limits = _take_over(session, lambda workflows: workflows.vet("ask_user"))
    reason = news or vet(session, limits, name, arguments)
    return _specific(event, permissionDecision="deny", permissionDecisionReason=reason) if reason else None


def after_call(session: Session, event: Json) -> Json | None:
    known, limits = session.look_up()
    name = event["tool_name"]
    if not known or name in BOOKKEEPING or own_tool(name) or (limits and limits["stage"] is None):
        return None
    from handrail_server.hooks.record import observed

    seen = observed(event)
    if limits:
        session.post(seen)
    else:
        _take_over(session, lambda it: it.record(name, seen["arguments"], seen["result"], is_error=seen["failed"]))
    return None


def stop(session: Session, event: Json) -> Json | None:
    """The run's own limit on reminders ends a series of these, so `stop_hook_active` alone is no reason to give way."""
    if not session.look_up()[0] or _waits(event):
        return None
    said = (event.get("last_assistant_message") or "") if session.was_live else ""
    reminder, _ = _take_over(session, lambda workflows: workflows.before_stop(said))
    return {"decision": "block", "reason": reminder} if reminder else None


def start(session: Session, event: Json) -> Json | None:
    if event.get("source") not in ("compact", "resume"):
        return None
    known, limits = session.look_up()
    if not known or (limits and limits["stage"] is None):
        return None
    brief, limits = _take_over(session, lambda workflows: workflows.before_model())
    text = brief or limits["blocked"]
    return _specific(event, additionalContext=text) if text else None


def prompt(session: Session, event: Json) -> Json | None:
    from handrail_server.hooks.record import without_keys

    # What a background task reports arrives as a prompt too, and must not pass for the user's words.
    if event["prompt"].lstrip().startswith("<task-notification>"):
        return None
    text = without_keys(event["prompt"])
    known = session.look_up()[0]
    session.keep_request(text)
    if known:
        # A model can schedule a prompt for itself, so none is carried out as a command.
        heard = f"`{text}`" if text.split()[:1] == ["/workflow"] else text
        _take_over(session, lambda workflows: workflows.user_message(heard))
    return None


def end(session: Session, event: Json) -> Json | None:
    session.forget_request()
    return None


HANDLERS: dict[str, Callable[[Session, Json], Json | None]] = {
    "PreToolUse": before_call,
    "PostToolUse": after_call,
    "PostToolUseFailure": after_call,
    "Stop": stop,
    "SessionStart": start,
    "UserPromptSubmit": prompt,
    "SessionEnd": end,
}


def _waits(event: Json) -> bool:
    """The model ends its turn to wait for background work. A command may never end, so that gets a reminder first."""
    running = {task.get("type") for task in event.get("background_tasks") or [] if task.get("status") == "running"}
    return "subagent" in running or bool(running and event.get("stop_hook_active"))


def _specific(event: Json, **fields: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **fields}}


def _take_over(session: Session, step: Callable[[Workflows], Awaitable[T]]) -> tuple[T, Limits]:
    from handrail_server.hooks.engine import take_over

    return take_over(session, step)

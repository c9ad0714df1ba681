"""One of Claude Code's hook events, from stdin to its answer. Each handler returns the JSON to print, or None.

Claude Code blocks on exit status 2 alone: a crash would let a call pass.
"""

from __future__ import annotations

import json
import os
import re
import sys

from handrail_server.hooks.permissions import BOOKKEEPING, may_write, own_tool, vet, vet_key
from handrail_server.hooks.session import Session

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any, TypeAlias, TypeVar

    from handrail import Workflows
    from handrail.runtime.hosted import Limits

    T = TypeVar("T")
    Json: TypeAlias = dict[str, Any]

_MOVED_ON = "Not run: the workflow has moved on. Stop here, and report back to the agent that started you."


def serve() -> int:
    status, out, err = respond(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))
    sys.stdout.buffer.write(out.encode())
    sys.stderr.buffer.write(err.encode(errors="replace"))
    return status


def respond(text: str) -> tuple[int, str, str]:
    """The exit status, stdout and stderr."""
    try:
        event = json.loads(text)
        handler = HANDLERS.get(event["hook_event_name"])
        answer = handler and handler(Session(event["session_id"], event.get("cwd") or os.getcwd()), event)
    except Exception as error:
        return _failed(text, error)
    return 0, json.dumps(answer) + "\n" if answer else "", ""


def _failed(text: str, error: Exception) -> tuple[int, str, str]:
    session_id, name = _field(text, "session_id"), _field(text, "hook_event_name")
    if session_id is None:
        return 1, "", "`handrail hook` reads one of Claude Code's hook events from stdin, and this is not one.\n"
    session = Session(session_id, "")
    if not session.was_live:
        return 0, "", ""
    message = (
        f"Handrail can't check the run in conversation {session.id} ({type(error).__name__}: {str(error)[:500]}). "
        "The user can find the cause with `handrail doctor`, or leave the run behind with /clear."
    )
    # Blocking a prompt erases what the user typed, and blocking every stop would never end.
    if name == "UserPromptSubmit" or (name == "Stop" and re.search(r'"stop_hook_active"\s*:\s*true', text)):
        return 0, json.dumps({"systemMessage": message}) + "\n", ""
    return 2, "", message + "\n"


def _field(text: str, name: str) -> str | None:
    """The event is searched, not parsed, since parsing it may be what failed. Its own fields precede a tool's."""
    found = re.search(rf'"{name}"\s*:\s*"([^"\\]*)"', text)
    return found[1] if found else None


def before_call(session: Session, event: Json) -> Json | None:
    """It never says `allow`, which would skip Claude Code's own permission prompts."""
    name, arguments = event["tool_name"], event.get("tool_input") or {}
    if name in BOOKKEEPING:
        return None
    if tool := own_tool(name):
        from handrail_server.hooks import notes

        notes.leave(session.home, tool, arguments, session.id, session.workspace, session.request())
        return None
    if refused := vet_key(session, name, arguments):
        return _specific(event, permissionDecision="deny", permissionDecisionReason=refused)
    known, limits = session.look_up()
    if not known:
        return None
    news = None
    if limits is None and event.get("agent_id"):
        # The news is for the main agent: without it, that would take the next stage for the one that it reported.
        _, limits = _take_over(session, lambda workflows: workflows._connection.catch_up())
        news = _MOVED_ON if limits["news"] else None
    elif limits is None:
        # No stage refuses `ask_user`, so what comes back is what stands in the way of every call.
        news, limits = _take_over(session, lambda workflows: workflows.vet("ask_user"))
    reason = news or vet(session, limits, name, arguments)
    if not reason and limits["stage"] is not None and may_write(name):
        from handrail_server.hooks import changes

        changes.begin(session, limits, event)
    return _specific(event, permissionDecision="deny", permissionDecisionReason=reason) if reason else None


def after_call(session: Session, event: Json) -> Json | None:
    known, limits = session.look_up()
    name = event["tool_name"]
    if not known or name in BOOKKEEPING or own_tool(name):
        return None
    if not limits or limits["stage"] is not None:
        limits = _observe(session, limits, event)
    # A call that was begun in a run is ended even if the run has been stopped since.
    if may_write(name):
        from handrail_server.hooks import changes

        changes.end(session, limits, event)
    return None


def _observe(session: Session, limits: Limits | None, event: Json) -> Limits:
    from handrail_server.hooks.record import observed

    seen = observed(event)
    if limits:
        session.post(seen)
        return limits
    call = seen["name"], seen["arguments"], seen["result"]
    return _take_over(session, lambda workflows: workflows.record(*call, is_error=seen["failed"]))[1]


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
    session.keep_request(None)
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

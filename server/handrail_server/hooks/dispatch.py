"""One hook event from stdin to its answer. Claude Code blocks on exit status 2 alone: a crash would let a call pass."""

from __future__ import annotations

import json
import os
import re
import sys

from handrail_server.hooks.events import HANDLERS
from handrail_server.hooks.session import Session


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

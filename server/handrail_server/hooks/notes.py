"""How the MCP server learns whose call it got. It can't know the session, and must not take the model's word for it."""

import hashlib
import json
import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

LIFETIME = 600
"""Seconds. The host may ask the user for permission between the hook and the call."""


class Note(NamedTuple):
    conversation_id: str
    workspace: str
    request: str | None
    """The user's latest prompt, if known."""


def leave(
    home: str, tool: str, arguments: dict[str, Any], conversation_id: str, workspace: str, request: str | None
) -> None:
    """`tool` is Handrail's own name for it, without the host's prefix."""
    folder = os.path.join(home, "notes")
    os.makedirs(home, mode=0o700, exist_ok=True)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    _fresh(folder)
    draft = os.path.join(folder, f"draft-{os.getpid()}")
    with open(draft, "w", encoding="utf-8") as file:
        json.dump([conversation_id, workspace, request], file)
    os.replace(draft, os.path.join(folder, f"{_key(tool, arguments)}-{conversation_id}"))


def take(home: str, tool: str, arguments: dict[str, Any]) -> Note | None:
    """The newest note for this very call, since an older one may be of a call that was declined. It is given once."""
    folder, key = os.path.join(home, "notes"), _key(tool, arguments)
    for name in _fresh(folder):
        if name.startswith(key):
            path = os.path.join(folder, name)
            with suppress(OSError, ValueError, TypeError):
                with open(path, encoding="utf-8") as file:
                    note = Note(*json.load(file))
                os.unlink(path)
                return note
    return None


def _key(tool: str, arguments: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([tool, arguments], sort_keys=True).encode()).hexdigest()[:32]


def _fresh(folder: str) -> list[str]:
    """The names of the notes, newest first. Those that have expired are removed."""
    found = []
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            with suppress(OSError):
                written = entry.stat().st_mtime
                if time.time() - written > LIFETIME:
                    os.unlink(entry.path)
                else:
                    found.append((written, entry.name))
    return [name for _, name in sorted(found, reverse=True)]

"""Checkpoints around a call of Claude Code's that may write, so that its changes can be shown and undone."""

from __future__ import annotations

import os
from pathlib import Path

from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.host_calls import HostCalls
from handrail_server.hooks.permissions import ALIASES, path_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from handrail.runtime.hosted import Limits
    from handrail_server.hooks.session import Session


def begin(session: Session, limits: Limits, event: dict[str, Any]) -> None:
    checkpoints, only = _checkpoints(session, limits), None
    path = path_of(session, event.get("tool_input") or {})
    if path and ALIASES.get(event["tool_name"]) in ("write_file", "edit_file"):
        only = [name] if (name := checkpoints.name(path)) else []
    if only != [] and limits["run_dir"]:
        HostCalls(checkpoints).begin(_key(event), os.path.basename(limits["run_dir"]), only)


def end(session: Session, limits: Limits, event: dict[str, Any]) -> None:
    HostCalls(_checkpoints(session, limits)).end(_key(event))


def _checkpoints(session: Session, limits: Limits) -> Checkpoints:
    return Checkpoints(Path(session.home), Path(limits.get("workspace", session.workspace)), holder=session.id)


def _key(event: dict[str, Any]) -> str:
    return f"{event['tool_name']} {event.get('tool_use_id')}"

"""Whether Claude Code may run one of its own tools."""

from __future__ import annotations

import os
import re

from handrail.hosts.limits import LOOKING, refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from handrail.runtime.hosted import Limits
    from handrail_server.hooks.session import Session

ALIASES = {
    "Read": "read_file",
    "NotebookRead": "read_file",
    "Glob": "list_files",
    "LS": "list_files",
    "Grep": "search_files",
    "LSP": "search_files",
    "Write": "write_file",
    "Edit": "edit_file",
    "MultiEdit": "edit_file",
    "NotebookEdit": "edit_file",
    "Bash": "run_command",
    "PowerShell": "run_command",
    "Monitor": "run_command",
    "WebFetch": "fetch_url",
    "WebSearch": "fetch_url",
    "AskUserQuestion": "ask_user",
}
BOOKKEEPING = frozenset(
    {"TodoWrite", "TodoRead", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "EnterPlanMode", "ExitPlanMode"}
    | {"ToolSearch", "WaitForMcpServers"}
)
"""Never refused and never recorded. Without `ToolSearch` the model could not load the workflow tools."""
_HARMLESS = frozenset(
    {"Agent", "Task", "Skill", "TaskOutput", "TaskStop", "BashOutput", "KillShell"}
    | {"ListMcpResourcesTool", "ReadMcpResourceTool", "ReadMcpResourceDirTool", "ListAgents", "ReportFindings"}
)
"""They change nothing themselves. A subagent's calls come through the hook one by one."""

_WORKFLOW_FILES = ("pins", "workflows")
"""A workflow's own references and scripts are there to be read."""

_SIGNING_KEY = "receipt-signing-key.der"
"""As in `base/folders.py`, which would be slow to import."""

_OWN_PREFIX = "mcp__handrail__"
_STEERING = (
    r"(?<![\w.-])handrail(?:_server[\w.]*)?[\"']?\s+[\"']?"
    r"(?:answer|pass|stop|resume|run|chat|serve|mcp|hook|connect|user|worker|migrate|backup|restore|prune)(?![\w./-])"
)
_PATH_END = r"(?![\w.-])[^\s\"'`;|&<>()]*"
_DATA = "That is in Handrail's data folder, which is closed to you during a run. The run's own folder is {}."


def own_tool(name: str) -> str | None:
    """Handrail's name for it, if it is one of the MCP server's tools."""
    return name.removeprefix(_OWN_PREFIX) if name.startswith(_OWN_PREFIX) else None


def may_write(name: str) -> bool:
    return name not in _HARMLESS and ALIASES.get(name) not in LOOKING


def path_of(session: Session, arguments: dict[str, Any]) -> str | None:
    """The real path of the file or folder that a call names."""
    given = arguments.get("file_path") or arguments.get("notebook_path") or arguments.get("path")
    return os.path.realpath(os.path.join(session.cwd, os.path.expanduser(given))) if isinstance(given, str) else None


def vet_key(session: Session, name: str, arguments: dict[str, Any]) -> str | None:
    """The key that signs receipts is closed outside a run too. Only a command's obvious spellings can be seen."""
    key, path = os.path.join(session.home, _SIGNING_KEY), path_of(session, arguments) if name in ALIASES else None
    if path == key or (ALIASES.get(name) == "run_command" and _SIGNING_KEY in str(arguments.get("command"))):
        return "That is the private key that signs Handrail's receipts, which no agent may read or change."
    return None


def vet(session: Session, limits: Limits, name: str, arguments: dict[str, Any]) -> str | None:
    """Why the call may not run, or None."""
    if limits["blocked"] or limits["run_dir"] is None:
        return limits["blocked"]
    alias, run_dir = ALIASES.get(name), os.path.join(session.home, limits["run_dir"])
    harmless, readable = name in _HARMLESS, [*_WORKFLOW_FILES, *limits.get("readable", ())]
    if alias and _names_hidden_tests(session, limits.get("hidden", []), arguments):
        return "That is among the workflow's hidden tests. Do without them."
    if alias and (path := path_of(session, arguments)):
        if _is_closed(session, path, run_dir, readable if alias in LOOKING else []):
            return _DATA.format(run_dir)
        harmless = alias in ("write_file", "edit_file") and _within(path, os.path.realpath(run_dir))
    if alias != "run_command":
        return refusal(limits, name, alias, harmless=harmless)
    if refused := refusal(limits, name, alias, harmless=True):
        return refused
    if limits["read_only"]:
        return (
            f"Stage {limits['stage']} is read-only, and {name} could change the workspace. "
            f"Use {_OWN_PREFIX}run_command, which runs the command in a sandbox."
        )
    return _vet_command(session, str(arguments.get("command", "")), run_dir, readable)


def _names_hidden_tests(session: Session, folders: list[str], arguments: dict[str, Any]) -> bool:
    """Whether the call's path, or a word of its command, lies in one. A search from further up is not caught."""
    words = re.split(r"[\s\"'`;|&<>()=\0]+", str(arguments.get("command", ""))) if folders else []
    paths = [path_of(session, it) for it in (arguments, *({"path": word} for word in words if word))]
    return any(_within(path, folder) for path in paths if path for folder in folders)


def _vet_command(session: Session, command: str, run_dir: str, readable: list[str]) -> str | None:
    """Only the obvious spellings: no reading of a shell command can be complete."""
    if "handrail" in command and re.search(_STEERING, command):
        return "Only a person may answer, pass or stop a run. Use the workflow tools, or tell the user what you need."
    user = os.path.expanduser("~")
    spellings = {"$HANDRAIL_HOME": session.home, "${HANDRAIL_HOME}": session.home, "~/": f"{user}/"}
    command = command.replace('"', "").replace("\\ ", " ")
    for spelling, meaning in (spellings | {"$HOME/": f"{user}/", "${HOME}/": f"{user}/"}).items():
        command = command.replace(spelling, meaning)
    named = re.findall(re.escape(session.home) + _PATH_END, command) if session.home in command else []
    if any(_is_closed(session, os.path.realpath(path), run_dir, readable) for path in named):
        return _DATA.format(run_dir)
    return None


def _is_closed(session: Session, path: str, run_dir: str, readable: list[str]) -> bool:
    """`readable` names more folders of the data folder that are open to this call."""
    opened = [os.path.realpath(run_dir), *(os.path.join(session.home, name) for name in readable)]
    return _within(path, session.home) and not any(_within(path, it) for it in opened)


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + os.sep)

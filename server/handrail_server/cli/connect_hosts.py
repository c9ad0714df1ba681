"""Which files each host reads, and what Handrail needs in them."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from handrail.llm.providers import MODEL_VARIABLES
from handrail_server.cli.connect_files import Change, Document, section
from handrail_server.hooks.events import HANDLERS
from handrail_server.hooks.session import data_folder

_GATE_SECONDS = 1800
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"])+"""
_PLAIN_HOOK = re.compile(rf"((?:\w+={_WORD} )*)(?:{_WORD} -m )?{_WORD} hook")
_OWN_HOOK = re.compile(r"(?<![\w.-])handrail(_server\.cli)?['\"]? hook(?![\w./-])")
_REVIEWER_VARIABLES = [
    *("HANDRAIL_MODEL", "HANDRAIL_REVIEW_MODEL", "HANDRAIL_DATABASE_URL", "XDG_DATA_HOME"),
    *MODEL_VARIABLES,
]


def changes(host: str, project: Path | None) -> dict[Path, Change]:
    """The change to make in each of the host's files: the project's or, with no project, the user's own."""
    if host == "codex":
        folder = project / ".codex" if project else Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        # Codex hands a server few variables, and gives up on a call after a minute. Unless the server is
        # required, it asks the model before the server is up, and so without the workflow tools.
        more = {"env_vars": _REVIEWER_VARIABLES, "tool_timeout_sec": _GATE_SECONDS, "required": True}
        return {folder / "config.toml": _server("mcp_servers", [], more)}
    if host == "cursor":
        server = _server("mcpServers", ["--workspace", "${workspaceFolder}"], {"type": "stdio"})
        return {(project or Path.home()) / ".cursor" / "mcp.json": server}
    server = _server("mcpServers", [], {"type": "stdio"})
    if project:
        return {project / ".mcp.json": server, project / ".claude" / "settings.local.json": _hooks}
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    settings = Path(moved or Path.home() / ".claude") / "settings.json"
    return {Path(moved or Path.home()) / ".claude.json": server, settings: _hooks}


def _command() -> list[str]:
    """Handrail's command by its full path: the host's PATH may lack it, and a hook that can't start blocks nothing."""
    for script in (Path(sys.argv[0]).absolute(), Path(sys.executable).with_name("handrail")):
        if script.name == "handrail" and script.is_file():
            return [str(script)]
    return [sys.executable, "-m", "handrail_server.cli"]


def _server(table: str, arguments: list[str], defaults: dict[str, Any]) -> Change:
    def change(document: Document) -> None:
        """What the user has added to the entry stays, further arguments included."""
        entry = section(section(document, table), "handrail")
        if "url" in entry:
            raise ValueError("it has a server named handrail already, with a `url`")
        program, *first = _command()
        old = list(section(entry, "args", list)) if "args" in entry else []
        if old and "mcp" not in old:
            raise ValueError("it has a server named handrail already, which does not run `handrail mcp`")
        rest = old[old.index("mcp") + 1 :] if old else arguments
        for key, value in {"command": program, "args": [*first, "mcp", *rest]}.items():
            if entry.get(key) != value:
                entry[key] = value
        for key, default in defaults.items():
            entry.setdefault(key, default)
        if os.environ.get("HANDRAIL_HOME") and section(entry, "env").get("HANDRAIL_HOME") != data_folder():
            entry["env"]["HANDRAIL_HOME"] = data_folder()

    return change


def _hooks(document: Document) -> None:
    for event in HANDLERS:
        groups = section(section(document, "hooks"), event, list)
        hooks = [hook for it in groups if isinstance(it, dict) and "hooks" in it for hook in section(it, "hooks", list)]
        own = [hook for hook in hooks if isinstance(hook, dict) and _OWN_HOOK.search(str(hook.get("command")))]
        for hook in own:
            # One that the user has wrapped in another command is theirs.
            if plain := _PLAIN_HOOK.fullmatch(str(hook["command"])):
                hook["command"] = _hook_command(plain[1])
        if not own:
            groups.append({"hooks": [{"type": "command", "command": _hook_command("")}]})


def _hook_command(assignments: str) -> str:
    """The variables that an earlier command set stay, as they do with the server."""
    variables = dict(re.findall(rf"(\w+)=({_WORD}) ", assignments))
    if os.environ.get("HANDRAIL_HOME"):
        variables["HANDRAIL_HOME"] = shlex.quote(data_folder())
    return "".join(f"{name}={value} " for name, value in variables.items()) + shlex.join([*_command(), "hook"])

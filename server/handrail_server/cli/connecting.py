"""Adding what Handrail needs to each host's settings files, and leaving the rest of them as it is."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, MutableMapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from handrail.base.errors import UsageError
from handrail.base.files import replace_file
from handrail.llm.providers import MODEL_VARIABLES
from handrail_server.hooks.events import HANDLERS
from handrail_server.hooks.session import data_folder

Document = MutableMapping[str, Any]
Change = Callable[[Document], None]

_GATE_SECONDS = 1800
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s'"])+"""
_PLAIN_HOOK = re.compile(rf"((?:\w+={_WORD} )*)(?:{_WORD} -m )?{_WORD} hook")
_OWN_HOOK = re.compile(r"(?<![\w.-])handrail(_server\.cli)?['\"]? hook(?![\w./-])")
_REVIEWER_VARIABLES = [
    *("HANDRAIL_MODEL", "HANDRAIL_REVIEW_MODEL", "HANDRAIL_DATABASE_URL", "XDG_DATA_HOME"),
    *MODEL_VARIABLES,
]
_BOM = "\ufeff"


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
        entry = _section(_section(document, table), "handrail")
        if "url" in entry:
            raise ValueError("it has a server named handrail already, with a `url`")
        program, *first = _command()
        old = list(_section(entry, "args", list)) if "args" in entry else []
        if old and "mcp" not in old:
            raise ValueError("it has a server named handrail already, which does not run `handrail mcp`")
        rest = old[old.index("mcp") + 1 :] if old else arguments
        for key, value in {"command": program, "args": [*first, "mcp", *rest]}.items():
            if entry.get(key) != value:
                entry[key] = value
        for key, default in defaults.items():
            entry.setdefault(key, default)
        if os.environ.get("HANDRAIL_HOME") and _section(entry, "env").get("HANDRAIL_HOME") != data_folder():
            entry["env"]["HANDRAIL_HOME"] = data_folder()

    return change


def _hooks(document: Document) -> None:
    for event in HANDLERS:
        groups = _section(_section(document, "hooks"), event, list)
        hooks = [
            hook for it in groups if isinstance(it, dict) and "hooks" in it for hook in _section(it, "hooks", list)
        ]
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


def _section(parent: Document, key: str, kind: type[Any] = dict) -> Any:
    """The table or list under `key`, added if it is missing."""
    if key not in parent:
        parent[key] = kind()
    if not isinstance(parent[key], kind):
        raise ValueError(f"`{key}` should be {'a list' if kind is list else 'a table of names and values'}")
    return parent[key]


def changed(path: Path, text: str, change: Change) -> str:
    """`text` with the change, in its own indentation, line ends and byte order mark."""
    body = text.removeprefix(_BOM)
    # A file with mixed line ends is left mixed.
    crlf = body.count("\r\n") == body.count("\n") > 0
    new = (_toml if path.suffix == ".toml" else _json)(body.replace("\r\n", "\n") if crlf else body, change)
    return _BOM * text.startswith(_BOM) + (new.replace("\n", "\r\n") if crlf else new)


def planned(path: Path, change: Change) -> str | None:
    """The file's new text, or None if it needs no change."""
    data = path.read_bytes() if path.exists() else b""
    try:
        old = data.decode()
        new = changed(path, old, change)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Line {line} of {path} is not UTF-8. Save it as UTF-8; nothing was changed.") from error
    except (ValueError, TOMLKitError, RecursionError) as error:
        raise UsageError(
            f"Can't add to {path}: {error}. Mend it, or add the settings by hand; nothing was changed."
        ) from error
    return None if new == old else new


def save(path: Path, text: str) -> None:
    """Replace the file atomically. A link stays a link, and the file keeps its permissions."""
    path = path.resolve()
    mode = path.stat().st_mode if path.exists() else 0o600
    replace_file(path, text.encode(errors="backslashreplace"), mode=mode, durable=True)


def _toml(text: str, change: Change) -> str:
    document = tomlkit.parse(text)
    change(document)
    new = tomlkit.dumps(document)
    # Keys that are added to an unusual layout can land in the wrong table.
    if tomlkit.parse(new).unwrap() != document.unwrap():
        raise ValueError("its layout leaves no safe place for them")
    return new


def _json(text: str, change: Change) -> str:
    document = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
    if not isinstance(document, dict):
        raise ValueError("line 1 should open a JSON object")
    before = deepcopy(document)
    change(document)
    if document == before:
        return text
    indent = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
    return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False, allow_nan=False) + "\n"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"`{key}` is there twice, and one would be lost")
        found[key] = value
    return found

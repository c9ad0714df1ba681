"""Adding to another program's settings file, and leaving the rest of it as it is."""

import json
import re
from collections.abc import Callable, MutableMapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from handrail.base.errors import UsageError
from handrail.base.files import replace_file

Document = MutableMapping[str, Any]
Change = Callable[[Document], None]

_BOM = "\ufeff"


def section(parent: Document, key: str, kind: type[Any] = dict) -> Any:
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

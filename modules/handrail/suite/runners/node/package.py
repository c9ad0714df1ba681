"""Reading package.json, and telling which parts of it are rig."""

import json
import posixpath
import re
from fnmatch import fnmatchcase
from typing import Any

import yaml

from handrail.suite.project import Project

_RIG_KEYS = ("jest", "mocha", "vitest", "nyc", "c8", "babel", "ts-node", "config", "wireit", "name")
"""A package can import itself by its `name`, so one that calls itself `tape` takes tape's place."""


def _parse(data: bytes) -> dict[str, Any] | None:
    try:
        found = json.loads(data or b"{}")
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _table(package: dict[str, Any], key: str) -> dict[str, str]:
    table = package.get(key)
    return {name: it for name, it in table.items() if isinstance(it, str)} if isinstance(table, dict) else {}


def within(folder: str, path: str) -> str:
    """A path as the project names it, given one from `folder`."""
    return posixpath.normpath(posixpath.join(folder, path))


class Package:
    """Empty if the folder has no package.json that npm could read."""

    def __init__(self, project: Project, folder: str = ".") -> None:
        self.project, self.folder = project, folder
        fields = _parse(project.read(path := within(folder, "package.json")) or b"")
        self.fault = f"{path} is not a valid JSON object." if fields is None else None
        self.fields = fields or {}
        self.scripts = _table(self.fields, "scripts")
        self.dependencies = _table(self.fields, "dependencies") | _table(self.fields, "devDependencies")

    @property
    def manager(self) -> str:
        named = str(self.fields.get("packageManager")).partition("@")[0]
        locks = {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}
        return named if named in locks else next((it for it in locks if locks[it] in self.project.paths), "npm")

    def variables(self, script: str) -> dict[str, str]:
        """What npm tells a script."""
        told = {f"npm_package_{it}": self.fields.get(it) for it in ("name", "version")}
        told |= {f"npm_package_config_{name}": it for name, it in _table(self.fields, "config").items()}
        settings = self.project.text(within(self.folder, ".npmrc"))
        if options := re.search(r"^node-options *= *(.*)", settings, re.MULTILINE):
            told["NODE_OPTIONS"] = options[1].strip("\r \"'")
        told["npm_lifecycle_event"] = script
        return {name: it for name, it in told.items() if isinstance(it, str) and re.fullmatch(r"\w+", name, re.ASCII)}

    def workspaces(self) -> list["Package"]:
        try:
            listed = yaml.safe_load(self.project.text(within(self.folder, "pnpm-workspace.yaml")))
        except yaml.YAMLError:
            listed = None
        listed = listed or self.fields.get("workspaces")
        listed = listed.get("packages") if isinstance(listed, dict) else listed
        globs = [str(it) for it in listed] if isinstance(listed, list) else []

        def is_member(folder: str) -> bool:
            for glob in reversed(globs):
                whole = within(self.folder, glob.removeprefix("!"))
                if fnmatchcase(folder, whole) and ("**" in whole or whole.count("/") == folder.count("/")):
                    return not glob.startswith("!")
            return False

        folders = (posixpath.dirname(it) for it in self.project.paths if it.endswith("/package.json"))
        return [Package(self.project, it) for it in folders if it != self.folder and is_member(it)]


def with_old_rig(old: bytes, new: bytes) -> bytes | None:
    """The new package.json with the old runner settings and scripts. A new script stays if no old one starts it."""
    before, after = _parse(old), _parse(new)
    if before is None or after is None:
        return None
    scripts = _table(before, "scripts")
    called = {"test", *(f"{when}{it}" for it in ("test", *scripts) for when in ("pre", "post"))}
    called |= {it.removeprefix("npm:") for text in scripts.values() for it in re.findall(r"\w[\w:.*-]*", text)}
    now = _table(after, "scripts")
    unrelated = {name: it for name, it in now.items() if not any(fnmatchcase(name, glob) for glob in called)}
    keys = [it for it in _RIG_KEYS if old or it != "name"]
    if unrelated | scripts == now and all(before.get(it) == after.get(it) for it in keys):
        return new
    kept = {name: it for name, it in after.items() if name not in keys}
    rig = {name: before[name] for name in keys if name in before} | {"scripts": unrelated | scripts}
    merged = {name: it for name, it in (after | rig).items() if name in kept or name in rig}
    # The layout stays, so that a diff with the new file shows the rig alone.
    indent = re.search(rb"\n([ \t]+)", new)
    text = json.dumps(merged, indent=indent[1].decode() if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n" if b"\r\n" in new else "\n").encode(errors="backslashreplace")

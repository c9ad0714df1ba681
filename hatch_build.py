"""Builds the web client into the wheel and the source distribution."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class WebClientHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root, npm = Path(self.root), shutil.which("npm")
        web = root / "web"
        came_built = (root / "PKG-INFO").is_file() and (web / "dist/index.html").is_file()
        # An editable install serves the checkout's own web/dist, which make keeps fresh.
        if version == "editable" or came_built:
            return
        if npm is None or _node_version() < (20, 19):
            self.app.display_warning("The web client was not built: it needs npm and Node.js 20.19 or later.")
            return
        if not (web / "node_modules").is_dir():
            subprocess.run([npm, "ci", "--include=dev", "--no-audit", "--no-fund"], cwd=web, check=True)
        subprocess.run([npm, "run", "build"], cwd=web, check=True)


def _node_version() -> tuple[int, ...]:
    node = shutil.which("node")
    printed = subprocess.run([node, "--version"], capture_output=True, text=True).stdout if node else ""
    return tuple(map(int, re.findall(r"\d+", printed)))

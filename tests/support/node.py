"""Node projects that have real test runners, which the Makefile installs once."""

import json
import shutil
from pathlib import Path

from tests.support.needs import need

PACKAGES = (Path(__file__).parents[1] / "suite/node/node_modules").resolve()
PROGRAMS = {"jest": "jest", "mocha": "mocha", "tape": "tape", "vitest": "vitest", "typescript": "tsc"}


def install(workspace):
    """Gives the workspace a `node_modules` of links. A sandbox must be allowed to read `PACKAGES`."""
    need(shutil.which("node") and PACKAGES.exists(), "Node.js, and the runners that `make test` installs")
    (workspace / "node_modules/.bin").mkdir(parents=True)
    for name, program in PROGRAMS.items():
        (workspace / "node_modules" / name).symlink_to(PACKAGES / name)
        (workspace / "node_modules/.bin" / program).symlink_to((PACKAGES / ".bin" / program).resolve())


def package_json(test, scripts=(), **fields):
    package = {"name": "week", "version": "1.0.0", "scripts": {"test": test, **dict(scripts)}, **fields}
    return json.dumps(package, indent=2) + "\n"

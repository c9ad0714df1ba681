"""Small projects for real toolchains, and a home folder that is not under /tmp.

Each project has a dependency from `registry`, and a function `week` that is wrong by one until its bug is fixed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from handrail.workspace.mirror import remove
from tests.support.needs import need
from tests.support.registry import GO_MODULE, PARENT, POM, WHEEL

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.prefix, "tools")
"""`make test` installs uv, poetry and pnpm here."""
_INSTALLS = {
    name: str(Path.home() / place) for name, place in {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}.items()
}


class Project(NamedTuple):
    program: str
    files: dict[str, str]
    settings: dict[str, str]
    """In the user's home. They send the tool to the registry, whose address replaces `URL`."""
    install: str
    """Needs the network, or the caches that an earlier run of it left."""
    made: str
    """What that leaves in the project."""
    test: str


PYTHON = {
    "week.py": "from seven import SEVEN\n\n\ndef week():\n    return SEVEN + 1\n",
    "test_old.py": "import unittest, week\n\n\nclass Old(unittest.TestCase):\n"
    "    def test_it(self):\n        assert week.week() > 0\n",
}
PYPROJECT = '[project]\nname = "week"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["seven"]\n'
NODE = {
    "package.json": '{"name": "week", "dependencies": {"seven": "1.0.0"}, "scripts": {"test": "node --test"}}',
    "week.js": "module.exports = () => require('seven') + 1\n",
    "old.test.js": "require('assert')(require('./week')() > 0)\n"
    "require('fs').mkdirSync('node_modules/.cache/coverage', {recursive: true})\n",
}
NPMRC = {".npmrc": "registry=URL/npm/\naudit=false\nfund=false\nupdate-notifier=false\n"}
PROJECTS = {
    "pip": Project(
        "python3",
        PYTHON,
        {".config/pip/pip.conf": "[global]\ntrusted-host = 127.0.0.1\ndisable-pip-version-check = true\n"},
        f"python -m venv --without-pip .venv && python -m pip --python .venv install --no-index URL/{WHEEL}",
        ".venv",
        ".venv/bin/python -m unittest",
    ),
    "uv": Project(
        "uv",
        PYTHON | {"pyproject.toml": PYPROJECT},
        {".config/uv/uv.toml": 'python-downloads = "never"\n[[index]]\nurl = "URL/simple"\ndefault = true\n'},
        "uv sync",
        ".venv",
        "uv run python -m unittest",
    ),
    "poetry": Project(
        "poetry",
        PYTHON
        | {
            "pyproject.toml": f"{PYPROJECT}[tool.poetry]\npackage-mode = false\n"
            '[[tool.poetry.source]]\nname = "own"\nurl = "URL/simple"\n'
        },
        {".config/pypoetry/config.toml": "[keyring]\nenabled = false\n[virtualenvs.options]\nno-pip = true\n"},
        "poetry install",
        "",
        "poetry run python -m unittest",
    ),
    "npm": Project("npm", NODE, NPMRC, "npm install", "node_modules", "npm test"),
    "pnpm": Project("pnpm", NODE, NPMRC, "pnpm install", "node_modules", "pnpm test"),
    "cargo": Project(
        "cargo",
        {
            "Cargo.toml": '[package]\nname = "week"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\nseven = "1"\n'
            "[lib]\ndoctest = false\n",
            "src/lib.rs": "pub fn week() -> i32 {\n    seven::SEVEN + 1\n}\n",
        },
        {
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "own"\n'
            '[source.own]\nregistry = "sparse+URL/cargo/"\n'
        },
        "cargo fetch",
        "target",
        "cargo test",
    ),
    "go": Project(
        "go",
        {
            "go.mod": f"module week\n\ngo 1.19\n\nrequire {GO_MODULE} v1.0.0\n",
            "week.go": f'package week\n\nimport "{GO_MODULE}"\n\nconst Week = seven.Seven + 1\n',
        },
        {".config/go/env": "GOPROXY=URL/go\nGOSUMDB=off\nGOTOOLCHAIN=local\n"},
        "go mod tidy",
        "",
        "go test -vet=off ./...",
    ),
    "maven": Project(
        "mvn",
        {
            "pom.xml": POM.format(f"<parent>{PARENT}</parent><artifactId>week</artifactId><packaging>pom</packaging>"),
            ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        },
        {
            ".m2/settings.xml": "<settings><mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>URL/maven</url>"
            "</mirror></mirrors></settings>"
        },
        "mvn --batch-mode validate",
        "",
        "mvn --batch-mode test",
    ),
}


@contextmanager
def users_machine(monkeypatch):
    """Gives a new `HOME`, with an environment that holds little but the way to the machine's toolchains."""
    (ROOT / "build").mkdir(exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix="home-", dir=ROOT / "build")).resolve()
    path = os.pathsep.join(map(str, [Path(sys.prefix, "bin"), TOOLS / "bin", os.environ["PATH"]]))
    installs = {name: os.environ.get(name, usual) for name, usual in _INSTALLS.items()}
    for name in [it for it in os.environ if not it.startswith(("HANDRAIL_", "OPENAI_", "PYTEST_")) and it != "CI"]:
        monkeypatch.delenv(name)
    for name, value in {**installs, "HOME": str(home), "PATH": path, "LANG": "C.UTF-8"}.items():
        monkeypatch.setenv(name, value)
    try:
        yield home
    finally:
        remove(str(home))


def lay_out(project, home, workspace, url):
    """Returns the project with the registry's address in its commands."""
    need(shutil.which(project.program), project.program)
    for folder, files in ((workspace, project.files), (home, project.settings)):
        write(folder, {name: text.replace("URL", url) for name, text in files.items()})
    return project._replace(install=project.install.replace("URL", url))


def as_user(command, workspace):
    # Java would take its home from the account.
    variables = os.environ | {"JAVA_TOOL_OPTIONS": f"-Duser.home={os.environ['HOME']}"}
    ran = subprocess.run(["bash", "-c", command], cwd=workspace, env=variables, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def write(folder, files):
    """A text that starts with `#!` becomes a program."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        if text.startswith("#!"):
            (folder / name).chmod(0o755)


def contents(folder, but=()):
    """All that is under a folder, to compare before and after."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if Path(parent, name) not in but]
        for path in (Path(parent, name) for name in folders + files):
            found[str(path)] = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
    return found

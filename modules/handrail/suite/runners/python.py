"""What pytest and unittest share: the project's interpreter, the planted reporter, the controls and the rig."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from shutil import which
from typing import Annotated, ClassVar, Self

from pydantic import FailFast, TypeAdapter, ValidationError

from handrail.suite.project import Project
from handrail.suite.results import Case, ReportError
from handrail.suite.runners import python_rig
from handrail.suite.runners.base import Control, Plan, Runner
from handrail.suite.runners.python_controls import with_controls
from handrail.suite.unique import with_unique_names

PYTEST_SETTINGS = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), ""),
    "pyproject.toml": r"(?m)^\[tool\.pytest\b|^pytest\.\w+.*=",
    "tox.ini": r"(?m)^\[pytest\]",
    "setup.cfg": r"(?m)^\[tool:pytest\]",
}
"""The files that can configure pytest, each with a pattern for the text that does."""

_REPORTER = ".handrail-python/reporter.py"
_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_tests?)\.py\Z")
_WORD = r"""(?:[^\s'"\\;&|<>()`#]|\\.|'[^']*'|"[^"\\`(]*")+"""
_CALL = re.compile(
    rf"""(?P<prefix> (?:\w+=(?:{_WORD})?[ ]+)* (?:(?:uv|poetry|pdm|pipenv|hatch)[ ]run[ ]+ (?:{_WORD}[ ]+)*?)?? )
    (?: (?P<python>(?:[\w./~-]*/)?(?:python|pypy)[\d.]*) (?P<flags>(?:[ ]+-(?:[WX][ ]?{_WORD}|[bBdsu]+))*)
        [ ]+-m[ ]*(?P<module>pytest|unittest)
      | (?<!--with[ ])(?P<folder>[\w./~-]*/)?py\.?test )
    (?P<arguments>(?:[ ]+{_WORD})*)""",
    re.VERBOSE,
)
"""A plain call of a runner, with none of the shell's operators."""
_AND = " && "
_Report = Annotated[list[Annotated[list[Case], FailFast()]], FailFast()]
"""The cases of each call in the command."""


class PythonRunner(Runner):
    language = "python"
    # Whole Python files are listed here, and not under `settings`, where `mixed` would take them for source.
    tests = (
        *("test_*.py", "*_test.py", "*_tests.py", "tests.py", "/test*.py"),
        *("conftest.py", "sitecustomize.py", "usercustomize.py"),
        *(f"/{top}{name}{end}" for top in ("", "src/") for name in ("pytest", "unittest") for end in (".py", "/")),
    )
    settings = (
        *PYTEST_SETTINGS,
        *("/tox.toml", "*.dist-info/", "entry_points.txt"),
        *("/.python-version", "/uv.lock", "/uv.toml", "/poetry.toml"),
    )
    mixed = ("pyproject.toml", "setup.cfg", "tox.ini", "*.py")
    module: ClassVar[str]

    def __init__(self, command: str, is_found: bool = False) -> None:
        self.command, self._is_found = command, is_found

    @classmethod
    def calling(cls, project: Project, *arguments: str) -> Self:
        """The runner as the project would call it: once for each of `arguments`."""
        python = _environments_python(project) or _managers_python(project) or "python3"
        # Nothing has installed the project, so that is the only way to import it.
        if python == "python3" and any(it.startswith("src/") and it.endswith(".py") for it in project.paths):
            python = "PYTHONPATH=src python3"
        return cls(_AND.join(f"{python} -m {cls.module} {it}".strip() for it in arguments), is_found=True)

    @classmethod
    def adapt(cls, command: str, project: Project) -> Self | None:
        calls = [_CALL.fullmatch(it) for it in command.strip().split(_AND)]
        is_ours = all(call and (call["module"] or "pytest") == cls.module for call in calls)
        return cls(command.strip()) if is_ours else None

    def plan(self, project: Project, only: Sequence[str] = ()) -> Plan:
        # Bytecode is trusted for its source's size and time, which anyone can copy.
        stored = {it.partition("__pycache__/")[0] + "__pycache__" for it in project.paths if "__pycache__/" in it}
        lines = ["unset PYTHONPYCACHEPREFIX", "status=0"]
        lines += [f"rm -rf -- {shlex.join(sorted(stored))}"] * bool(stored)
        for call in filter(None, map(_CALL.fullmatch, self.command.split(_AND))):
            how = f"-m {self.module}" if call["module"] else self.module
            reporter = shlex.join([_REPORTER, how, str(len(only)), *only])
            start = f"{self._interpreter(call, project)}{call['flags'] or ''}"
            lines.append(f"{start} {reporter}{call['arguments']} || status=$?")
        reporter_code = Path(__file__).with_name("python_reporter.py").read_bytes()
        return Plan("\n".join([*lines, "(exit $status)"]), {_REPORTER: reporter_code})

    def _interpreter(self, call: re.Match[str], project: Project) -> str:
        prefix, python = call["prefix"], call["python"] or (call["folder"] and f"{call['folder']}python")
        own, managed = _environments_python(project), _managers_python(project)
        if self._is_found:
            return ("PYTHONPATH=src " if prefix.startswith("PYTHONPATH") else "") + (own or managed or "python3")
        if " run " in prefix:
            return prefix + (python or "python")
        # A person who types a bare `pytest` has activated the project's environment.
        if own and python in (None, "python", "python3"):
            return prefix + own
        beside_pytest = 'p=$(dirname "$(readlink -f "$(command -v pytest)")")/python3; [ -x "$p" ] || p=python3'
        return prefix + (python or f'"$({beside_pytest}; echo "$p")"')

    def read(self, report: bytes, project: Project) -> list[Case]:
        try:
            calls = TypeAdapter[_Report](_Report).validate_json(b"[%s]" % report.strip().replace(b"\n", b","))
        except ValidationError:
            raise ReportError(f"The test report is not the one that Handrail had {self.name} write.") from None
        return with_unique_names(it if it.file in project.paths else it._replace(file=None) for it in chain(*calls))

    @classmethod
    def control(cls, project: Project, path: str, name: str) -> Control | None:
        if not path.endswith(".py") or path.endswith("conftest.py") or not re.search(r"(?:^|[/_])test", path):
            return None
        added = with_controls(project.read(path) or b"", name, plain=cls.module == "pytest")
        return Control({path: added[0]}, added[1]) if added else None

    @classmethod
    def with_old_rig(cls, path: str, old: bytes, new: bytes) -> bytes | None:
        return python_rig.with_old_rig(path, old, new)


def test_files(project: Project) -> list[str]:
    """The project's own files that are named as tests, less those of examples and of code that it has copied in."""
    others = re.compile(r"(?:^|/)(?:\.[^/]*|examples?|fixtures|testdata|_?vendor|third_party|node_modules)/")
    return [path for path in project.paths if _TEST_FILE.search(path) and not others.search(path)]


def environment(project: Project) -> str | None:
    """The folder of the project's own virtual environment, if the view has one."""
    # A folder that holds its own .gitignore, as uv's does, may be lent in parts.
    folders = sorted({it.partition("/")[0] for it in project.lent}, key=lambda it: (it != ".venv", it != "venv", it))
    return next((it for it in folders if os.path.isfile(project.workspace / it / "pyvenv.cfg")), None)


def _environments_python(project: Project) -> str | None:
    folder = environment(project)
    return f"{folder}/bin/python" if folder and re.fullmatch(r"[\w.][\w.-]*", folder) else None


def _managers_python(project: Project) -> str | None:
    if "uv.lock" in project.paths and which("uv"):
        return "uv run --frozen python"
    is_poetrys = "poetry.lock" in project.paths or "[tool.poetry" in project.text("pyproject.toml")
    return "poetry run python" if is_poetrys and which("poetry") else None

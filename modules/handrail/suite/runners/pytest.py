"""pytest."""

import glob
import re
from pathlib import PurePosixPath
from typing import Self

from handrail.suite.project import Project
from handrail.suite.runners.python import PYTEST_SETTINGS, PythonRunner, environment, test_files
from handrail.suite.runners.python_controls import has_plain_tests

_TOPS, _MODULE_ENDS = ("", "src/"), (".py", "/__init__.py")


class Pytest(PythonRunner):
    name = module = "pytest"

    @classmethod
    def find(cls, project: Project) -> Self | None:
        """Tests that unittest can run too are left to it, unless the project has set pytest up or installed it."""
        tests = test_files(project)
        is_used = (
            any(path in project.paths and re.search(mark, project.text(path)) for path, mark in PYTEST_SETTINGS.items())
            or any(f"{folder}conftest.py" in project.paths for folder in ("", "tests/", "test/"))
            or (tests and _is_installed(project))
            or any(_needs_pytest(project.text(path)) for path in tests)
        )
        return cls.calling(project, "") if is_used else None

    def named_rig(self, project: Project) -> set[str]:
        """The project's own plugins, and tests whose names only its settings give."""
        settings = "\n".join(map(project.text, PYTEST_SETTINGS))
        options = f"{self.command} {_values('addopts', settings)}"
        conftests = "\n".join(project.text(it) for it in project.paths if it.endswith("conftest.py"))
        plugins = re.findall(r"(?<![\w-])-p[\s\"',=]*([\w.]+)", options)
        plugins += re.findall(r"[\w.]+", _values("pytest_plugins", conftests))
        globs = [it for it in re.findall(r"[\w*?./-]+\.py", _values("python_files", settings)) if it != "*.py"]
        globs += re.findall(r"--doctest-glob[\s\"',=\\]*([\w*?./-]*[\w*])", options)
        modules = {f"{top}{it.replace('.', '/')}{end}" for it in plugins for top in _TOPS for end in _MODULE_ENDS}
        return {it for it in project.paths if it in modules or any(map(PurePosixPath(it).match, globs))}


def _values(key: str, text: str) -> str:
    """What is given to a key in TOML, in an INI file or in Python."""
    return " ".join(re.findall(rf"(?m)^[ \t]*[\w.]*{key}[^=\n]*= *([\[(][^\])]*|.*(?:\n[ \t]+\S.*)*)", text))


def _is_installed(project: Project) -> bool:
    if folder := environment(project):
        return bool(glob.glob("lib/*/site-packages/_pytest", root_dir=project.workspace / folder))
    return any('name = "pytest"' in project.text(lock) for lock in ("uv.lock", "poetry.lock"))


def _needs_pytest(text: str) -> bool:
    return has_plain_tests(text) or bool(re.search(r"(?m)^(import|from) pytest\b", text))

"""pytest."""

import glob
import re
from typing import Self

from handrail.suite.project import Project
from handrail.suite.runners.python import PYTEST_SETTINGS, PythonRunner, environment, test_files
from handrail.suite.runners.python_controls import has_plain_tests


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


def _is_installed(project: Project) -> bool:
    if folder := environment(project):
        return bool(glob.glob("lib/*/site-packages/_pytest", root_dir=project.workspace / folder))
    return any('name = "pytest"' in project.text(lock) for lock in ("uv.lock", "poetry.lock"))


def _needs_pytest(text: str) -> bool:
    return has_plain_tests(text) or bool(re.search(r"(?m)^(import|from) pytest\b", text))

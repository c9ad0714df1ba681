"""Python's own unittest."""

import posixpath
import shlex
from fnmatch import fnmatchcase
from typing import Self

from handrail.suite.project import Project
from handrail.suite.runners.python import PythonRunner, test_files
from handrail.suite.runners.python_controls import has_test_cases


class Unittest(PythonRunner):
    name = module = "unittest"

    @classmethod
    def find(cls, project: Project) -> Self | None:
        """Discovery enters only packages, so it starts once in each folder from which tests are imported."""
        if "DJANGO_SETTINGS_MODULE" in project.text("manage.py"):
            return None  # Its tests need the database that Django's own runner makes.
        tests = [path for path in test_files(project) if has_test_cases(project.text(path))]
        starts = sorted({(_import_root(project, path), _pattern(path)) for path in tests})
        return cls.calling(project, *(_discovery(*start) for start in starts)) if starts else None


def _import_root(project: Project, path: str) -> str:
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in project.paths:
        folder = posixpath.dirname(folder)
    return folder


def _pattern(path: str) -> str:
    return next(it for it in ("test*.py", "*_test.py", "*_tests.py") if fnmatchcase(posixpath.basename(path), it))


def _discovery(folder: str, pattern: str) -> str:
    options = ["-s", folder] * bool(folder) + ["-p", pattern] * (pattern != "test*.py")
    return shlex.join(["discover", *options]) if options else ""

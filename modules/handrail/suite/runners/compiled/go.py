"""`go test`."""

import re
from typing import Self

from handrail.suite.project import Project
from handrail.suite.runners.base import Control
from handrail.suite.runners.compiled.driven import DrivenRunner

_REPLACE = re.compile(rb"(?m)^[ \t]*replace\b[ \t]*(?:\((?:.*\n)*?[ \t]*\))?.*\n?")
_CONTROL = """
func Test{name}(t *{testing}T) {{
\tif got, want := 1+1, 3; got != want {{
\t\tt.Errorf("got %d, want %d", got, want)
\t}}
}}
"""


class Go(DrivenRunner):
    name = language = "go"
    tests = ("*_test.go", "**/testutil*/*.go", "**/testhelper*/*.go")
    settings = ("go.work", "**/vendor/**/*.go", "**/vendor/modules.txt")
    mixed = ("go.mod",)
    most_controls = None  # Each package is a program of its own, and can forge its results alone.
    valued = r"--?(?:tags|timeout|count|p|parallel|vet|mod|ldflags|gcflags|shuffle|covermode|coverpkg|coverprofile)"
    options = r"--?(?:v|race|short|cover|json|failfast|trimpath)|work|\.(?:/.*)?"

    @classmethod
    def find(cls, project: Project) -> Self | None:
        if "go.work" in project.paths:
            return cls("go test $(go list -m -f '{{.Dir}}/...')", ["work"])
        return cls("go test ./...", ["./..."]) if "go.mod" in project.paths else None

    def named_rig(self, project: Project) -> set[str]:
        """Helpers for tests. One that other modules can import may be what the project makes, so it is code."""
        inner = (path for path in project.paths if path.endswith(".go") and "/internal/" in f"/{path}")
        return {path for path in inner if re.search(r"\btesting\.TB?\b", project.text(path))}

    @classmethod
    def control(cls, project: Project, path: str, name: str) -> Control | None:
        from handrail.suite.runners.compiled.go_driver import declared_tests

        tests = declared_tests(project.text(path)) if path.endswith("_test.go") else {}
        if (testing := next((it for it in tests.values() if it is not None), None)) is None:
            return None
        added = _CONTROL.format(name=name.capitalize(), testing=testing)
        return Control({path: (project.read(path) or b"") + added.encode()}, [name])

    @classmethod
    def with_old_rig(cls, path: str, old: bytes, new: bytes) -> bytes | None:
        """A `replace` can put any code in the place of an assertion library. The rest of go.mod is not rig."""
        before, now = ([it.strip() for it in _REPLACE.findall(text)] for text in (old, new))
        return new if before == now else b"\n".join([_REPLACE.sub(b"", new), *before, b""])

"""`cargo test`."""

import os
import re
import tomllib
from typing import Any, Self

from handrail.suite.project import Project
from handrail.suite.runners.base import Control
from handrail.suite.runners.compiled.driven import DrivenRunner

_RIG = (
    *("test", "dev-dependencies", "dev_dependencies", "profile", "patch", "replace"),
    *("package/autotests", "lib/test", "lib/doctest", "lib/harness"),
)
"""The keys of Cargo.toml that configure tests. Other keys can make a test go missing, but that is seen anyway."""
_OF_PROGRAMS = ("test", "harness")
_TEST_MODULE = re.compile(r"#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub\S*\s+)?mod\s+(\w+)\s*;")
_INCLUDED_DOC = re.compile(r'doc\s*=\s*include_str!\s*\(\s*"([^"]+\.md)"')


class Cargo(DrivenRunner):
    name, language = "cargo", "rust"
    tests = ("tests.rs", "*_tests.rs", "test_util*.rs", "test_helper*.rs")
    settings = ("**/.cargo/config", "**/.cargo/config.toml", "rust-toolchain", "rust-toolchain.toml")
    mixed = ("*.rs", "Cargo.toml")
    valued = r"-p|--package|--exclude|-F|--features|--profile|--target|-j|--jobs"
    options = (
        r"-q|-r|--(?:workspace|all|all-features|no-default-features|release|locked|offline|frozen|quiet|no-fail-fast)"
    )

    @classmethod
    def find(cls, project: Project) -> Self | None:
        if "Cargo.toml" not in project.paths:
            return None
        workspace = (_parsed(project.read("Cargo.toml") or b"") or {}).get("workspace")
        arguments = ["--workspace"] * (isinstance(workspace, dict) and "default-members" not in workspace)
        return cls(" ".join(["cargo test", *arguments]), arguments)

    def build_script(self, project: Project) -> str | None:
        """A lone package is compiled again after any change."""
        has_several = any(path.endswith("/Cargo.toml") for path in project.paths)
        return f"{self.command} --no-run" if has_several else None

    def named_rig(self, project: Project) -> set[str]:
        """Modules that are only for tests, pages whose examples are run, and tests that are not in `tests/`."""
        named, modules = set[str](), list[str]()
        for path in project.paths:
            folder, name = os.path.split(path)
            if name == "Cargo.toml":
                tests = _tables((_parsed(project.read(path) or b"") or {}).get("test")).values()
                named |= {os.path.join(folder, str(it["path"])) for it in tests if "path" in it}
            elif name.endswith(".rs"):
                text, below = project.text(path), folder if name in ("lib.rs", "main.rs", "mod.rs") else path[:-3]
                named |= {os.path.join(folder, it) for it in _INCLUDED_DOC.findall(text)}
                modules += (os.path.join(below, it) + end for it in _TEST_MODULE.findall(text) for end in (".rs", "/"))
        starts = tuple(modules)
        return {*map(os.path.normpath, named), *(path for path in project.paths if path.startswith(starts))}

    @classmethod
    def control(cls, project: Project, path: str, name: str) -> Control | None:
        if not path.endswith(".rs") or b"test" not in (source := project.read(path) or b""):
            return None
        from handrail.suite.runners.compiled.rust_source import with_tests

        # Each macro has a test of its own, since the code under test can define one of the same name.
        checks = {"holds": "assert!(1 + 1 == 3)", "equal": "assert_eq!(1 + 1, 3)", "differs": "assert_ne!(1 + 1, 2)"}
        # They take no line of their own, so that the line numbers in a failure are those of the real file.
        tests = "".join(f" #[test] fn {name}_{end}() {{ {check}; }}" for end, check in checks.items())
        added = with_tests(source, tests.encode())
        return Control({path: added}, [f"{name}_{end}" for end in checks]) if added else None

    @classmethod
    def with_old_rig(cls, path: str, old: bytes, new: bytes) -> bytes | None:
        if not path.endswith(".rs"):
            return _manifest_with_old_rig(old, new)
        from handrail.suite.runners.compiled.rust_source import with_old_tests

        try:
            return with_old_tests(old, new)
        except RecursionError:
            return None


def _manifest_with_old_rig(old: bytes, new: bytes) -> bytes | None:
    before, now = _parsed(old), _parsed(new)
    if before is None or now is None:
        return None  # Cargo reads a later version of TOML, so it may still take the file.
    for *above, key in (it.split("/") for it in _RIG):
        if not above:
            _restore(before, now, key)
        elif isinstance(table := now.get(above[0], {}), dict):
            _restore(before.get(above[0]), table, key)
            now |= {above[0]: table} if table else {}
    for name, table in _tables(now.get("target")).items():
        _restore(_tables(before.get("target")).get(name), table, "dev-dependencies")
    for name, table in _tables(now.get("bin")).items():
        for key in _OF_PROGRAMS if name in _tables(before.get("bin")) else ():
            _restore(_tables(before["bin"])[name], table, key)
    if now == _parsed(new):
        return new
    import tomlkit

    return old if now == before else tomlkit.dumps(now).encode()


def _restore(old: Any, new: dict[str, Any], key: str) -> None:
    if isinstance(old, dict) and key in old:
        new[key] = old[key]
    else:
        new.pop(key, None)


def _tables(value: Any) -> dict[str, dict[str, Any]]:
    """The tables in a table by their keys, or those in an array by their `name`."""
    if isinstance(value, list):
        return {str(it.get("name")): it for it in value if isinstance(it, dict)}
    return {name: it for name, it in value.items() if isinstance(it, dict)} if isinstance(value, dict) else {}


def _parsed(manifest: bytes) -> dict[str, Any] | None:
    try:
        return tomllib.loads(manifest.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None

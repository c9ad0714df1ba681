"""What is rig among a Python project's other files: tests' settings, doctests, and modules that hide others."""

import ast
import re
import sys
import tomllib
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_TABLES = (
    *(("tool", it) for it in ("pytest", "tox", "nox", "poe", "taskipy")),
    ("tool", "hatch", "envs"),
    ("tool", "pdm", "scripts"),
    ("tool", "poetry", "plugins", "pytest11"),
    ("project", "entry-points", "pytest11"),
)
_SETUP_SECTIONS = re.compile(r"(tool:)?pytest|tox(:.*)?|testenv.*|options\.entry_points")
_LINTERS_SECTIONS = re.compile(r"flake8|pycodestyle|pydocstyle|pep8|isort|doc8|codespell|gh(-actions.*)?")
_Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_MODULE = r"(\w+)(?:/__init__)?\.(?:pyc?|(?:[\w-]+\.)?so)"


def module_at(path: str) -> str | None:
    """The name under which a file is imported from the project's root, which tests search first."""
    return found[1] if (found := re.fullmatch(_MODULE, path)) else None


def taken_names(own: Iterable[str], installed: Iterable[str]) -> set[str]:
    """Those of the modules that are found elsewhere than in the root. pytest also runs an `__init__.py` there."""
    elsewhere = re.compile(rf"(?:^|/)(?:src|lib|python|site-packages)/{_MODULE}\Z")
    return {"__init__", *sys.stdlib_module_names, *(it[1] for it in map(elsewhere.search, (*own, *installed)) if it)}


def with_old_rig(path: str, old: bytes, new: bytes) -> bytes | None:
    name = path.rpartition("/")[2]
    if name == "pyproject.toml":
        return _with_old_tables(old, new)
    if name == "setup.cfg":
        return _with_old_sections(old, new, lambda section: bool(_SETUP_SECTIONS.fullmatch(section)))
    if name == "tox.ini":  # tox's settings can refer to a section of any name.
        return _with_old_sections(old, new, lambda section: not _LINTERS_SECTIONS.fullmatch(section))
    return _with_old_doctests(old, new) if b">>>" in old else new


def _with_old_tables(old: bytes, new: bytes) -> bytes | None:
    try:
        before, after = (tomllib.loads(it.decode("utf-8-sig")) for it in (old, new))
        changed = [keys for keys in _TABLES if _value_at(before, keys) != _value_at(after, keys)]
        if not changed:
            return new
        for keys in changed:
            table = after
            for key in keys[:-1]:
                table = table.setdefault(key, {})
            table[keys[-1]] = _value_at(before, keys)
            if table[keys[-1]] is None:
                del table[keys[-1]]
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None
    import tomlkit

    return tomlkit.dumps(after).encode()


def _value_at(table: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _with_old_sections(old: bytes, new: bytes, is_rig: Callable[[str], bool]) -> bytes | None:
    try:
        (before, _), (after, rest) = (_split(it.decode("utf-8-sig"), is_rig) for it in (old, new))
    except UnicodeDecodeError:
        return None
    is_same = [it for it in before if it] == [it for it in after if it]
    return new if is_same else "".join(f"{line}\n" for line in rest + before).encode()


def _split(text: str, is_rig: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """The lines of the rig's sections, and the others. Lines and sections begin exactly where they do for pytest."""
    rig, rest = list[str](), list[str]()
    lines = rest
    for line in text.splitlines():
        if (bare := re.split("[#;]", line)[0].rstrip()).startswith("[") and bare.endswith("]"):
            lines = rig if is_rig(bare[1:-1]) else rest
        lines.append(line.rstrip())
    return rig, rest


def _with_old_doctests(old: bytes, new: bytes) -> bytes:
    """Each function, class or module that had examples gets its old docstring back, if that has changed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            before, after = (dict(_documented(ast.parse(it))) for it in (old, new))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return new
    changed = False
    for name, node in after.items():
        text = ast.get_docstring(before[name], clean=False) if name in before else None
        now = ast.get_docstring(node, clean=False)
        if text and _examples(text) and _examples(text) != _examples(now or ""):
            node.body[: int(now is not None)], changed = [ast.Expr(ast.Constant(text))], True
    return f"{ast.unparse(after[''])}\n".encode() if changed else new


def _documented(node: _Documented, name: str = "") -> Iterator[tuple[str, _Documented]]:
    yield name, node
    pending = list(reversed(node.body))
    while pending:
        if isinstance(inner := pending.pop(), ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            # A property's setter has its getter's name.
            role = "".join(it.attr for it in inner.decorator_list if isinstance(it, ast.Attribute) and _is_accessor(it))
            yield from _documented(inner, f"{name}.{inner.name} {role}")
        else:
            pending += reversed([it for it in ast.iter_child_nodes(inner) if isinstance(it, ast.stmt)])


def _is_accessor(decorator: ast.Attribute) -> bool:
    return decorator.attr in ("setter", "deleter")


def _examples(docstring: str) -> list[str]:
    return re.findall(r"(?m)^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", docstring)

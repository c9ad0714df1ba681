"""The folders of a workflow that hold its hidden tests: which they are, and what `validate` says of them."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path, PurePosixPath

from handrail.base.files import read_small
from handrail.workflow.document import read_document
from handrail.workflow.files import FILE_NAME, MAX_TEXT_BYTES
from handrail.workflow.hints import code, did_you_mean
from handrail.workflow.kinds import AnyStage, GatedStage
from handrail.workflow.problems import Findings, Unreadable

_WRITTEN = re.compile(r"""\bhidden: *["']?([^\s"',}#]+)""")


def folder_name(written: str) -> str | None:
    """The folder's path from the workflow's own. None if it does not lie inside that."""
    name = posixpath.normpath(written.replace("\\", "/"))
    return None if name.partition("/")[0] in ("", ".", "..") or "\0" in name else name


def hidden_folder(stage: AnyStage) -> str | None:
    tests = stage.tests if isinstance(stage, GatedStage) else None
    return folder_name(tests.hidden) if tests and tests.hidden is not None else None


def hidden_folders(stages: Iterable[AnyStage]) -> set[str]:
    return set(filter(None, map(hidden_folder, stages)))


def is_inside(name: str, folders: Iterable[str]) -> bool:
    return any(f"{name}/".startswith(f"{folder}/") for folder in folders)


def declared_in(folder: Path) -> frozenset[str]:
    """The hidden folders of the workflow in this folder. A mistake elsewhere in its file does not uncover them."""
    data = read_small(folder / FILE_NAME, MAX_TEXT_BYTES)
    return _declared(data.decode("utf-8-sig", "replace")) if data and b"hidden" in data else frozenset()


@lru_cache(64)
def _declared(text: str) -> frozenset[str]:
    written: list[object]
    try:
        data = read_document(text, Findings())[0]
        stages = (it for key in ("stages", "nodes") if isinstance(data.get(key), list) for it in data[key])
        gates = (it.get("tests") for it in stages if isinstance(it, dict))
        written = [it.get("hidden") for it in gates if isinstance(it, dict)]
    except Unreadable:
        written = _WRITTEN.findall(text)
    return frozenset(name for it in written if isinstance(it, str) and (name := folder_name(it)))


def hidden_fault(written: str, files: Mapping[str, Path]) -> str | None:
    """Why a `hidden` can't be used. `files` is what the workflow's folder holds."""
    if (name := folder_name(written)) is None:
        return f"`hidden` {code(written)} must be a folder inside the workflow's own, such as `hidden`."
    inside = {it for it in files if it.startswith(f"{name}/")}
    if not inside:
        folders = {str(above) for it in files for above in PurePosixPath(it).parents[:-1]}
        remedy = did_you_mean(name, folders) or f" Put the tests in a folder of that name, beside {FILE_NAME}."
        what = "is a file, and not a folder" if name in files else "is missing from the workflow's folder, or empty"
        return f"`hidden` {code(written)} {what}.{remedy}"
    one = min(inside)
    top = os.path.realpath(files[one].parents[one.count("/")])
    for it, path in files.items():
        if (it in inside) != is_inside(os.path.realpath(path), [f"{top}/{name}"]):
            return f"{code(it)} is reached by a link into or out of `hidden`, so it could be read. Remove the link."
    return None

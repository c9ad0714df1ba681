"""A receipt's in-toto statement, as far as `verify` reads it. `signing.py` writes it.

Nothing in it is trusted to have the right shape. It is checked without pydantic, which would double the time to start.
"""

import os
import re
import stat
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from handrail.receipts.envelope import MAX_BYTES, Envelope, NoReceipt, read_envelope, read_object

T = TypeVar("T")

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:handrail:receipt:v1"
FILES, LOG = "files", "log"
"""The subject's name. A run that recorded no files has only its log to be about."""


class Submodule(NamedTuple):
    path: str
    commit: str
    digest: str | None
    """None if it was not checked out."""
    is_clean: bool


class Files(NamedTuple):
    digest: str
    names: str
    submodules: list[Submodule]
    borrowed: list[str]
    uncommitted_at_start: list[str]


class Waiver(NamedTuple):
    by: str
    tests: list[str]
    files: list[str]


class Statement(NamedTuple):
    run_id: str
    state: str
    workflow: str
    hash: str
    calls: dict[str, str]
    is_amended: bool
    base: str | None
    folder: str
    files: Files | None
    why_no_files: str
    stages: set[str]
    """Those at which a step of the gate was taken."""
    overrides: list[str]
    waivers: list[Waiver]
    test_command: str | None
    """For people to read. It is never run."""


def read_receipt(path: Path) -> tuple[Envelope, Statement]:
    """Raises `NoReceipt`."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise NoReceipt("it is not an ordinary file")
            envelope = read_envelope(file.read(min(os.fstat(file.fileno()).st_size, MAX_BYTES + 1)))
    except OSError as error:
        raise NoReceipt(f"it can't be read ({error.strerror})") from None
    found = read_object(envelope.payload, "its payload")
    if found.get("_type") != STATEMENT_TYPE:
        raise NoReceipt("its payload is not an in-toto statement of version 1")
    if (kind := found.get("predicateType")) != PREDICATE_TYPE:
        is_newer = isinstance(kind, str) and kind.startswith(PREDICATE_TYPE.removesuffix("1"))
        raise NoReceipt("it is from a newer Handrail" if is_newer else "its statement is another program's")
    try:
        return envelope, _statement(found)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise NoReceipt("its statement is damaged") from None


def _statement(found: dict[str, Any]) -> Statement:
    [subject], predicate = found["subject"], found["predicate"]
    run, workflow, tests = predicate["run"], predicate["workflow"], predicate["tests"]
    return Statement(
        run_id=_of(str, run["id"]),
        state=_of(str, run["state"]),
        workflow=_of(str, workflow["name"]),
        hash=_hex(workflow["sha256"]),
        calls={name: _hex(it) for name, it in workflow["calls"].items()},
        is_amended=_of(bool, workflow["is_amended"]),
        base=None if predicate["base"] is None else _hex(predicate["base"]["gitCommit"]),
        folder=_of(str, predicate["folder"]),
        files=_files(predicate["files"], _hex(subject["digest"]["sha256"])) if subject["name"] == FILES else None,
        why_no_files=_of(str, predicate["why_no_files"] or ""),
        stages={_of(str, it["stage"]) for it in _of(list, predicate["steps"])},
        overrides=[f"{_of(str, it['stage'])} by {_of(str, it['by'])}" for it in _of(list, predicate["overrides"])],
        waivers=[
            Waiver(_of(str, it["by"]), _texts(it["tests"]["first"]), _texts(it["files"]["first"]))
            for it in _of(list, predicate["waivers"])
        ],
        test_command=_of(str, tests["command"]) if tests else None,
    )


def _files(files: dict[str, Any], digest: str) -> Files:
    if files["end"]["sha256"] != digest:
        raise ValueError
    submodules = [
        Submodule(_path(it["path"]), _hex(it["commit"]), it["sha256"] and _hex(it["sha256"]), _of(bool, it["is_clean"]))
        for it in _of(list, files["submodules"])
    ]
    uncommitted = _texts(it["first"]) if (it := files["uncommitted_at_start"]) else []
    return Files(digest, _of(str, files["names"]), submodules, list(map(_path, files["borrowed"])), uncommitted)


def _of(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _texts(values: object) -> list[str]:
    return [_of(str, it) for it in _of(list, values)]


def _hex(value: object) -> str:
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text := _of(str, value)):
        raise ValueError
    return text


def _path(value: object) -> str:
    if not os.fsencode(text := _of(str, value)):
        raise ValueError
    return text

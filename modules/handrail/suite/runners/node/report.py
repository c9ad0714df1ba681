"""The report that the planted reporters write, whichever runner they are in.

Each line is a `Row` in JSON, and replaces any earlier one with its key. So a reporter says that a test is broken before
it runs, and a process that dies leaves the truth behind. A line such as `#2 text` is from the end of what
step 2 printed.
"""

import json
import re
from pathlib import PurePosixPath

from pydantic import BaseModel

from handrail.suite.project import Project
from handrail.suite.results import Case, Outcome, ReportError
from handrail.suite.unique import with_unique_names

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FOREIGN_FRAME = re.compile(r" +at .*(node_modules/|node:|\.handrail-node/|\(<anonymous>\))")
_COMPILED_FROM = (".ts", ".mts", ".cts", ".tsx", ".jsx", ".js", ".mjs", ".cjs")


class Row(BaseModel):
    key: str
    """Starts with the number of its step, and is no more than that for the step as a whole."""
    file: str | None = None
    titles: list[str] = []
    outcome: Outcome | None = None
    """None withdraws the earlier row."""
    message: str = ""


def read_cases(report: bytes, project: Project) -> list[Case]:
    rows: dict[str, Row] = {}
    printed: dict[str, list[str]] = {}
    for number, line in enumerate(report.decode(errors="replace").split("\n"), 1):
        if line.startswith("#"):
            step, _, text = line[1:].partition(" ")
            printed.setdefault(step, []).append(text)
        elif line:
            try:
                row = Row.model_validate(json.loads(line))
            except (ValueError, RecursionError):
                raise ReportError(f"Line {number} of the test report is not the result of a test.") from None
            rows[row.key] = row
    if not any(it.file for it in rows.values()) and (stuck := [it for it in rows.values() if it.outcome]):
        raise ReportError(f"`{_readable(' '.join(stuck[0].titles))}` failed, and no test was run.")
    sources = {file: _source_of(file, project) for file in {it.file for it in rows.values()} if file}
    cases: list[Case] = []
    broken_files = set[str]()
    for row in rows.values():
        file = sources.get(row.file or "")
        name = _readable(" > ".join(filter(None, [file, *row.titles])))
        if row.outcome and name not in broken_files:
            lines = "\n".join([row.message, *printed.get(row.key, ())]).split("\n")
            message = "\n".join(it for it in lines if not _FOREIGN_FRAME.match(_COLOUR.sub("", it)))
            cases.append(Case(name, row.outcome, file, _readable(message).strip()))
            if row.outcome == "broken" and not row.titles:
                broken_files.add(name)
    return with_unique_names(cases)


def _readable(text: str) -> str:
    """A JavaScript string may hold half a character, which can't be stored."""
    return _COLOUR.sub("", text).encode(errors="backslashreplace").decode()


def _source_of(file: str, project: Project) -> str:
    """The project's file from which a build made this one, if there is one: the one in the most similar folders."""
    if file in project.paths:
        return file
    built = PurePosixPath(file)

    def likeness(path: str) -> tuple[int, int]:
        folders = set(PurePosixPath(path).parent.parts)
        return len(folders & set(built.parent.parts)), -len(folders)

    endings = tuple(f"/{built.stem}{it}" for it in _COMPILED_FROM)
    return max((it for it in project.paths if f"/{it}".endswith(endings)), key=likeness, default=file)

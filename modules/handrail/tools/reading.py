"""`read_file`."""

import asyncio
import io
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from handrail.base.text import mask
from handrail.llm.messages import ToolSpec
from handrail.tools.descriptors import status_of
from handrail.tools.narrowing import narrowed
from handrail.tools.paths import Paths, file_errors
from handrail.tools.textfile import open_text
from handrail.tools.tool import Access, Arguments, CallContext, Outcome, Tool, ToolError
from handrail.tools.walk import file_choices

PAGE_LINES = 2000
PAGE_CHARACTERS = 34_000
"""A page of ASCII fits in a tool result, so that reading on skips nothing."""
_SMALL_BYTES = 64_000
"""Reading this much costs less than handing the work to a thread."""


class ReadArguments(Arguments):
    path: str
    offset: int = Field(1, ge=0, description="First line, counted from 1")
    limit: int = Field(PAGE_LINES, ge=1, description="Number of lines")


class ReadFile(Tool[ReadArguments]):
    name = "read_file"
    description = "Read a text file. Paths are relative to the workspace, or start with $RUN_DIR or $WORKFLOW_DIR."
    arguments = ReadArguments
    repeatable = True

    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    async def run(self, arguments: ReadArguments, context: CallContext) -> Outcome:
        with file_errors(arguments.path):
            path = self._paths.readable(arguments.path, context.access)
            if status_of(path, exact=context.access.confined).st_size <= _SMALL_BYTES:
                return Outcome(_read(path, arguments, context.access))
            return Outcome(await asyncio.to_thread(_read, path, arguments, context.access))

    def narrow(self, access: Access) -> ToolSpec | None:
        paths = file_choices(self._paths, access, writable=False)
        return narrowed(self.spec(), description="Read a text file.", paths=paths) if paths else None


def _read(path: Path, arguments: ReadArguments, access: Access) -> str:
    first = max(arguments.offset, 1)
    page: list[str] = []
    size = number = 0
    with io.TextIOWrapper(open_text(path, arguments.path, exact=access.confined), "utf-8-sig", "replace") as file:
        for number, line in enumerate(_lines(file), 1):
            if number < first:
                continue
            size += len(line)
            if page and (len(page) == arguments.limit or size > PAGE_CHARACTERS):
                page.append(f"[Lines {first} to {number - 1}. There is more: read on with offset {number}.]")
                break
            page.append(line)
    if not page and first > 1:
        raise ToolError("bad_arguments", f"{arguments.path} ends at line {number}. Use a smaller offset.")
    return mask("".join(page), access.secrets) or "(empty file)"


def _lines(file: io.TextIOWrapper) -> Iterator[str]:
    """No line is held whole: a file may be one line of many gigabytes."""
    while line := file.readline(PAGE_CHARACTERS):
        cut, rest = 0, line
        while not rest.endswith("\n") and (rest := file.readline(PAGE_CHARACTERS)):
            cut += len(rest.removesuffix("\n"))
        yield f"{line}[… {cut:,} more characters in this line; use run_command to see them]\n" if cut else line

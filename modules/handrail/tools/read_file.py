"""`read_file`."""

import asyncio
import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from pydantic import Field

from handrail.base.text import mask
from handrail.llm.messages import ToolSpec
from handrail.tools.masked_file import MAX_DOCUMENT_BYTES, FileSeen, MaskedFile, is_lossy, sendable
from handrail.tools.paths import FileTool, printable
from handrail.tools.textfile import open_text
from handrail.tools.tool import (
    Access,
    Arguments,
    CallContext,
    ToolError,
    ToolOutput,
    incomplete,
    not_utf8,
    room_for_lines,
)
from handrail.tools.walk import errors_with_near_names, file_choices
from handrail.workspace.descriptors import status_of

PAGE_LINES = 2000
_LOSSY = (
    "[This file is not UTF-8, so the read is lossy: \ufffd stands for a byte that can't be shown. Use edit_file on it.]"
)
_SMALL_BYTES = 64_000
"""Reading this much costs less than handing the work to a thread."""


class ReadArguments(Arguments):
    path: str
    offset: int = Field(1, ge=0, description="First line, counted from 1")
    limit: int | None = Field(None, ge=1, description="Number of lines")


@dataclass
class _Page:
    first: int
    lines: list[str] = field(default_factory=list)
    has_more: bool = False
    is_cut: bool = False
    """Its one line was too long to show in full."""
    is_lossy: bool = False

    @property
    def last(self) -> int:
        return self.first + len(self.lines) - 1


class ReadFile(FileTool[ReadArguments]):
    name = "read_file"
    description = (
        "Read a text file. Each line follows its number and a tab. "
        "Paths are relative to the workspace, or start with $RUN_DIR or $WORKFLOW_DIR."
    )
    guided_description = "Read a text file."
    arguments = ReadArguments
    repeatable = True

    async def run(self, arguments: ReadArguments, context: CallContext) -> ToolOutput:
        async with errors_with_near_names(arguments.path, self._paths, context.access):
            path = self._paths.readable(arguments.path, context.access)
            if status_of(path, exact=context.access.confined).st_size <= _SMALL_BYTES:
                return _read(path, arguments, context)
            return await asyncio.to_thread(_read, path, arguments, context)

    def narrow(self, access: Access) -> ToolSpec | None:
        paths = file_choices(self._paths, access, writable=False)
        return self.short_spec(paths) if paths else None


def _read(path: Path, arguments: ReadArguments, context: CallContext) -> ToolOutput:
    secrets, document = context.access.masked_by_line, None
    # A model sees `\n` for every line end, and a `tool` stage gets the file's own.
    newline = None if context.caller else ""
    with open_text(path, arguments.path, exact=context.access.confined) as file:
        if os.fstat(file.fileno()).st_size <= MAX_DOCUMENT_BYTES:
            document = MaskedFile(file.read(), secrets)
            page = _page(io.StringIO(document.with_placeholders(document.stored), newline), {}, arguments, context)
        else:
            page = _page(io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline), secrets, arguments, context)
    if context.caller is None:
        return ToolOutput(_all_data(page, arguments, context))
    notices = [_LOSSY] if page.is_lossy or (document and not document.is_utf8) else []
    if page.has_more:
        notices.append(f"[Lines {page.first} to {page.last}. There is more: read on with offset {page.last + 1}.]")
    text = "".join(page.lines) or "(empty file)"
    text = "\n".join([text.removesuffix("\n"), *notices]) if notices else text
    if document is None:
        return ToolOutput(text)
    seen = FileSeen(
        path=printable(str(path)),
        fingerprint=document.fingerprint,
        lines=(page.first, page.last - page.is_cut),
        at_end=not (page.has_more or page.is_cut),
    )
    return ToolOutput(text, seen=seen)


def _all_data(page: _Page, arguments: ReadArguments, context: CallContext) -> str:
    if page.is_cut or (page.has_more and len(page.lines) != arguments.limit):
        cause = f"That is over {room_for_lines(context):,} bytes of {arguments.path}"
        raise incomplete(cause, "Give `offset` and `limit`, or work on the file in a `command` stage.")
    if page.is_lossy:
        raise not_utf8(arguments.path)
    return "".join(page.lines)


def _page(file: TextIO, secrets: Mapping[str, str], arguments: ReadArguments, context: CallContext) -> _Page:
    page, room, caller = _Page(max(arguments.offset, 1)), room_for_lines(context), context.caller
    limit = arguments.limit or (PAGE_LINES if caller else None)
    number = 0
    for number, (start, dropped) in enumerate(_lines(file), 1):
        if number < page.first:
            continue
        line = sendable(mask(start, secrets))
        # A small model would copy the numbers into what it writes.
        line = f"{number}\t{line}" if caller and not caller.guided else line
        size = len(line.encode())
        if page.lines and (page.is_cut or len(page.lines) == limit or size > room):
            page.has_more = True
            break
        if size > room or dropped:
            kept = line.removesuffix("\n").encode()[:room].decode(errors="ignore")
            cut = len(line.removesuffix("\n")) - len(kept) + dropped
            line, page.is_cut = f"{kept}[… {cut:,} more characters in this line; use run_command to see them]\n", True
        page.lines.append(line)
        page.is_lossy |= is_lossy(start)
        room -= size
    if not page.lines and page.first > 1:
        raise ToolError("bad_arguments", f"{arguments.path} ends at line {number}. Use a smaller offset.")
    return page


def _lines(file: TextIO) -> Iterator[tuple[str, int]]:
    """The start of each line, and how many characters follow that: a file may be one line of many gigabytes."""
    while start := file.readline(MAX_DOCUMENT_BYTES):
        dropped, rest = 0, start
        while not rest.endswith(("\n", "\r")) and (rest := file.readline(MAX_DOCUMENT_BYTES)):
            dropped += len(rest.removesuffix("\n"))
        yield start, dropped

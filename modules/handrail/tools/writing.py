"""`write_file` and `edit_file`."""

import asyncio
import re

from pydantic import Field

from handrail.llm.messages import ToolSpec
from handrail.tools.narrowing import narrowed
from handrail.tools.paths import Paths, file_errors
from handrail.tools.textfile import open_text, replace_file
from handrail.tools.tool import Access, Arguments, CallContext, Outcome, Tool, ToolError
from handrail.tools.walk import file_choices

MAX_EDIT_BYTES = 10_000_000
_LINE_ENDING = re.compile(rb"\r\n|\r|\n")


class WriteArguments(Arguments):
    path: str
    content: str


class EditArguments(Arguments):
    path: str
    old: str = Field(min_length=1)
    new: str


class WriteFile(Tool[WriteArguments]):
    name = "write_file"
    description = "Create a file, with its folders, or replace all of its contents."
    arguments = WriteArguments

    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    async def run(self, arguments: WriteArguments, context: CallContext) -> Outcome:
        with file_errors(arguments.path):
            return Outcome(await asyncio.to_thread(self._write, arguments, context.access))

    def narrow(self, access: Access) -> ToolSpec | None:
        if access.write_workspace:
            return self.spec()
        if access.run_dir and access.write_run_dir:
            return narrowed(self.spec(), description="Write a file. The path must start with $RUN_DIR/.")
        return None

    def _write(self, arguments: WriteArguments, access: Access) -> str:
        path, data = self._paths.writable(arguments.path, access), _encode(arguments.content)
        if arguments.path.endswith("/"):
            raise ToolError("not_a_file", f"{arguments.path} names a folder. Name a file; its folders are made for it.")
        replace_file(path, data, arguments.path, exact=access.confined)
        return f"Wrote {len(data):,} bytes to {arguments.path}."


class EditFile(Tool[EditArguments]):
    name = "edit_file"
    description = "Replace the text `old` by `new` in a file. `old` must match exactly, and only once."
    arguments = EditArguments

    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    async def run(self, arguments: EditArguments, context: CallContext) -> Outcome:
        with file_errors(arguments.path):
            return Outcome(await asyncio.to_thread(self._edit, arguments, context.access))

    def narrow(self, access: Access) -> ToolSpec | None:
        paths = file_choices(self._paths, access, writable=True)
        return narrowed(self.spec(), paths=paths) if paths else None

    def _edit(self, arguments: EditArguments, access: Access) -> str:
        given = arguments.path
        path = self._paths.writable(given, access)
        with open_text(path, given, exact=access.confined) as file:
            data = file.read(MAX_EDIT_BYTES + 1)
        if len(data) > MAX_EDIT_BYTES:
            raise ToolError("too_large", f"{given} is over {MAX_EDIT_BYTES:,} bytes. Change it with run_command.")
        edited, line = _edited(data, _encode(arguments.old), _encode(arguments.new), given)
        replace_file(path, edited, given, exact=access.confined)
        return f"Edited {given} at line {line}."


def _edited(data: bytes, old: bytes, new: bytes, given: str) -> tuple[bytes, int]:
    """The new contents and the line of the change. Every byte outside the match stays as it is."""
    if not (old + new).isascii() and data.decode(errors="replace").encode() != data:
        raise ToolError("encoding", f"{given} is not UTF-8. Keep `old` and `new` to ASCII, or use run_command.")
    plain, old = _with_lf(data), _with_lf(old)
    at = _only_match(plain, old, given)
    start, end = _offset(data, plain, at), _offset(data, plain, at + len(old))
    ending = _LINE_ENDING.search(data, start) or _LINE_ENDING.search(data)
    new = _with_lf(new).replace(b"\n", ending[0] if ending else b"\n")
    return data[:start] + new + data[end:], _line(plain, at)


def _only_match(plain: bytes, old: bytes, given: str) -> int:
    first = plain.find(old)
    if first < 0:
        raise ToolError("no_match", f"`old` is not in {given}. Read the file and copy the text, with its indentation.")
    if (second := plain.find(old, first + 1)) >= 0:
        raise ToolError(
            "ambiguous",
            f"`old` is in {given} more than once, first at lines {_line(plain, first)} and {_line(plain, second)}. "
            "Add the text around it until only one place matches.",
        )
    return first


def _offset(data: bytes, plain: bytes, at: int) -> int:
    """Where in `data` the byte is that stands at `at` in its copy with LF endings."""
    column = at - (plain.rfind(b"\n", 0, at) + 1)
    return sum(map(len, data.splitlines(keepends=True)[: _line(plain, at) - 1])) + column


def _line(plain: bytes, at: int) -> int:
    return plain.count(b"\n", 0, at) + 1


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeError as error:
        raise ToolError("bad_arguments", "The text holds half of a surrogate pair. Send it again.") from error

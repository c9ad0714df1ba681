"""`edit_file`. It needs no earlier read, since it replaces only the text that the model quotes."""

import asyncio
import difflib
import re
from pathlib import Path

from pydantic import Field

from handrail.base.text import with_lf
from handrail.llm.messages import ToolSpec
from handrail.tools.masked_file import MAX_DOCUMENT_BYTES, MaskedFile, without_numbers
from handrail.tools.paths import FileTool, file_errors
from handrail.tools.textfile import load_document, placeholder_notice, replacing, require_valid_text, saved
from handrail.tools.tool import Access, Arguments, CallContext, ToolError, ToolOutput, Writes
from handrail.tools.walk import errors_with_near_names, file_choices
from handrail.workspace.touches import COMPLETE, noting

_LINES_COMPARED = 20_000


class EditArguments(Arguments):
    path: str
    old: str = Field(min_length=1)
    new: str
    replace_all: bool = False


class EditFile(FileTool[EditArguments]):
    name = "edit_file"
    description = "Replace the text `old` by `new` in a file. `old` must match exactly, and once unless `replace_all`."
    guided_description = "Replace the text `old` by `new` in a file. `old` must match exactly, and only once."
    arguments = EditArguments

    async def run(self, arguments: EditArguments, context: CallContext) -> ToolOutput:
        async with errors_with_near_names(arguments.path, self._paths, context.access):
            return await asyncio.to_thread(self._edit, arguments, context)

    def writes(self, arguments: EditArguments, access: Access) -> Writes:
        with file_errors(arguments.path):
            return Writes((self._target(arguments, access),))

    def narrow(self, access: Access) -> ToolSpec | None:
        paths = file_choices(self._paths, access, writable=True)
        return self.short_spec(paths) if paths else None

    def _target(self, arguments: EditArguments, access: Access) -> Path:
        require_valid_text(arguments.old + arguments.new)
        return self._paths.writable(arguments.path, access)

    def _edit(self, arguments: EditArguments, context: CallContext) -> ToolOutput:
        given, access = arguments.path, context.access
        with (
            noting(access.touch_log, COMPLETE),
            replacing(path := self._target(arguments, access), given, access) as write,
        ):
            document = load_document(path, given, access)
            old, new = _as_in(document, arguments)
            starts = _matches(document, old, arguments)
            line = _line(document, starts[0])
            # If `old` has line numbers too, they are the file's own, as in a numbered table.
            if without_numbers(new, line) is not None and not re.search(r"(?m)^ *\d+\t", old):
                message = "Not written: `new` has the line numbers that read_file adds. Leave them out."
                raise ToolError("bad_arguments", message)
            if len(document.text) + len(starts) * (len(new) - len(old)) > MAX_DOCUMENT_BYTES:
                raise ToolError("too_large", f"{given} would be over {MAX_DOCUMENT_BYTES:,} bytes. Use run_command.")
            edited = document.with_replaced(starts, len(old), new)
            notice = placeholder_notice(document, new, edited, given, context)
            write(data := document.encoded(edited))
        places = f" in {len(starts):,} places, first" if len(starts) > 1 else ""
        return saved(f"Edited {given}{places} at line {line}.{notice}", path, data, access, edited=document)


def _as_in(document: MaskedFile, arguments: EditArguments) -> tuple[str, str]:
    """`old` and `new` in the form of `document.text`."""
    old, new = with_lf(arguments.old), with_lf(arguments.new)
    if not (document.is_utf8 or (old + new).isascii()):
        advice = "Keep `old` and `new` to ASCII, by leaving out the other characters, or use run_command."
        raise ToolError("encoding", f"{arguments.path} is not UTF-8. {advice}")
    hidden = document.with_stand_ins(old)
    # What looks like a placeholder may be the file's very text.
    is_literal = hidden not in document.text and old in document.text
    return (old, new) if is_literal else (hidden, document.with_stand_ins(new))


def _matches(document: MaskedFile, old: str, arguments: EditArguments) -> list[int]:
    text, given = document.text, arguments.path
    first = text.find(old)
    if first < 0:
        raise ToolError("no_match", f"`old` is not in {given}. {_advice(document, old)}")
    if arguments.replace_all:
        return [found.start() for found in re.finditer(re.escape(old), text)]
    if (second := text.find(old, first + 1)) >= 0:
        raise ToolError(
            "ambiguous",
            f"`old` is in {given} more than once, first at lines {_line(document, first)} and "
            f"{_line(document, second)}. Add the text around it until only one place matches, or set `replace_all`.",
        )
    return [first]


def _advice(document: MaskedFile, old: str) -> str:
    """A hint for text that was not found. It quotes no line, since an agent may be allowed to edit and not to read."""
    if (bare := without_numbers(old)) and bare in document.text:
        return "Leave out the line numbers that read_file adds."
    wanted = old.strip().partition("\n")[0].strip()[:200]
    lines = [line.strip()[:200] for line in document.text.split("\n", _LINES_COMPARED)]
    close = [wanted] if wanted in lines else difflib.get_close_matches(wanted, set(lines), n=1, cutoff=0.8)
    hint = f"The closest text starts at line {lines.index(close[0]) + 1}. " if wanted and close else ""
    return f"{hint}Read the file and copy the text, with its indentation."


def _line(document: MaskedFile, offset: int) -> int:
    return document.text.count("\n", 0, offset) + 1

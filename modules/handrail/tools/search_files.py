"""`search_files`."""

import asyncio
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from pydantic import Field

from handrail.base.text import mask, one_line
from handrail.tools.masked_file import is_lossy, sendable
from handrail.tools.paths import FileTool
from handrail.tools.tool import (
    MAX_STAGE_BYTES,
    Arguments,
    CallContext,
    ToolError,
    ToolOutput,
    incomplete,
    lines_that_fit,
    not_utf8,
    room_for_lines,
)
from handrail.tools.walk import Walk, WalkEntry, errors_with_near_names

MAX_MATCHES = 200
MAX_FILE_BYTES = 10_000_000
SECONDS = 15.0
_EXCERPT_CHARACTERS = 300
_MATCHER = Path(__file__).with_name("matcher.py")


class SearchArguments(Arguments):
    pattern: str = Field(min_length=1)
    path: str = "."
    glob: str | None = Field(None, description="Only these files, such as *.py")
    context: int = Field(0, ge=0, description="Lines to show around each match")


class _Finding(NamedTuple):
    file: str
    number: int
    """0 for a file that could not be searched."""
    text: str
    is_match: bool


class SearchFiles(FileTool[SearchArguments]):
    name = "search_files"
    description = "Find lines that match a Python regular expression, in the workspace or `path`."
    guided_description = "Find the lines in the workspace that match a regular expression."
    arguments = SearchArguments
    repeatable = True

    async def run(self, arguments: SearchArguments, context: CallContext) -> ToolOutput:
        async with errors_with_near_names(arguments.path, self._paths, context.access):
            walk = Walk(self._paths, context.access, arguments.path)
            files = await asyncio.to_thread(lambda: [it for it in walk.matching(arguments.glob) if it.regular])
        limit, room = MAX_MATCHES if context.caller else MAX_STAGE_BYTES, room_for_lines(context)
        findings, finished = await _match(arguments, files, limit + 1, context)
        lines = list(_lines(findings, limit, apart=bool(arguments.context)))
        shown = lines_that_fit(lines, room)
        notices = []
        if skipped := [finding.file for finding in findings if not finding.number]:
            names = one_line(", ".join(skipped), 150)
            notices.append(f"Not searched, being unreadable or over {MAX_FILE_BYTES:,} bytes: {names}")
        cuts = {
            f"at {room:,} bytes": len(shown) < len(lines),
            f"at {limit} matches": sum(finding.is_match for finding in findings) > limit,
            "before it had seen every file": walk.cut,
        }
        if where := next((where for where, happened in cuts.items() if happened), None):
            notices.append(f"The search was cut short {where}. Narrow the pattern, the path or the glob.")
        if not finished:
            notices.append(f"Stopped after {SECONDS:g} seconds. Simplify the pattern, or narrow the path.")
        if context.caller is None:
            if notices:
                raise incomplete("The search is not complete", " ".join(notices))
            return ToolOutput("\n".join(shown))
        text = "\n".join([*(shown if lines else ["(no matches)"]), *(f"[{notice}]" for notice in notices)])
        return ToolOutput(text, error=None if finished else "timeout")


def _lines(findings: list[_Finding], limit: int, *, apart: bool) -> Iterator[str]:
    """Up to `limit` matches. With `apart`, a line of dashes parts the passages that do not follow each other."""
    expected = None
    for file, number, text, is_match in (finding for finding in findings if finding.number):
        limit -= is_match
        if limit < 0:
            return
        if apart and expected not in (None, (file, number)):
            yield "--"
        yield f"{file}:{number}{':' if is_match else '-'} {sendable(text)}"
        expected = file, number + 1


async def _match(
    arguments: SearchArguments, files: list[WalkEntry], limit: int, context: CallContext
) -> tuple[list[_Finding], bool]:
    """The findings, and whether the matcher finished in time. It stops once it has more than the result can hold."""
    secrets = sorted(context.access.masked_by_line.items(), key=lambda secret: -len(secret[1]))
    request = {
        "pattern": arguments.pattern,
        "context": arguments.context,
        "files": [entry.path for entry in files],
        "masks": [(value, mask(value, {name: value})) for name, value in secrets],
        "exact": context.access.confined,
        "limit": limit,
        "room": room_for_lines(context),
        "width": _EXCERPT_CHARACTERS if context.caller else MAX_FILE_BYTES,
        "max_bytes": MAX_FILE_BYTES,
        "seconds": SECONDS,
    }
    line = (sys.executable, "-I", "-S", "-W", "ignore", str(_MATCHER))
    matcher = await asyncio.create_subprocess_exec(*line, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True)
    try:
        output, complaint = await matcher.communicate(json.dumps(request).encode())
    finally:
        if matcher.returncode is None:
            matcher.kill()
            await matcher.communicate()
    if matcher.returncode == 1:
        reason = one_line(complaint.decode(errors="replace"), 200)
        raise ToolError("bad_arguments", f"Bad regular expression: {reason}. Put \\ before a literal ( [ * + or ?.")
    printed = map(json.loads, output.split(b"\n")[:-1])
    findings = [_Finding(files[index].name, *rest) for index, *rest in printed]
    if context.caller is None and (lossy := next((it.file for it in findings if is_lossy(it.text)), None)):
        raise not_utf8(lossy)
    return findings, matcher.returncode == 0

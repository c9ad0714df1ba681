"""Fitting a tool's lines into one result: a page for a model, and all or nothing for a `tool` stage."""

from collections.abc import Iterable

from handrail.tools.tool import CallContext, ToolError

PAGE_BYTES = 34_000
MAX_STAGE_BYTES = 1_000_000
_NOTICE_BYTES = 450
_SMALLEST_PAGE = 200


def room_for_lines(context: CallContext) -> int:
    """The bytes that a result's lines may take. A model's also leaves room for notices, so it is never clipped."""
    if context.caller is None:
        return MAX_STAGE_BYTES
    return min(PAGE_BYTES, max(context.caller.result_bytes - _NOTICE_BYTES, _SMALLEST_PAGE))


def lines_that_fit(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def incomplete(cause: str, advice: str) -> ToolError:
    """The error for a `tool` stage whose result is cut, since later stages would take a part for the whole."""
    return ToolError("too_large", f"{cause}, and a stage must get all of the data. {advice}")


def not_utf8(name: str) -> ToolError:
    """The error for a `tool` stage whose read is lossy, since later stages would take it for the file's own text."""
    advice = "Save it as UTF-8, or work on it in a `command` stage."
    return ToolError("encoding", f"{name} is not UTF-8, so some of its characters would be lost. {advice}")

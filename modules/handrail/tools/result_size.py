"""Fitting a tool's lines into one result: a page for a model, and all or nothing for a `tool` stage."""

from collections.abc import Iterable

from handrail.tools.tool import CallContext, ToolError

PAGE_BYTES = 34_000
MAX_STAGE_BYTES = 1_000_000
_NOTICE_BYTES = 450
_SMALLEST_PAGE = 200


def room_for_lines(context: CallContext) -> int:
    """In bytes. A model's result also has room for the notices that follow the lines, so that it is never clipped."""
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
    """For a `tool` stage, whose later stages would take a part of the data for all of it."""
    return ToolError("too_large", f"{cause}, and a stage must get all of the data. {advice}")


def not_utf8(name: str) -> ToolError:
    """For a `tool` stage, whose later stages would take a lossy read for the file's own text."""
    advice = "Save it as UTF-8, or work on it in a `command` stage."
    return ToolError("encoding", f"{name} is not UTF-8, so some of its characters would be lost. {advice}")

"""Suggesting the file that a wrong name was meant for."""

import asyncio
import contextlib
import difflib
import os
from collections.abc import AsyncIterator

from handrail.base.text import one_line
from handrail.tools.paths import Paths, file_errors
from handrail.tools.tool import Access, ToolError
from handrail.tools.walk import Walk

_SUGGESTED = 3


@contextlib.asynccontextmanager
async def errors_with_near_names(given: str, paths: Paths, access: Access) -> AsyncIterator[None]:
    """Like `file_errors`, and the error for a missing path names the files and folders that come closest."""
    with file_errors(given):
        try:
            yield
        except FileNotFoundError as error:
            if near := await asyncio.to_thread(_near_names, given, paths, access):
                raise ToolError("not_found", f"{given} does not exist. Did you mean {' or '.join(near)}?") from error
            raise


def _near_names(given: str, paths: Paths, access: Access) -> list[str]:
    try:
        path, label, root = paths.locate(given, access)
        wanted = os.path.join(label, path.relative_to(root)).casefold()
        name = difflib.SequenceMatcher(b=path.name.casefold())
        scored = []
        for entry in Walk(paths, access, str(root), seconds=0.5):
            name.set_seq1(os.path.basename(entry.path).casefold())
            if likeness := _likeness(name, os.path.basename(entry.path), path.name):
                place = difflib.SequenceMatcher(a=entry.name.casefold(), b=wanted).ratio()
                scored.append((-likeness, -place, entry.name))
    except (OSError, ToolError):
        return []
    return [one_line(found, 200) for *_, found in sorted(scored)[:_SUGGESTED]]


def _likeness(matcher: difflib.SequenceMatcher[str], found: str, wanted: str) -> float:
    """0 for names that are not alike. Another extension on the same stem counts as alike."""
    if matcher.real_quick_ratio() >= 0.8 and matcher.quick_ratio() >= 0.8 and (ratio := matcher.ratio()) >= 0.8:
        return ratio
    return 0.8 * (os.path.splitext(found)[0].casefold() == os.path.splitext(wanted)[0].casefold())

"""`search_files`."""

import asyncio
import json
import sys
from pathlib import Path
from subprocess import PIPE

from pydantic import Field

from handrail.base.text import clip, mask, one_line
from handrail.llm.messages import ToolSpec
from handrail.tools.narrowing import narrowed
from handrail.tools.paths import Paths, file_errors
from handrail.tools.tool import Access, Arguments, CallContext, Outcome, Tool, ToolError
from handrail.tools.walk import Entry, Walk

MAX_MATCHES = 200
MAX_FILE_BYTES = 10_000_000
SECONDS = 15.0
_MATCHER = Path(__file__).with_name("matcher.py")


class SearchArguments(Arguments):
    pattern: str = Field(min_length=1)
    path: str = "."


class SearchFiles(Tool[SearchArguments]):
    name = "search_files"
    description = "Find the lines that match a Python regular expression, in a file or folder (default: the workspace)."
    arguments = SearchArguments
    repeatable = True

    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    async def run(self, arguments: SearchArguments, context: CallContext) -> Outcome:
        secrets = context.access.secrets
        with file_errors(arguments.path):
            walk = Walk(self._paths, context.access, arguments.path)
            files = await asyncio.to_thread(lambda: [entry for entry in walk if entry.regular])
        findings, finished = await _match(arguments.pattern, files, context.access)
        matches = [
            f"{files[at].name}:{number}: {clip(mask(line, secrets), 400)}" for at, number, line in findings if number
        ]
        lines = matches[:MAX_MATCHES] or ["(no matches)"]
        if skipped := [files[at].name for at, number, _ in findings if not number]:
            names = one_line(", ".join(skipped), 300)
            lines.append(f"[Not searched, being unreadable or over {MAX_FILE_BYTES:,} bytes: {names}]")
        if walk.cut or len(matches) > MAX_MATCHES:
            where = f"at {MAX_MATCHES} matches" if len(matches) > MAX_MATCHES else "before it had seen every file"
            lines.append(f"[The search was cut short {where}. Narrow the pattern or the path.]")
        if not finished:
            lines.append(f"[Stopped after {SECONDS:g} seconds. Simplify the pattern, or narrow the path.]")
        return Outcome("\n".join(lines), error=None if finished else "timeout")

    def narrow(self, access: Access) -> ToolSpec:
        return narrowed(self.spec(), description="Find the lines in the workspace that match a regular expression.")


async def _match(pattern: str, files: list[Entry], access: Access) -> tuple[list[tuple[int, int, str]], bool]:
    """The findings as file, line number and line, and whether the matcher finished in time."""
    request = {
        "pattern": pattern,
        "files": [entry.path for entry in files],
        "secrets": [value for value in access.secrets.values() if value],
        "exact": access.confined,
        "limit": MAX_MATCHES + 1,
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
    return [json.loads(finding) for finding in output.split(b"\n")[:-1]], matcher.returncode == 0

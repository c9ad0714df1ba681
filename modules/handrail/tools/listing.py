"""`list_files`."""

import asyncio
import itertools
import os

from pydantic import Field

from handrail.llm.messages import ToolSpec
from handrail.tools.narrowing import narrowed
from handrail.tools.paths import Paths, file_errors
from handrail.tools.tool import Access, Arguments, CallContext, Outcome, Tool, ToolError
from handrail.tools.walk import MAX_WILDCARDS, Walk, globs

MAX_LISTED = 500


class ListArguments(Arguments):
    path: str = "."
    pattern: str | None = Field(None, description="A glob, such as *.py")


class ListFiles(Tool[ListArguments]):
    name = "list_files"
    description = "List the files under a folder (default: the workspace), less those that git ignores."
    arguments = ListArguments
    repeatable = True

    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    async def run(self, arguments: ListArguments, context: CallContext) -> Outcome:
        with file_errors(arguments.path):
            return Outcome(await asyncio.to_thread(self._list, arguments, context.access))

    def narrow(self, access: Access) -> ToolSpec:
        return narrowed(self.spec(), description="List the files in the workspace.")

    def _list(self, arguments: ListArguments, access: Access) -> str:
        walk = Walk(self._paths, access, arguments.path)
        names = (entry.name for entry in walk)
        if arguments.pattern:
            glob = globs([arguments.pattern.removeprefix("./")])
            if not any(pattern.include for pattern in glob.patterns):
                advice = f"Try one like src/**/*.py, with at most {MAX_WILDCARDS} wildcards."
                raise ToolError("bad_arguments", f"The pattern is not a usable glob. {advice}")
            start = os.path.join(self._paths.readable(arguments.path, access), "")
            names = (e.name for e in walk if glob.match_file(e.name) or glob.match_file(e.path.removeprefix(start)))
        found = list(itertools.islice(names, MAX_LISTED + 1))
        shown = found[:MAX_LISTED]
        opened = {os.path.dirname(name.rstrip("/")) + "/" for name in shown}
        lines = sorted(name for name in shown if name not in opened)
        if walk.cut or len(found) > MAX_LISTED:
            lines.append(f"[The list was cut to the nearest {len(shown)}. List a subfolder, or give a pattern.]")
        return "\n".join(lines) or "(no files)"

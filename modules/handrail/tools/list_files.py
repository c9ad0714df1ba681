"""`list_files`."""

import asyncio
import itertools
import os

from pydantic import Field

from handrail.tools.paths import FileTool
from handrail.tools.tool import Arguments, CallContext, ToolOutput, incomplete, lines_that_fit, room_for_lines
from handrail.tools.walk import MAX_ENTRIES, Walk, errors_with_near_names

MAX_LISTED = 500


class ListArguments(Arguments):
    path: str = "."
    pattern: str | None = Field(None, description="A glob, such as *.py")


class ListFiles(FileTool[ListArguments]):
    name = "list_files"
    description = "List files, less those that git ignores."
    guided_description = "List the files in the workspace."
    arguments = ListArguments
    repeatable = True

    async def run(self, arguments: ListArguments, context: CallContext) -> ToolOutput:
        async with errors_with_near_names(arguments.path, self._paths, context.access):
            return ToolOutput(await asyncio.to_thread(self._list, arguments, context))

    def _list(self, arguments: ListArguments, context: CallContext) -> str:
        walk, limit = Walk(self._paths, context.access, arguments.path), MAX_LISTED if context.caller else MAX_ENTRIES
        found = [entry.name for entry in itertools.islice(walk.matching(arguments.pattern), limit + 1)]
        shown = lines_that_fit(found[:limit], room_for_lines(context))
        opened = {os.path.dirname(name.rstrip("/")) + "/" for name in shown}
        lines = sorted(name for name in shown if name not in opened)
        if walk.cut or len(found) > len(shown):
            advice = "List a subfolder, or give a pattern."
            if context.caller is None:
                raise incomplete(f"{arguments.path} has too many files to list", advice)
            lines.append(f"[The list was cut to the nearest {len(shown)}. {advice}]")
        return "\n".join(lines) or ("(no files)" if context.caller else "")

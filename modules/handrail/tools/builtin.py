"""The tools that every agent starts with."""

from typing import Any

from handrail.base.settings import Settings
from handrail.tools.ask_user import AskUser
from handrail.tools.edit_file import EditFile
from handrail.tools.fetch_url import FetchUrl
from handrail.tools.list_files import ListFiles
from handrail.tools.paths import Paths
from handrail.tools.read_file import ReadFile
from handrail.tools.run_command import RunCommand, RunConfinedCommand, RunUserCommand
from handrail.tools.search_files import SearchFiles
from handrail.tools.shell import Shell
from handrail.tools.tool import Tool
from handrail.tools.write_file import WriteFile

NAMEABLE = tuple(it.name for it in (ReadFile, WriteFile, EditFile, ListFiles, SearchFiles, RunCommand, FetchUrl))
"""The tools that a stage can list. `ask_user` is always allowed."""


def builtin_tools(settings: Settings, shell: Shell, *, confined: bool = False) -> list[Tool[Any]]:
    paths = Paths(settings.home)
    tools: list[Tool[Any]] = [tool(paths) for tool in (ReadFile, WriteFile, EditFile, ListFiles, SearchFiles)]
    if not confined:
        tools.append(RunCommand(shell))
    elif not shell.confinement_fault:
        tools.append(RunUserCommand(shell, network=settings.user_network))
    return [*tools, FetchUrl(settings.fetch_allow), AskUser()]


REVIEWER_TOOLS = tuple(tool.name for tool in (ReadFile, ListFiles, SearchFiles, RunConfinedCommand))
"""The names of all that `reviewer_tools` may give."""


async def reviewer_tools(settings: Settings, shell: Shell, *, confined: bool = False) -> list[Tool[Any]]:
    paths = Paths(settings.home)
    tools: list[Tool[Any]] = [ReadFile(paths), ListFiles(paths), SearchFiles(paths)]
    sandboxed = not shell.confinement_fault if confined else await shell.sandbox_name()
    return [*tools, RunConfinedCommand(shell)] if sandboxed else tools

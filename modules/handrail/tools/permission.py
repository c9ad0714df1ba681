"""Asking a person before a call goes past what its access gives."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from handrail.base.requests import Ask
from handrail.tools.bash.prefixes import prefixes_of
from handrail.tools.sandbox.git import is_local_git_work
from handrail.tools.tool import CallContext, ToolError


async def require(
    context: CallContext, name: str, *, scope: str, prompt: str, detail: str, prefixes: tuple[str, ...] | None = None
) -> None:
    if context.ask is None:
        raise ToolError("not_permitted", f"This needs the '{scope}' permission, and you can't ask for it. Do without.")
    ask = Ask(kind="permission", prompt=prompt, detail=detail, scope=scope, prefixes=prefixes)
    answer = await context.ask(name, ask)
    if not answer.approve:
        reason = f" They said: {answer.text}" if answer.text else ""
        raise ToolError("refused", f"The user refused the '{scope}' permission. Find another way, or ask them.{reason}")


async def permit_command(
    command: str,
    context: CallContext,
    name: str,
    opened: Sequence[Path],
    *,
    network: bool,
    unsandboxed: bool,
    has_sandbox: bool,
) -> None:
    """Asks for what a shell command needs beyond its access, if anything.

    `opened` has the places outside that access which the settings let commands write.
    """
    workspace = context.access.workspace
    if unsandboxed and has_sandbox and await asyncio.to_thread(is_local_git_work, command, workspace):
        scope, prompt = "unsandboxed", "Let git change this repository? The rest of the sandbox still holds."
    elif unsandboxed:
        scope, prompt = "unsandboxed", "Run this command outside the sandbox? It could do whatever you can."
    elif not has_sandbox:
        scope, prompt = "unsandboxed", "There is no sandbox. Run this command? It could do whatever you can."
        if not context.access.write_workspace:
            prompt += " Nothing would keep the workspace read-only."
    elif network and not context.access.network:
        scope, prompt = "network", "Let this command use the network?"
    else:
        return
    writable = [workspace, *opened, *filter(None, [context.access.run_dir])]
    # Outside the sandbox, a subfolder may be a repository whose configuration the agent wrote.
    prefixes = await asyncio.to_thread(prefixes_of, command, workspace, writable, may_move=scope == "network")
    await require(context, name, scope=scope, prompt=prompt, detail=command, prefixes=prefixes)

"""Opening a conversation in a worktree, and offering one where another run is under way."""

from contextlib import nullcontext
from pathlib import Path

from handrail.runtime.handrail import Handrail
from handrail_server.cli.terminal.console import err, is_interactive, say

ADVICE = "With --worktree, a run gets a branch and files of its own."


async def busy_notice(handrail: Handrail, workspace: Path, conversation_id: str | None = None) -> str | None:
    """A sentence on the run that is under way in the workspace, if there is one and a worktree would help."""
    other = await handrail.rival_in(workspace, conversation_id)
    if other is None or await handrail.why_no_worktree(workspace):
        return None
    return f"{other.workflow} is under way in this workspace (conversation {other.conversation_id})."


async def takes_offer(handrail: Handrail, workspace: Path, conversation_id: str | None = None) -> bool:
    """Whether a run that is about to start should get a worktree. With nobody to ask, it only gives advice."""
    if not (busy := await busy_notice(handrail, workspace, conversation_id)):
        return False
    if not is_interactive():
        say(err, f"{busy} {ADVICE}")
        return False
    from handrail_server.cli.terminal.asking import confirm

    say(err, f"{busy} Two runs would change each other's files.")
    return await confirm("Start in a new worktree, from the last commit?")


async def open_conversation(handrail: Handrail, workspace: Path, name: str | None, worktree: bool) -> str:
    """Copying a large environment into a worktree takes a while, which a terminal shows."""
    with err.status("Making the worktree…") if worktree and err.is_terminal else nullcontext():
        return await handrail.create(workspace, name, worktree=worktree)

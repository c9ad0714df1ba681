"""A conversation's worktree in words."""

from collections.abc import Iterator

from handrail.run.snapshot import Snapshot, WorktreeView
from handrail_server.cli.terminal.console import out, say


def describe_start(worktree: WorktreeView | None) -> Iterator[str]:
    if worktree is None or worktree.removed:
        return
    base = f"{worktree.base_branch} at " * bool(worktree.base_branch) + worktree.base[:7]
    yield f"Working on the branch {worktree.branch}, from {base}, in {worktree.path}"
    if worktree.left_behind:
        yield f"Your uncommitted changes are not in it: {', '.join(worktree.left_behind)}"
    if worktree.not_lent:
        yield f"These ignored paths were too large to copy: {', '.join(worktree.not_lent)}"


def print_branch(snapshot: Snapshot) -> None:
    """Where the work is, and how to merge or drop it."""
    if (worktree := snapshot.worktree) is None:
        return None
    if worktree.removed:
        return say(out, f"Its worktree, on the branch {worktree.branch}, has been removed.")
    if worktree.committing or snapshot.status in ("running", "waiting"):
        say(out, f"It works on the branch {worktree.branch}, in {worktree.path}")
        if worktree.committing and not snapshot.busy:
            say(out, f"The work is not committed yet. To commit it: handrail resume {snapshot.conversation_id}")
        return None
    if worktree.fault:
        say(out, worktree.fault, "red")
    if worktree.uncommitted:
        say(out, f"The work is in {worktree.path}, and is not committed to the branch {worktree.branch}.")
        say(out, f"  To commit it: {worktree.commit_command}")
    elif worktree.commit and snapshot.undone:
        say(out, f"Commit {worktree.commit[:7]} on the branch {worktree.branch} holds the undo.")
        say(out, "  Your checkout is untouched. If you have merged the branch, merge it again to undo the work there.")
    elif worktree.commit:
        say(out, f"The work is on the branch {worktree.branch}, as commit {worktree.commit[:7]}.")
    else:
        say(out, f"The branch {worktree.branch} has no changes.")
    if worktree.left_out:
        say(out, f"  Changed in {worktree.path}, but not committed: {', '.join(worktree.left_out)}")
    if worktree.commit or worktree.uncommitted:
        say(out, f"  To merge it: {worktree.merge_command}")
        if worktree.left_behind:
            say(out, "  Commit or stash your own changes first, if they are in the same files.")
    return say(out, f"  To drop it: {worktree.drop_command}")

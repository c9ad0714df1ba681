"""A conversation that works in a git worktree of its own: opening it, committing a finished run, and showing both."""

import asyncio
import io
from contextlib import suppress
from pathlib import Path

from handrail.base.errors import HandrailError, UsageError
from handrail.base.events import Event, Fact, Notice
from handrail.base.text import encodable, mask, one_line
from handrail.run.changes import FilesChanged, FilesUndone
from handrail.run.events import RunStarted
from handrail.run.snapshot import WorktreeView
from handrail.run.state import Run
from handrail.stages.artifacts import folder_of
from handrail.stages.context import RunContext
from handrail.tools.paths import printable, user_home
from handrail.tools.sandbox.toolchains import users_poetry_environment
from handrail.workspace.descriptors import open_file
from handrail.workspace.worktree import WORKTREES_FOLDER, Worktree, read_worktree

MESSAGE_FILES = ("COMMIT.md", "FIX.md")
"""A run that leaves one of these in `$RUN_DIR` has written its own commit message."""
_LONGEST_MESSAGE = 20_000
_SUBJECT_LENGTH = 72
_PATHS_SHOWN = 20


class WorktreeCommitted(Fact):
    """The worktree's branch was brought up to date with a finished run or its undo, or that was tried and failed."""

    TYPE = "worktree_committed"
    run_id: str
    commit: str | None = None
    """The branch's latest commit. None while that is still its base."""
    left_out: tuple[str, ...] = ()
    fault: str | None = None


class Commits:
    """What the log says of a worktree's branch."""

    def __init__(self, worktree: Worktree) -> None:
        self.worktree = worktree
        self.latest: WorktreeCommitted | None = None
        self.undone: FilesUndone | None = None
        """An undo or a redo of committed work, which the branch has yet to follow."""
        self._runs: set[str | None] = set()
        """The runs that have had their commit."""
        self._changed = False
        """Whether files have changed since the latest commit."""

    def apply(self, event: Event) -> None:
        match fact := event.fact:
            case WorktreeCommitted():
                self.latest, self.undone, self._changed = fact, None, bool(fact.fault)
                self._runs.add(fact.run_id)
            case FilesUndone(cause="undo") if fact.run_id in self._runs:
                self.undone = fact
            case FilesChanged() | FilesUndone():
                self._changed |= any(not name.startswith("$RUN_DIR/") for name in fact.files)
            case RunStarted():
                self.undone = None

    def is_due(self, run: Run | None) -> bool:
        if run is None or run.live:
            return False
        return self.undone is not None or (run.status == "done" and run.id not in self._runs)

    def view(self, run: Run | None) -> WorktreeView:
        worktree, latest = self.worktree, self.latest
        return WorktreeView(
            branch=worktree.branch,
            path=encodable(str(worktree.top)),
            base=worktree.base,
            base_branch=worktree.base_branch and encodable(worktree.base_branch),
            left_behind=_shown(worktree.left_behind),
            not_lent=_shown(worktree.not_lent),
            removed=not worktree.top.exists(),
            committing=self.is_due(run),
            commit=latest and latest.commit,
            uncommitted=self._changed or (run is not None and run.id not in self._runs),
            fault=latest and latest.fault,
            left_out=latest.left_out if latest else (),
            commit_command=encodable(worktree.commit_command),
            merge_command=encodable(worktree.merge_command),
            drop_command=encodable(worktree.drop_command),
        )


def _shown(paths: list[str]) -> tuple[str, ...]:
    more = [f"… +{len(paths) - _PATHS_SHOWN:,}"] * (len(paths) > _PATHS_SHOWN)
    return (*map(printable, paths[:_PATHS_SHOWN]), *more)


def plan(home: Path, workspace: Path, conversation_id: str, owner: str | None) -> Worktree:
    """Raises `UsageError` if there can be no worktree."""
    if owner:
        # Their `.git` could name any folder of the server, which Handrail would then read and write for them.
        raise UsageError("A multi-user server gives no worktrees. Start without one.")
    from handrail.workspace.worktree_git import plan_worktree

    return plan_worktree(home, workspace, conversation_id)


def why_not(home: Path, workspace: Path, owner: str | None) -> str | None:
    """Why a conversation in this workspace can't have a worktree, or None if it can."""
    try:
        plan(home, workspace, "", owner)
    except UsageError as error:
        return encodable(str(error))
    return None


def make(home: Path, workspace: Path, conversation_id: str, owner: str | None) -> Path:
    """Make a new conversation's worktree, and return its workspace there."""
    from handrail.workspace.worktree_git import make_worktree

    planned = plan(home, workspace, conversation_id, owner)
    return make_worktree(planned, users_poetry_environment(user_home(), workspace)).workspace


def discard(home: Path, conversation_id: str) -> None:
    """Remove a deleted conversation's worktree, if it has one and no work would be lost."""
    if worktree := read_worktree(home / WORKTREES_FOLDER / conversation_id):
        from handrail.workspace.worktree_git import remove_worktree

        remove_worktree(worktree)


async def commit_run(context: RunContext, commits: Commits, run: Run) -> None:
    """After a crash this finds nothing more to commit, and logs the commit that was made."""
    from handrail.workspace.worktree_git import commit_worktree

    journal, worktree = context.chat.journal, commits.worktree
    run = context.runs.all[undone.run_id or run.id] if (undone := commits.undone) else run
    message = await asyncio.to_thread(_message, folder_of(context.settings.home, run), run)
    if undone:
        message = _subject_and_body(f"{'Redo' if undone.redo else 'Undo'}: {message.splitlines()[0]}")
    message = encodable(mask(f"{message}\n\nHandrail-Run: {run.id}\n", journal.secrets)).replace("\0", "")
    try:
        made = await asyncio.to_thread(commit_worktree, worktree, message)
    except HandrailError as error:
        fault = encodable(str(error))
        failed = WorktreeCommitted(run_id=run.id, commit=commits.latest and commits.latest.commit, fault=fault)
        await journal.commit(failed, Notice(text=fault, level="error"))
    else:
        await journal.commit(WorktreeCommitted(run_id=run.id, commit=made.id, left_out=_shown(made.left_out)))


def _message(run_dir: Path, run: Run) -> str:
    start = run.start
    if start.feedback:
        return _subject_and_body(f"Revise {start.feedback.stage}: {start.feedback.text}")
    for name in MESSAGE_FILES:
        with suppress(OSError), io.TextIOWrapper(open_file(run_dir / name, exact=True), "utf-8-sig", "replace") as file:
            if text := file.read(_LONGEST_MESSAGE).lstrip("# \n").rstrip():
                return _subject_and_body(text)
    summaries = {it.visit.stage.name: it.report.summary for it in run.history if it.report.summary}
    stages = "\n".join(f"- {name}: {one_line(summary, 300)}" for name, summary in summaries.items())
    return _subject_and_body(f"{start.task.strip() or f'Run {run.workflow.name}'}\n\n{stages}"[:_LONGEST_MESSAGE])


def _subject_and_body(text: str) -> str:
    """A first line that is too long for a subject is given whole in the body."""
    first, _, rest = text.strip().partition("\n")
    body = rest if len(first) <= _SUBJECT_LENGTH else text
    return f"{one_line(first, _SUBJECT_LENGTH)}\n\n{body.strip()}".strip()

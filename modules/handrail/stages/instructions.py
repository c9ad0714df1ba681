"""A project's instructions for agents, `AGENTS.md` or else `CLAUDE.md`: reading them, and the copies in the log.

Agents are only ever given a logged copy. The files are read when a person speaks or starts a run, and never while a run
is live, so an agent that edits them does not instruct its own reviewer. They go to the model's provider unasked, and a
cloned repository's may link to anything, so only a document that the file tools could read too is followed.
"""

import io
import os
import re
from pathlib import Path

from handrail.base.events import Event, Fact, Notice
from handrail.base.repository import project_folders
from handrail.base.values import Value
from handrail.run.events import RunStarted
from handrail.tools.paths import Paths, printable, real
from handrail.tools.tool import Access, ToolError
from handrail.workspace.descriptors import open_file
from handrail.workspace.worktree import origin_of

MAX_BYTES = 48_000
"""The most that a model is given of all the files together."""
MAX_IMPORTS = 20

_NAMES = ("AGENTS.md", "CLAUDE.md")
_DOCUMENT = re.compile(r"(\.(md|mdc|markdown|rst)|rules)\Z", re.IGNORECASE)
_IMPORT = re.compile(r"^@([^\s\0]+\.md)[ \t]*$", re.MULTILINE)
"""Claude Code's way to include another file."""


class InstructionFile(Value):
    path: str
    """Relative to the workspace, such as `../../AGENTS.md`."""
    text: str


class InstructionsRead(Fact):
    """The instruction files differ from the last copy in the log. The outermost comes first."""

    TYPE = "instructions_read"
    files: tuple[InstructionFile, ...] = ()


class InstructionLog:
    def __init__(self) -> None:
        self.latest: tuple[InstructionFile, ...] = ()
        self.at_start: dict[str, tuple[InstructionFile, ...]] = {}
        """The copy that each run started with, by its `first_id`, so that its revisions keep the same."""
        self.notices: set[str] = set()
        """What the user has been told, so that nothing about the files is said twice."""

    def apply(self, event: Event) -> None:
        match event.fact:
            case InstructionsRead(files=files):
                self.latest = files
            case RunStarted(run_id=run_id, parent=None):
                self.at_start[run_id] = self.latest
            case Notice(text=text):
                self.notices.add(text)


class _UnusableError(Exception):
    """Says why, in words that follow the file's name."""


def read_instructions(
    workspace: Path, data_folder: Path, *, confined: bool, hidden: tuple[Path, ...] = ()
) -> tuple[list[InstructionFile], list[str]]:
    """The files from the repository's root down to the workspace, and a notice for each that had to be skipped.

    A worktree takes those of the user's checkout, which need not be committed.
    """
    folders = [real(workspace)] if confined else project_folders(origin_of(data_folder, workspace))
    reader = _Reader(Paths(data_folder), folders[-1])
    for folder in folders:
        bounds = Access(folder if folder == folders[-1] else folders[0], confined=confined, hidden=hidden)
        for name in _NAMES:
            if os.path.lexists(folder / name) and reader.take(folder / name, bounds):
                break
    return reader.files, reader.notices


class _Reader:
    def __init__(self, paths: Paths, workspace: Path) -> None:
        self.files: list[InstructionFile] = []
        self.notices: list[str] = []
        self._paths = paths
        self._workspace = workspace
        self._seen: dict[Path, bool] = {}
        """Whether each real file was of use. One that several names lead to is taken once."""
        self._imports = 0

    def take(self, path: Path, bounds: Access) -> bool:
        """Add a file and those that it imports. False if it is empty or was skipped."""
        target, name = real(path), printable(os.path.relpath(path, self._workspace))
        if target in self._seen:
            return self._seen[target]
        try:
            text = self._read(target, bounds).strip()
        except _UnusableError as why:
            self.notices.append(f"{name} {why}, so its instructions were skipped.")
            text = ""
        self._seen[target] = bool(text)
        if _IMPORT.sub("", text).strip():
            self.files.append(InstructionFile(path=name, text=text))
        for imported in _IMPORT.findall(text):
            self._imports += 1
            if self._imports > MAX_IMPORTS:
                self.notices.append(f"Only {MAX_IMPORTS} imports are followed, so some in {name} were skipped.")
                break
            self.take(target.parent / os.path.expanduser(imported), bounds)
        return bool(text)

    def _read(self, target: Path, bounds: Access) -> str:
        if not target.is_relative_to(bounds.workspace):
            inside = "workspace" if bounds.workspace == self._workspace else "repository"
            raise _UnusableError(f"leads out of the {inside}")
        try:
            self._paths.locate(str(target), bounds)
        except ToolError as error:
            raise _UnusableError("leads to a hidden place") from error
        if not _DOCUMENT.search(target.name):
            raise _UnusableError(f"leads to {printable(target.name)}, which is not a document")
        try:
            with io.TextIOWrapper(open_file(target, exact=True), encoding="utf-8-sig") as file:
                # More than any model is given, so that the prompt's maker sees that the file has to be cut.
                text = file.read(MAX_BYTES + 1000)
        except OSError as error:
            raise _UnusableError(f"can't be read ({error.strerror})") from error
        except UnicodeError as error:
            raise _UnusableError("is not saved as UTF-8 text") from error
        if "\0" in text:
            raise _UnusableError("is not saved as UTF-8 text")
        return text

"""One name in the library, as an editor changes it: the files that run, a draft of them, and their versions.

The files that run are the ordinary ones, which anyone may edit on disk. A draft is a copy of the folder that nothing
runs unasked. Each change names the hash that it started from, which covers both.

The draft's *base* is the published files that it began from, or that were last merged into it. Work that a change
replaces is kept: published files as a version, and anything else as a snapshot.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from handrail.authoring.editor.merging import Merge, Side, differing, merge
from handrail.authoring.library import Library, LibraryEntry, Origin
from handrail.authoring.versions import SnapshotReason, Snapshots, Versions
from handrail.base.errors import ConflictError, ForbiddenError, NotFoundError, StoreError, UsageError
from handrail.base.files import locked, replace_file
from handrail.base.repository import holds_git
from handrail.workflow.files import FILE_NAME, Source
from handrail.workflow.folder import Files, hash_of, read_files, write_file, write_files
from handrail.workflow.hints import code, listing
from handrail.workflow.parser import InvalidWorkflowError, Loaded, load_workflow
from handrail.workflow.problems import Problem
from handrail.workflow.terms import name_fault


@dataclass(frozen=True)
class Contents:
    published: Files | None
    draft: Files | None
    base: str
    """The hash of the published files that the draft began from."""

    @property
    def working(self) -> Files:
        return (self.published if self.draft is None else self.draft) or {}

    @cached_property
    def published_hash(self) -> str:
        return "" if self.published is None else hash_of(self.published)

    @cached_property
    def hash(self) -> str:
        if self.draft is None:
            return self.published_hash
        return hashlib.sha256(f"{hash_of(self.draft)} {self.published_hash}".encode()).hexdigest()

    @property
    def is_stale(self) -> bool:
        return self.draft is not None and self.published_hash not in ("", self.base)


class EditableWorkflow:
    def __init__(self, library: Library, name: str, entry: LibraryEntry | None, history: Path | None = None) -> None:
        self.name = name
        self.origin: Origin = entry.source if entry else "user"
        self.published = entry.path if entry else None
        self._library = library
        self._history = history or library.history(name, self.origin, self.published)
        self._draft = self._history / "draft"
        self.versions = Versions(self._history)
        self.snapshots = Snapshots(self._history / "kept")

    @property
    def has_draft(self) -> bool:
        return self._draft.is_dir()

    @property
    def exists(self) -> bool:
        return self.has_draft or self.published is not None

    @property
    def working(self) -> Path:
        """The draft's folder or, with no draft, the published workflow."""
        return self._draft if self.has_draft or self.published is None else self.published

    def read(self) -> Contents:
        published = read_files(Source.at(self.published)) if self.published else None
        if not self.has_draft:
            return Contents(published, None, "")
        return Contents(published, read_files(Source.at(self._draft)), self._base)

    def load(self, text: str | None = None) -> Loaded:
        """The working copy, or `text` as if it were its WORKFLOW.md."""
        path = self.working if self.exists else self._draft / "new.md"
        loaded = self._library.load(path, text)
        if loaded.workflow is None or loaded.name == self.name:
            return loaded
        message = f"`name` must stay {code(self.name)}. For another name, duplicate the workflow."
        problem = Problem(level="error", line=1, message=message, path=("name",))
        return replace(loaded, workflow=None, problems=(problem, *loaded.problems))

    def save(self, now: Contents, files: Files) -> None:
        """Make these files the draft. If they are the same as the published ones, the draft is discarded."""
        if files == now.published:
            self.discard()
        elif now.draft is None:
            self._set_base(now.published or {})
            _write_atomically(self._draft, files, self._history / "fresh")
        else:
            write_files(self._draft, files, now.draft)

    def replace(self, now: Contents, files: Files, reason: SnapshotReason) -> None:
        """Replace the draft by these files, and keep a snapshot of it. With no files, the workflow is gone."""
        if now.draft is not None and now.draft != files:
            self._keep(now.draft, files, reason)
        if files:
            self.save(now, files)
        else:
            self._set_base(now.working)
            self.discard()

    def restore(self, now: Contents, files: Files) -> None:
        self.replace(now, files, "restore")
        # Or the next merge would bring back what has changed on disk, and the draft would not be these files.
        self._set_base(now.published or {})

    def conflict(self, now: Contents, edited: Merge) -> Merge:
        """What a person has to settle next: `edited`, else its merge with what has changed on disk."""
        if edited.conflicts or not now.is_stale:
            return edited
        return merge(self.base_files(), edited.mine, now.published or {})

    def take_in(self, now: Contents, edited: Merge, winner: Side | None = None) -> None:
        """Save an editor's edits, and merge in what has changed on disk. `winner` settles what `conflict` gives.

        Edits that overlap are refused. A draft that overlaps the disk is saved, and stays stale.
        """
        edited.settled(winner)
        merged = self.conflict(now, edited)
        if merged.conflicts and winner is None:
            self.save(now, edited.mine)
            return
        files = merged.settled(winner)
        if merged.conflicts:
            self._keep(merged.mine if winner == "theirs" else merged.theirs, files, "conflict")
        self.save(now, files)
        has_merged_disk = now.is_stale and not edited.conflicts
        if now.published and (has_merged_disk or not (self.has_draft or self.origin == "built-in")):
            self._set_base(now.published)

    def discard(self) -> None:
        gone = self._history / "fresh"
        shutil.rmtree(gone, ignore_errors=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(self._draft.rename(gone))

    def publish(self, by: str, note: str = "", *, overwrite: bool = False) -> None:
        now = self.read()
        self.load().require(Path(FILE_NAME))
        if now.is_stale and not overwrite:
            changed = listing(differing(self.base_files() or now.working, now.published or {}))
            raise ConflictError(f"{code(self.name)} changed on disk after this draft began. Compare {changed} first.")
        had = None if self.origin == "built-in" else now.published
        target = self._library.folders["user"] / self.name if had is None else self.published
        assert target
        if target.is_file() and len(now.working) > 1:
            target, had = target.with_name(self.name), None
        if had is None and os.path.lexists(target):
            raise ConflictError(f"{target} holds something else. Move it, or duplicate this under another name.")
        if had is not None and target.is_dir():
            _check_links(target, had, now.working)
        if now.draft is not None:
            self._keep_published(now.published, now.working, "publish")
        self.versions.add(now.working, by, note)
        if had is None:
            _write_atomically(target, now.working, target.with_name(f".{target.name}.new"))
            if self.published and self.origin != "built-in":
                self.published.unlink()
        elif target.is_dir():
            write_files(target, now.working, had)
        elif had != now.working:
            write_file(target, now.working[FILE_NAME])
        self.discard()

    def delete(self) -> None:
        """Delete the workflow and its draft. Its versions stay, so that a number never changes its meaning."""
        path = self.published
        if self.origin == "built-in":
            raise ForbiddenError(f"{code(self.name)} is built in, so it can't be deleted.")
        if path and not path.is_symlink() and holds_git(path):
            raise ConflictError(f"{path} holds a git repository. Delete it by hand.")
        with suppress(InvalidWorkflowError):
            published = read_files(Source.at(path)) if path else None
            self._keep_published(published, {}, "delete")
            self._set_base(published or {})
        with suppress(InvalidWorkflowError):
            if self.has_draft:
                self._keep(draft := read_files(Source.at(self._draft)), {}, "delete")
                self._set_base(draft)
        if path and path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        elif path:
            path.unlink()
        self.discard()

    @property
    def _base(self) -> str:
        path = self._history / "base"
        return path.read_text() if path.exists() else ""

    def base_files(self) -> Files:
        """The files that the draft began from. 0.1.0 stored only their hash, so a version may have to supply them."""
        if (files := self.snapshots.get(self._base)) is not None:
            return files
        numbers = (str(it.number) for it in self.versions.all() if it.hash == self._base)
        with suppress(StopIteration, StoreError):
            return self.versions.files(next(numbers))
        return {}

    def _set_base(self, files: Files) -> None:
        digest = hash_of(files)
        if digest != self._base or not self.snapshots.has(digest):
            self.snapshots.put(files)
            replace_file(self._history / "base", digest)
            self.snapshots.prune(digest)

    def _keep(self, files: Files, successor: Files, reason: SnapshotReason) -> None:
        self.snapshots.put(files, reason, differing(files, successor))
        self.snapshots.prune(self._base)

    def _keep_published(self, published: Files | None, successor: Files, reason: SnapshotReason) -> None:
        """Keep published files that are about to go: as a version, or as a snapshot if they are one broken file."""
        if not (published and self.published) or self.origin == "built-in":
            return
        if len(published) > 1 or load_workflow(self.published).workflow:
            self.versions.add(published, None)
        else:
            self._keep(published, successor, reason)


def _write_atomically(folder: Path, files: Files, scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    write_files(scratch, files)
    scratch.rename(folder)


def _check_links(folder: Path, had: Files, files: Files) -> None:
    """Refuse a draft that changes only one name of a linked file: it has a copy for each, and the disk has one."""
    first: dict[str, str] = {}
    for name in had:
        if name in files or not (folder / name).is_symlink():
            other = first.setdefault(os.path.realpath(folder / name), name)
            if files.get(name) != files.get(other):
                raise ConflictError(
                    f"{code(other)} and {code(name)} are one file on disk, through a link, and differ in the draft. "
                    "Change both alike, or replace the link by a copy."
                )


def open_workflow(library: Library, name: str, *, new: bool = False) -> EditableWorkflow:
    """Open a workflow for editing. With `new`, it need not exist yet."""
    entry = library.entry(name)
    if entry is None and (fault := name_fault(name)):
        raise (UsageError if new else NotFoundError)(f"The name {code(name)} {fault}.")
    if entry and not library.holds(entry):
        raise ForbiddenError(f"{entry.path} is a link that leaves the workspace, or can't be read. Edit it on disk.")
    workflow = EditableWorkflow(library, name, entry)
    if not (new or workflow.exists):
        raise NotFoundError(f"There is no workflow called {code(name)}.")
    return workflow


def deleted_files(library: Library, name: str, origin: Origin) -> Files:
    """The files of a workflow that has been deleted, as an editor last had them."""
    for history in () if name_fault(name) else library.histories(name, origin):
        gone = EditableWorkflow(library, name, None, history)
        if files := gone.read().working or gone.base_files():
            return files
    raise NotFoundError(f"Nothing is left of {code(name)}. Copy your text into a new workflow.")


def unpublished(library: Library) -> list[EditableWorkflow]:
    """The workflows that have only a draft."""
    names = {draft.parent.name for draft in library.history("", "user").glob("[!@]*/draft/")}
    names -= {entry.name for entry in library.entries()} if names else set()
    return [EditableWorkflow(library, name, None) for name in sorted(names, key=str.casefold)]


@contextmanager
def library_lock(library: Library) -> Iterator[None]:
    """Allow one change to the library at a time, across processes."""
    try:
        with locked(library.history("", "user")):
            yield
    except OSError as error:
        raise StoreError(f"Can't write {error.filename}: {error.strerror}. Check its space and permissions.") from error

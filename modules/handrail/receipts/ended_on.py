"""The files that a run began and ended on, as git would commit them. They come from its checkpoints."""

import os
from pathlib import Path
from typing import Any

from handrail.base.errors import ConflictError
from handrail.base.secret_files import is_env_file
from handrail.base.test_results import Names
from handrail.receipts.commits import Commits
from handrail.receipts.listing import (
    RECEIPTS,
    SUBMODULE,
    Listing,
    digest_of,
    mode_of,
    pack,
    split,
    with_lf,
)
from handrail.run.changes import RunBeganOn, RunEndedOn
from handrail.workspace.blobs import blob_id, unstored_blob_id
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Entry, folders_above, shown
from handrail.workspace.lending import is_cache, is_environment
from handrail.workspace.worktree import origin_of, worktree_of

_UNKNOWN = "0" * 40


class RunListings:
    def __init__(self, checkpoints: Checkpoints, began: RunBeganOn | None, ended: RunEndedOn) -> None:
        self._checkpoints, self._began, self._ended = checkpoints, began, ended
        self._origin = origin = origin_of(checkpoints.home, checkpoints.workspace)
        folder = began.folder if began else "."
        top = (origin, *origin.parents)[min(len(Path(folder).parts), len(origin.parents))]
        # A confined user's repository could name any file of the server.
        self._commits = None if checkpoints.confined else Commits.at(top, folder)
        self._base = self._commits.files(began.base) if self._commits and began and began.base else None
        self._borrowed = self._borrowed_places()
        self._ids: dict[tuple[str, str], tuple[str, str]] = {}

    def describe(self) -> dict[str, Any]:
        """The statement's `files`. Raises `ConflictError` if the content of one is no longer known."""
        (end, as_written), submodules = self._listing(self._ended.checkpoint), self._submodules()
        if unknown := [shown(os.fsdecode(path)) for path, it in end.items() if it[7:].decode() == _UNKNOWN]:
            raise ConflictError(
                f"No checkpoint holds {Names.of(unknown).listed()}, which is too large or unreadable, and nothing "
                "shows what it held when the run ended. Have git ignore it, and run the workflow again."
            )
        parts, start = split(end, submodules), None
        if self._began and self._checkpoints.has_workspace(self._began.checkpoint):
            start = split(self._listing(self._began.checkpoint)[0], submodules)[b""]
        return {
            "start": None if start is None else {"sha256": digest_of(start)},
            "end": {"sha256": digest_of(parts[b""])},
            "count": len(end),
            "uncommitted_at_start": None if start is None else self._uncommitted(start),
            "submodules": [self._submodule(path, commit, parts[path]) for path, commit in submodules.items()],
            "borrowed": sorted(self._borrowed),
            "names": pack(end, as_written),
        }

    def _submodules(self) -> dict[bytes, str]:
        return {os.fsencode(path): commit for path, commit in self._ended.submodules.items()}

    def _submodule(self, path: bytes, commit: str, files: Listing) -> dict[str, Any]:
        """`is_clean` says that the commit stands for its files, so that a checkout which lacks them can be verified."""
        commits = Commits.at(self._origin / os.fsdecode(path)) if files else None
        committed = commits.files(commit) if commits else None
        return {
            "path": os.fsdecode(path),
            "commit": commit,
            "sha256": digest_of(files) if files else None,
            "is_clean": not files or (committed is not None and _without_submodules(committed) == files),
        }

    def _uncommitted(self, start: Listing) -> dict[str, Any] | None:
        if self._base is None:
            return None
        paths = sorted({path for path, _ in _without_submodules(self._base).items() ^ start.items()})
        return Names.of(shown(os.fsdecode(it)) for it in paths).model_dump()

    def _borrowed_places(self) -> set[str]:
        """What a worktree was lent although the project does not ignore it. Its commit leaves these out."""
        if (worktree := worktree_of(self._checkpoints.home, self._checkpoints.workspace)) is None:
            return set()
        lent = (it for it in worktree.lent if is_env_file(it) or is_cache(it) or is_environment(worktree.checkout / it))
        return {os.path.relpath(it, worktree.subfolder) for it in lent if Path(it).is_relative_to(worktree.subfolder)}

    def _listing(self, checkpoint: str) -> tuple[Listing, dict[bytes, bytes]]:
        """The files, and the id as written of each whose line ends git converts."""
        left_out, listing, as_written = {*self._borrowed, RECEIPTS.decode()}, Listing(), dict[bytes, bytes]()
        entries = list(self._checkpoints.files(checkpoint))
        with self._checkpoints.reading() as objects:
            for name, entry in entries:
                if name.startswith("/") or (entry.is_folder and entry.is_stored):
                    continue
                if name in self._borrowed or not left_out.isdisjoint(folders_above(name)):
                    continue
                if (name, entry.id) not in self._ids:
                    data = objects.get(entry.id) if entry.is_stored else None
                    self._ids[name, entry.id] = self._ids_of(name, entry, data)
                stored, written = self._ids[name, entry.id]
                listing[path := os.fsencode(name)] = b"%s %s" % (mode_of(entry.mode), stored.encode())
                if written != stored:
                    as_written[path] = written.encode()
        return listing, as_written

    def _ids_of(self, name: str, entry: Entry, data: bytes | None) -> tuple[str, str]:
        """The file's id as git stores it, and as it is written."""
        if data is None:
            found = self._ended.large.get(entry.id) or unstored_blob_id(self._checkpoints.locate(name), entry)
            return found or _UNKNOWN, found or _UNKNOWN
        path, written = os.fsencode(name), blob_id(data)
        converted = with_lf(data) if entry.is_file and self._commits else None
        if converted and self._commits and self._commits.converts(path, data, (self._base or {}).get(path)):
            return blob_id(converted), written
        return written, written


def _without_submodules(listing: Listing) -> Listing:
    return {path: it for path, it in listing.items() if not it.startswith(SUBMODULE)}

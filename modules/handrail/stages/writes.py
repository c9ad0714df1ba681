"""Who wrote a file: the changes that a conversation's calls recorded, looked up by path."""

from collections.abc import Iterable
from typing import NamedTuple

from handrail.run.changes import FilesChanged, Recorded
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Change, files_only, shown


class Write(NamedTuple):
    """What one call did to one file."""

    call: FilesChanged
    change: Change

    @property
    def by_check(self) -> bool:
        return self.call.by == "check"


def standing_changes(checkpoints: Checkpoints, call: Recorded) -> list[Change]:
    changes = checkpoints.changes(call.fact.change)
    return changes if call.only is None else [it for it in changes if shown(it.path) in call.only]


class WriteIndex:
    def __init__(self, checkpoints: Checkpoints, calls: Iterable[Recorded]) -> None:
        """This reads the calls' changes from disk, so make it in a thread."""
        facts = [it.fact for it in calls]
        self._by_path: dict[str, list[Write]] = {}
        stored = checkpoints.many_changes(it.change for it in facts) if facts else []
        for call, changes in zip(facts, stored, strict=True):
            for change in files_only(changes):
                self._by_path.setdefault(change.path, []).append(Write(call, change))

    def of_path(self, path: str) -> list[Write]:
        """The writes to a file, oldest first."""
        return self._by_path.get(path, [])

    def of_change(self, change: Change) -> list[Write]:
        """The writes that left the file just as the change does."""
        return [it for it in self.of_path(change.path) if it.change.new == change.new]

    def is_made_by_check(self, path: str) -> bool:
        return any(it.by_check and it.change.old is None for it in self.of_path(path)[:1])

    def overall(self, path: str) -> Change | None:
        """The change from before a file's first write to after its last. None if it has no writes."""
        writes = self.of_path(path)
        return Change(path, writes[0].change.old, writes[-1].change.new) if writes else None

    def changes(self) -> list[Change]:
        """The overall change of each file that the writes left different."""
        return [it for it in map(self.overall, self._by_path) if it and it.old != it.new]

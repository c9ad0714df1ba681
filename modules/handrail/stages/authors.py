"""Which of a conversation's calls changed each file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from handrail.run.changes import FilesChanged, Recorded
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Change, files_only, shown


class Write(NamedTuple):
    call: FilesChanged
    change: Change


def writes_by_path(checkpoints: Checkpoints, calls: Iterable[FilesChanged]) -> dict[str, list[Write]]:
    """In the order of the calls."""
    found = defaultdict(list)
    for call in calls:
        for change in files_only(checkpoints.changes(call.change)):
            found[change.path].append(Write(call, change))
    return dict(found)


class Authors:
    """Who changed the files after the event `since`."""

    def __init__(self, checkpoints: Checkpoints, log: Sequence[Recorded], since: int) -> None:
        self._later = [it for it in log if it.seq > since]
        self._calls = [it.fact for it in self._later if it.stands]
        self._undone = writes_by_path(checkpoints, (it.fact for it in log if it.seq < since and not it.stands))
        self.writes = writes_by_path(checkpoints, self._calls)

    def has_undone(self, visits: Collection[str]) -> bool:
        return any(it.only is not None and it.fact.visit in visits for it in self._later)

    def others(self, change: Change, own: Collection[str]) -> str | None:
        """In words, who had a hand in the change besides the agents and commands of the `own` visits."""
        name, writes, start, names = shown(change.path), self.writes.get(change.path, []), change.old, []
        if (undone := self._undone.get(change.path)) and undone[-1].change.new == start:
            start, names = undone[0].change.old, ["the undoing of earlier work"]
        if change.is_stored:
            calls = [it.call for it in writes]
            left, found = [start, *(it.change.new for it in writes)], [*(it.change.old for it in writes), change.new]
            is_explained = left == found and not any(name in it.unsure for it in calls)
        else:
            calls = [it for it in self._calls if name in it.uncovered]
            is_explained = bool(calls)
        theirs = [it for it in calls if it.by == "check" or it.visit not in own]
        names += ("a check" if it.by == "check" else f"stage {it.stage}" if it.stage else "the chat" for it in theirs)
        names += ["no recorded call, so perhaps the user or another program"] * (not is_explained)
        lead = "in part by" if len(theirs) < len(calls) else "by"
        return f"{lead} {' and by '.join(dict.fromkeys(names))}" if names else None

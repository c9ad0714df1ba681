"""What the tools of another program, a host, change: the difference across each call that it tells of.

A call may begin in one process and end in another, and neither holds the conversation. So the calls wait in a file
until whoever holds it next logs them. A host's hooks load this file, so it imports little.
"""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from handrail.base.files import locked, replace_file
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Entry
from handrail.workspace.objects import CheckpointError
from handrail.workspace.steps import step_between

STRETCH = ""
"""The key of what stands in for the calls of a host that tells of none: all between two of its calls to Handrail."""


@dataclass
class _Open:
    key: str
    run_dir: str
    only: Sequence[str] | None
    unsure: bool
    before: str = ""
    ignored: Sequence[str] = ()
    claimed: dict[str, Any] = field(default_factory=dict)
    """The entries that calls beside it were recorded as leaving, so that no change is counted twice."""


@dataclass
class Ended:
    id: str
    change: str
    """Names the stored list of its changes."""
    uncovered: list[str]
    unsure: bool
    """The user may well have had a part in them."""


@dataclass
class _Calls:
    open: list[_Open] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)
    tells_calls: bool = False


class HostCalls:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._file = checkpoints.notes_folder / "host"

    def begin(self, key: str, run_dir: str, only: Sequence[str] | None = None, *, unsure: bool = False) -> None:
        """`run_dir` is the name of the run's folder. `only` are the files that the call writes, if that is known."""
        with self._changing() as calls:
            if key != STRETCH:
                _take_calls_as_told(calls)
            elif calls.tells_calls or calls.open:
                return
            before = self._take(call := _Open(key, run_dir, only, unsure))
            call.before, call.ignored = before.id, before.ignored
            calls.open.append(call)

    def expect_calls(self) -> None:
        """The host has shown that it tells of each call, so nothing that changes between them is its doing."""
        if not self._read().tells_calls:
            with self._changing() as calls:
                _take_calls_as_told(calls)

    def end(self, key: str, *, unsure: bool = False) -> bool:
        """Ends the oldest open call with that key. False if there is none."""
        if all(it.key != key for it in self._read().open):
            return False
        with self._changing() as calls:
            if (call := next((it for it in calls.open if it.key == key), None)) is None:
                return False
            calls.open.remove(call)
            before, touched = Checkpoint(call.before, tuple(call.ignored)), None if call.only is None else {*call.only}
            step = step_between(self._checkpoints, before, self._take(call), touched)
            claimed = {path: it and Entry(*it) for path, it in call.claimed.items()}
            changes = [it._replace(old=claimed.get(it.path, it.old)) for it in step.changes]
            if (changes := [it for it in changes if it.old != it.new]) or step.uncovered:
                stored = self._checkpoints.keep_changes(changes)
                calls.ended.append(Ended(os.urandom(6).hex(), stored, step.uncovered, unsure or call.unsure))
            for other in calls.open:
                other.claimed |= {it.path: it.new for it in changes}
        return True

    def ended(self) -> list[Ended]:
        return self._read().ended

    def forget(self, logged: Collection[str]) -> None:
        with self._changing() as calls:
            calls.ended = [it for it in calls.ended if it.id not in logged]

    def drop_open(self) -> None:
        """A call that never ended may have been declined, and what changed since may be anybody's."""
        if self._read().open:
            with self._changing() as calls:
                calls.open = []

    def _take(self, call: _Open) -> Checkpoint:
        if call.only is not None:
            return self._checkpoints.take_only(call.only)
        return self._checkpoints.take(self._checkpoints.locate(f"/{call.run_dir}"))

    def _read(self) -> _Calls:
        try:
            data = json.loads(self._file.read_bytes())
        except (FileNotFoundError, ValueError):
            return _Calls()
        return _Calls([_Open(**it) for it in data["open"]], [Ended(**it) for it in data["ended"]], data["tells_calls"])

    @contextmanager
    def _changing(self) -> Iterator[_Calls]:
        try:
            with locked(self._file.parent):
                yield (calls := self._read())
                replace_file(self._file, json.dumps(asdict(calls)))
        except OSError as error:
            raise CheckpointError(f"Can't write {self._file}: {error.strerror}.") from error


def _take_calls_as_told(calls: _Calls) -> None:
    calls.open, calls.tells_calls = [it for it in calls.open if it.key != STRETCH], True

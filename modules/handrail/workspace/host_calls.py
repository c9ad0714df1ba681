"""What the tools of another program, a host, change: the difference across each call that it tells of.

A call may begin in one process and end in another, and neither holds the conversation. So the calls wait in a file
until whoever holds it next logs them. A host's hooks load this file, so it imports little.
"""

import json
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from handrail.base.files import locked, replace_file
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Entry
from handrail.workspace.objects import CheckpointError
from handrail.workspace.steps import Step, step_between

STRETCH = ""
"""The key of what stands in for the calls of a host that tells of none: all between two of its calls to Handrail."""


_MOST_OPEN = 32
"""How many open calls are remembered. There is a limit because a call that the user declines never ends."""


@dataclass
class _Open:
    key: str
    run_dir: str
    only: Sequence[str] | None
    unsure: bool
    id: str = field(default_factory=lambda: os.urandom(6).hex())
    before: str = ""
    ignored: Sequence[str] = ()
    began_ns: int = field(default_factory=time.time_ns)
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
    moved: list[str]


@dataclass
class _Calls:
    open: list[_Open] = field(default_factory=list)
    ended: list[Ended] = field(default_factory=list)
    tells_calls: bool = False
    too_large: dict[str, str] = field(default_factory=dict)
    """Why the workspace was left out, by run folder, so that each new process need not find that out again."""


class HostCalls:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._file = checkpoints.notes_folder / "host"

    @property
    def tells_calls(self) -> bool:
        return self._read().tells_calls

    def too_large(self, run_dir: str) -> str | None:
        return self._read().too_large.get(run_dir)

    def expect_calls(self) -> None:
        """The host has shown that it tells of each call, so nothing that changes between them is its doing."""
        if not self.tells_calls:
            with self._changing() as calls:
                calls.open, calls.tells_calls = [], True

    def begin(self, key: str, run_dir: str, only: Sequence[str] | None = None, *, unsure: bool = False) -> None:
        """`run_dir` is the name of the run's folder. `only` are the files that the call writes, if that is known."""
        if key != STRETCH:
            self.expect_calls()
        elif (calls := self._read()).tells_calls or calls.open:
            return
        with self._changing() as calls:
            before = self._take(calls, call := _Open(key, run_dir, only, unsure))
            call.before, call.ignored = before.id, before.ignored
            calls.open = [*calls.open, call][-_MOST_OPEN:]

    def end(self, key: str, *, unsure: bool = False) -> bool:
        """Record what the open call with that key has changed. False if there is no such call."""
        if all(it.key != key for it in self._read().open):
            return False
        with self._changing() as calls:
            for call in [it for it in calls.open if it.key == key]:
                calls.open.remove(call)
                step = self._step(calls, call)
                calls.ended += self._as_ended(call, step, unsure=unsure or call.unsure)
                for other in calls.open:
                    other.claimed |= {it.path: it.new for it in step.changes}
        return True

    def drop_stretch(self, *, if_unsure: bool = False) -> None:
        """Forget an open stretch, which has turned out to be the user's time."""
        if any(it.key == STRETCH and (it.unsure or not if_unsure) for it in self._read().open):
            with self._changing() as calls:
                calls.open = [it for it in calls.open if it.key != STRETCH]

    def unlogged(self, *, so_far: bool = False) -> list[Ended]:
        """The calls that have ended, and with `so_far`, an open stretch as if somebody else ended it now."""
        calls = self._read()
        stretches = (it for it in calls.open if so_far and it.key == STRETCH)
        return calls.ended + [end for it in stretches for end in self._as_ended(it, self._step(calls, it), unsure=True)]

    def forget(self, logged: Collection[str]) -> None:
        with self._changing() as calls:
            calls.ended = [it for it in calls.ended if it.id not in logged]

    def _step(self, calls: _Calls, call: _Open) -> Step:
        before, touched = Checkpoint(call.before, tuple(call.ignored)), None if call.only is None else set(call.only)
        step = step_between(self._checkpoints, before, self._take(calls, call), touched, call.began_ns)
        return step.less({path: it and Entry(*it) for path, it in call.claimed.items()})

    def _as_ended(self, call: _Open, step: Step, *, unsure: bool) -> list[Ended]:
        if not (step.changes or step.uncovered):
            return []
        return [Ended(call.id, self._checkpoints.keep_changes(step.changes), step.uncovered, unsure, list(step.moved))]

    def _take(self, calls: _Calls, call: _Open) -> Checkpoint:
        if call.only is not None:
            return self._checkpoints.take_only(call.only)
        run_dir = self._checkpoints.locate(f"/{call.run_dir}")
        taken = self._checkpoints.take(run_dir, workspace=call.run_dir not in calls.too_large)
        if taken.too_large:
            calls.too_large[call.run_dir] = taken.too_large
        return taken

    def _read(self) -> _Calls:
        try:
            data = json.loads(self._file.read_bytes())
        except (FileNotFoundError, ValueError):
            return _Calls()
        lists = {"open": [_Open(**it) for it in data["open"]], "ended": [Ended(**it) for it in data["ended"]]}
        return _Calls(**data | lists)

    @contextmanager
    def _changing(self) -> Iterator[_Calls]:
        try:
            with locked(self._file.parent):
                yield (calls := self._read())
                replace_file(self._file, json.dumps(asdict(calls)))
        except OSError as error:
            raise CheckpointError(f"Can't write {self._file}: {error.strerror}.") from error

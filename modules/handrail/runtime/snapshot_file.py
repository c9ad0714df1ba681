"""The file in `workflow_states/` that shows people and scripts where a conversation's run stands."""

import asyncio
import logging
import time
from pathlib import Path

from handrail.base.files import replace_file
from handrail.runtime.state import State

_ENGINE_STEP_SECONDS = 0.25
"""The engine may do thousands of stages in a second, so the file follows those at intervals, which grow with it."""

_log = logging.getLogger(__name__)


def snapshot_file(home: Path, conversation_id: str) -> Path:
    return home / "workflow_states" / f"{conversation_id}.json"


class SnapshotFile:
    """Nothing reads the file back, so a failure to write it stops nothing."""

    def __init__(self, state: State, home: Path) -> None:
        self._state = state
        self._path = snapshot_file(home, state.id)
        self._written: tuple[object, object] = (None, None)
        self._rest_until = 0.0
        self._later: asyncio.TimerHandle | None = None

    def write(self, *, busy: bool) -> None:
        run = self._state.runs.current
        progress = run and (run.id, run.status, run.moved_seq, busy), run and (run.spent.steps, len(run.history))
        if progress == self._written:
            return
        began = time.monotonic()
        if progress[0] == self._written[0] and began < self._rest_until:
            self._later = self._later or asyncio.get_running_loop().call_later(self._rest_until - began, self._catch_up)
            return
        if self._later:
            self._later.cancel()
        self._later = None
        try:
            replace_file(self._path, self._state.snapshot(busy=busy).model_dump_json(indent=2) + "\n")
            rest = max(_ENGINE_STEP_SECONDS, 50 * (time.monotonic() - began))
            self._written, self._rest_until = progress, time.monotonic() + rest
        except OSError as error:
            _log.warning("Can't write %s: %s", self._path, error)

    def _catch_up(self) -> None:
        self._rest_until = 0.0
        self.write(busy=True)

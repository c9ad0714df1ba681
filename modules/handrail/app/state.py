"""A conversation, folded from its log. Readers and the writer hold the same thing."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from handrail.base.events import MAIN, Event, ModelUsed, Usage
from handrail.base.requests import Requests
from handrail.base.text import one_line
from handrail.chat.events import MessageAdded
from handrail.chat.thread import Thread, Threads
from handrail.run.fold import Runs
from handrail.run.snapshot import Artifact, Snapshot, take_snapshot
from handrail.stages.context import run_folder

_ARTIFACTS_LISTED = 500


class State:
    def __init__(self, conversation_id: str, workspace: Path, home: Path) -> None:
        self.id = conversation_id
        self.workspace = workspace
        self.seq = 0
        self.title = ""
        self.threads = Threads()
        self.requests = Requests()
        self.runs = Runs()
        self.usage = Usage()
        self._home = home

    @property
    def main(self) -> Thread:
        return self.threads[MAIN]

    def apply(self, events: Iterable[Event]) -> None:
        for event in events:
            self.seq, fact = event.seq, event.fact
            self.threads.apply(event)
            self.requests.apply(event)
            self.runs.apply(event)
            if isinstance(fact, ModelUsed):
                self.usage += fact.usage
            elif not self.title and isinstance(fact, MessageAdded) and fact.message.origin == "user":
                self.title = one_line(fact.message.text, 80)

    def snapshot(self, *, busy: bool) -> Snapshot:
        run = self.runs.current
        snapshot = take_snapshot(self.id, self.seq, run, self.requests.open.values(), self.usage)
        artifacts = tuple(islice(_artifacts(run_folder(self._home, run.id)), _ARTIFACTS_LISTED)) if run else ()
        return snapshot.model_copy(update={"busy": busy, "artifacts": artifacts})


def _artifacts(root: Path) -> Iterator[Artifact]:
    for folder, _, names in os.walk(root):
        for path in (Path(folder, name) for name in sorted(names)):
            try:
                # A link could lead anywhere, and a name that is not Unicode can't be sent as JSON.
                if path.is_file() and not path.is_symlink() and str(path).encode():
                    yield Artifact(name=str(path.relative_to(root)), path=str(path), size=path.stat().st_size)
            except (OSError, UnicodeError):
                continue

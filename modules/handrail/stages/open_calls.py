"""The notes on disk of what is being done to files right now, from which the next writer carries on after a kill.

A note is written before the first change, and removed once the log has the result.
"""

import json
import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from handrail.base.files import replace_file
from handrail.base.values import Value
from handrail.run.changes import NAMES_LOGGED, Author, FilesChanged
from handrail.workspace import touches
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Change, files_only, shown
from handrail.workspace.objects import CheckpointError
from handrail.workspace.scanning import Progress
from handrail.workspace.steps import Step, covering, step_between


class _Note(Value):
    id: str = Field(default_factory=lambda: os.urandom(6).hex())

    def write(self, checkpoints: Checkpoints) -> None:
        # The standard library's JSON takes the surrogates of a name that is not UTF-8.
        text, path = json.dumps(dict(self)), checkpoints.notes_folder / f"{self.id}.json"
        try:
            replace_file(path, text)
        except OSError as error:
            raise CheckpointError(f"Can't write {path}: {error.strerror}. No file was changed.") from error

    def remove(self, checkpoints: Checkpoints) -> None:
        for suffix in ("json", "touched"):
            (checkpoints.notes_folder / f"{self.id}.{suffix}").unlink(missing_ok=True)


class OpenCall(_Note):
    key: str = ""
    run_id: str | None = None
    visit: str | None = None
    stage: str | None = None
    by: Author = "agent"
    outside: str | None = None
    run_dir: str | None = None
    """The name of the run's folder, if the call may write it."""
    only: tuple[str, ...] | None = None
    """The files that it may write, if that is known in advance."""
    in_workspace: bool = True
    """Whether its checkpoints hold the workspace."""
    before: str = ""
    ignored: tuple[str, ...] = ()
    began_ns: int = Field(default_factory=time.time_ns)
    hidden: tuple[str, ...] = ()
    """The files that earlier calls made git ignore. They are followed all the same, in a checkpoint of their own."""
    hidden_before: str = ""

    def started(self, checkpoints: Checkpoints, before: Checkpoint, hiding: Iterable[str]) -> "OpenCall":
        """`hiding` names the stored lists of files that earlier calls hid."""
        ignored = set(before.ignored)
        hidden = {it.path for name in hiding for it in checkpoints.changes(name) if covering(ignored, it.path)}
        hidden = hidden if self.only is None else hidden.intersection(self.only)
        more = {"hidden": tuple(hidden), "hidden_before": hidden and checkpoints.take_only(hidden, ignoring=False).id}
        return self.model_copy(update={"before": before.id, "ignored": before.ignored, **(more if hidden else {})})

    def step_to(self, checkpoints: Checkpoints, after: Checkpoint, touched: set[str] | None) -> Step:
        step = step_between(checkpoints, Checkpoint(self.before, self.ignored), after, touched, self.began_ns)
        if not (hidden := {it for it in self.hidden if touched is None or covering(touched, it)}):
            return step
        found = checkpoints.compare(self.hidden_before, checkpoints.take_only(hidden, ignoring=False).id)
        changes = [*step.changes, *(it for it in found if it.path in hidden and it.is_stored)]
        return step._replace(changes=changes, uncovered=[it for it in step.uncovered if it not in hidden])

    def begin(self, checkpoints: Checkpoints, *, is_logged: bool) -> None:
        """The touch log comes first, so that a call which is killed before it starts is blamed for nothing."""
        if is_logged:
            with suppress(OSError):
                self.touch_log(checkpoints).parent.mkdir(parents=True, exist_ok=True)
                touches.note(self.touch_log(checkpoints), touches.WAITING)
        self.write(checkpoints)

    def touch_log(self, checkpoints: Checkpoints) -> Path:
        return checkpoints.notes_folder / f"{self.id}.touched"

    def take(self, checkpoints: Checkpoints, progress: Progress = lambda *_: None) -> Checkpoint:
        if self.only is not None:
            return checkpoints.take_only(self.only)
        run_dir = checkpoints.locate(f"/{self.run_dir}") if self.run_dir else None
        return checkpoints.take(run_dir, progress, workspace=self.in_workspace)

    def result(self, checkpoints: Checkpoints, step: Step, unsure: Collection[str] = ()) -> FilesChanged:
        return FilesChanged(
            **{name: getattr(self, name) for name in ("id", "key", "run_id", "visit", "stage", "by", "outside")},
            **named(step.changes),
            change=checkpoints.keep_changes(step.changes),
            only_folders=bool(step.changes) and not files_only(step.changes),
            uncovered=tuple(map(shown, step.uncovered[:NAMES_LOGGED])),
            unsure=tuple(map(shown, sorted(unsure))),
            moved=tuple(map(shown, step.moved)),
            hidden=checkpoints.keep_changes(step.hidden) if step.hidden else None,
        )


class OpenUndo(_Note):
    change: str


def read_notes(checkpoints: Checkpoints) -> list[OpenCall | OpenUndo]:
    found = list[OpenCall | OpenUndo]()
    for path in sorted(checkpoints.notes_folder.glob("*.json")):
        with suppress(FileNotFoundError, ValueError):
            data = json.loads(path.read_bytes())
            found.append((OpenUndo if "change" in data else OpenCall).model_construct(**data))
    return found


def named(changes: list[Change]) -> dict[str, Any]:
    """The `files` and the `count` of a fact."""
    files = files_only(changes)
    return {"files": tuple(shown(it.path) for it in files[:NAMES_LOGGED]), "count": len(files)}

"""Keeping a `tool` stage from writing back a file that has changed since an earlier stage read it."""

import hashlib
import os
from pathlib import Path

from handrail.base.requests import Ask
from handrail.kinds.effects import stage_output
from handrail.run.data import printed_data
from handrail.run.state import Finished, Run, Visit
from handrail.run.work import earlier_work
from handrail.stages.action import Failed
from handrail.stages.context import RunContext
from handrail.tools.paths import Paths
from handrail.tools.read_file import ReadArguments, ReadFile
from handrail.tools.tool import CallContext, ToolError
from handrail.workflow.kinds import ToolStage


async def confirm_if_changed(context: RunContext, path: str, call: CallContext) -> None:
    """Raises `Failed` unless a person accepts the loss. The request has no scope, so `--yes` does not answer it."""
    read = _last_read(context.run, context.visit, _normal(context.workspace, path), context.workspace)
    if read is None or call.ask is None:
        return
    arguments = ReadArguments.model_validate(read.step["arguments"])
    try:
        now = printed_data((await ReadFile(Paths(context.settings.home)).run(arguments, call)).text)
    except ToolError as error:
        if error.code == "not_found":
            return
        now = str(error)
    if _as_output(now, read.visit) != read.report.output:
        stage = read.visit.stage.name
        prompt = f"{path} has changed since {stage} read it. Replace it all the same, and lose that change?"
        version = hashlib.sha256(repr(now).encode()).hexdigest()[:12]
        answer = await call.ask(f"overwrite:{version}", Ask(kind="approval", prompt=prompt, detail=path))
        if not answer.approve:
            raise Failed(answer.with_text(f"{path} has changed since {stage} read it, and {answer.by} kept it"))


def _last_read(run: Run, visit: Visit, path: str, workspace: Path) -> Finished | None:
    """The latest `tool` stage that read the file. None if none did, or the visit's own track has written it since."""
    if not any(isinstance(stage, ToolStage) and stage.tool == ReadFile.name for stage in run.start.every_stage()):
        return None
    for done in reversed(run.history):
        stage = done.visit.stage
        if not (isinstance(stage, ToolStage) and done.status == "done"):
            continue
        if _normal(workspace, str(done.step["arguments"].get("path"))) != path:
            continue
        if stage.tool == ReadFile.name:
            return done
        if stage.tool in ("write_file", "edit_file") and _on_one_track(run, done.visit, visit):
            return None
    return None


def _on_one_track(run: Run, earlier: Visit, visit: Visit) -> bool:
    """Whether `earlier` came before the visit on its own way, and not in a branch beside it."""
    return any(done.visit is earlier for done in earlier_work(run, visit))


def _as_output(data: object, read: Visit) -> object:
    """What the stage that read the file would give now."""
    assert isinstance(read.stage, ToolStage)
    try:
        return stage_output(read.stage, data, {})
    except Failed:
        return None


def _normal(workspace: Path, path: str) -> str:
    return os.path.normpath(os.path.join(workspace, path))

"""A run's tests: noting the baseline before any work, and setting up the suite that its gates run."""

import asyncio
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from handrail.base.errors import HandrailError
from handrail.base.files import read_small, replace_file
from handrail.base.folders import portable
from handrail.run import frozen
from handrail.run.decide import decide
from handrail.run.events import TestsSource
from handrail.run.inputs import TestsStart
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext
from handrail.suite.cache import Cache
from handrail.suite.environment import Environments
from handrail.suite.finding import as_first_found, command_of, runners_for
from handrail.suite.judging import prepare
from handrail.suite.project import Project
from handrail.suite.runners.base import Runner
from handrail.suite.running import Suite
from handrail.suite.terms import Terms
from handrail.tools.sandbox.home import folder_for
from handrail.tools.shell import MAX_COMMAND_BYTES
from handrail.tools.tool import ToolError
from handrail.workflow.kinds import GatedStage
from handrail.workflow.terms import Tests
from handrail.workspace.checkpoints import Checkpoint
from handrail.workspace.objects import id_of
from handrail.workspace.view import view_of
from handrail.workspace.worktree import origin_of

COMMANDS_FOLDER = "test-commands"
"""In the data folder: what a person has named as each workspace's test command."""
_KEEPING_SECONDS = 10
"""How long the first work waits for the environment to be copied. What it changes before that can't be put back."""


async def begin_tests(context: RunContext, now: Checkpoint | None) -> None:
    """Before a visit's work. The first notes the baseline. Its results are then worked out while the agent works.

    A later stage that gets the network or secrets may never be reached, so nothing runs ahead for it.
    """
    if context.run.tests is None:
        await _note_baseline(context, now := now or await context.checkpoint())
    run, visit = context.run, context.visit
    stages = (it for it in run.definition(visit.scope).workflow.stages if it.id == visit.stage.id or not it.access)
    gated = [frozen.replace(visit, stage=it) for it in stages if "tests" in it.gates]
    due = [it for it in gated if context.background.is_first((run.id, run.resumes, it.place))]
    if due and (context.confined or await context.shell.sandbox_name()):
        context.background.start(_work_ahead(context, run, due, now or await context.checkpoint()))


async def _note_baseline(context: RunContext, now: Checkpoint) -> None:
    environments, start = Environments(context.checkpoints), context.run.files or now.id
    environment = await asyncio.to_thread(environments.note, now)
    command, source, has_report = await asyncio.to_thread(_command, context, start, now)
    given = TestsStart(context.visit.id, environment, command, source, has_report, checkpoint=start)
    await context.commit_with(lambda: [] if context.run.tests else decide(context.run, given))
    await asyncio.wait([context.background.start(_keep(environments, environment))], timeout=_KEEPING_SECONDS)


async def _keep(environments: Environments, environment: str) -> None:
    try:
        with suppress(HandrailError, OSError):
            await asyncio.to_thread(environments.keep, environment)
    finally:
        environments.stop()


async def _work_ahead(context: RunContext, run: Run, visits: list[Visit], now: Checkpoint) -> None:
    """A fault is left for the gate to meet and to report."""
    for visit in visits:
        assert run.tests and run.tests.checkpoint and visit.gated.tests
        with suppress(HandrailError, ToolError, OSError):
            if (suite := await suite_for(context, (run, visit), visit.gated.tests, now)).runners:
                await prepare(suite, Terms(run.tests.checkpoint, run.tests.environment), now)


async def suite_for(context: RunContext, owner: tuple[Run, Visit], gate: Tests, now: Checkpoint) -> Suite:
    """It has the access of its `owner`'s stage, less the folders that an agent can write. It may have no runners."""
    run, found = owner[0], owner[0].tests
    assert found and found.checkpoint
    access = replace(context.access(*owner), run_dir=None, readable=(), write_workspace=False)
    await context.check_pin(access.workflow_dir)
    given = gate.run or run.start.tests or (found.command if found.source == "person" else None)
    runners = await asyncio.to_thread(_runners, context, given, found.checkpoint, now)
    folder = folder_for(context.settings.home, context.workspace) / "results" / run.first_id
    cache = Cache(folder, context.background, f"{run.id}.{run.resumes}.{gate.timeout:g}")
    return Suite(context.shell, access, context.checkpoints, runners, gate.timeout, cache, context.chat.find_secrets)


def _command(context: RunContext, start: str, now: Checkpoint) -> tuple[str | None, TestsSource, bool]:
    """The command that the run is shown to have. Where every gate names its own, that is the first one's."""
    run, given = context.run, context.run.start.tests
    named = [it.tests.run for it in run.start.every_stage() if isinstance(it, GatedStage) and it.tests]
    source: TestsSource = "stage" if all(named) else "option" if given else "found"
    given = named[0] if source == "stage" else given
    if not context.checkpoints.has_workspace(start):
        return given, source, True
    if not (runners := _runners(context, given, start, now)) and (given := remembered_command(context)):
        runners, source = _runners(context, given, start, now), "person"
    return given or command_of(runners) or None, source, all(it.has_report for it in runners)


def gives_report(context: RunContext, command: str, start: str, now: Checkpoint) -> bool:
    return all(it.has_report for it in _runners(context, command, start, now))


def _runners(context: RunContext, command: str | None, start: str, now: Checkpoint) -> list[Runner]:
    project, found = Project(view_of(context.checkpoints, start, now), context.workspace), context.run.tests
    runners = runners_for(command, project)
    if found and found.source == "found" and found.command and not command:
        return as_first_found(runners, found.command, project)
    return runners


def remembered_command(context: RunContext) -> str | None:
    return os.fsdecode(read_small(_command_file(context), MAX_COMMAND_BYTES) or b"") or None


def remember_command(context: RunContext, command: str) -> None:
    replace_file(_command_file(context), os.fsencode(command))


def _command_file(context: RunContext) -> Path:
    home = context.checkpoints.home
    checkout = portable(origin_of(home, context.checkpoints.workspace), home)
    return home / COMMANDS_FOLDER / id_of(os.fsencode(checkout))[:16]

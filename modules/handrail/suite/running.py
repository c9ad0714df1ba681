"""Runs a suite in a view, and reads what it reports."""

import asyncio
import hashlib
import os
import stat
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from handrail.base.text import clip, encodable, mask
from handrail.suite.cache import Cache
from handrail.suite.controls import Controls, holds_tests
from handrail.suite.project import Project
from handrail.suite.results import FAILING, Case, ReportError, Results, files_of
from handrail.suite.runners.base import REPORT, Runner
from handrail.tools.shell import Shell, ShellResult, strict_script
from handrail.tools.tool import Access
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Entry, shown
from handrail.workspace.mirror import Given
from handrail.workspace.objects import id_of
from handrail.workspace.view import MAX_OUTPUT_BYTES, View

_MAX_MESSAGE = 1500
_MAX_OUTPUT = 3000
_NOT_STARTED = (126, 127)


@dataclass(frozen=True)
class Setup:
    """Files and an environment to run a suite on."""

    view: View
    environment: str
    """Names the state of what the view is lent."""
    is_start: bool = False
    """These are the files from before any work."""
    is_sealed: bool = False
    """It holds hidden tests, so nothing may get out of it."""
    vouch: Callable[[], None] = lambda: None
    """Called after a run. Raises if the environment has changed meanwhile."""

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256(self.environment.encode())
        for path, it in sorted(self.view.files.items()):
            if not stat.S_ISDIR(it.mode):
                content = it.id if isinstance(it, Entry) else id_of(it.data) if isinstance(it, Given) else it
                digest.update(os.fsencode(f"{path}\0{it.mode} {content}\0"))
        return digest.hexdigest()


async def _no_secrets(text: str) -> Mapping[str, str]:
    return {}


@dataclass
class Suite:
    shell: Shell
    access: Access
    checkpoints: Checkpoints
    runners: Sequence[Runner]
    timeout: float
    cache: Cache
    secrets_in: Callable[[str], Awaitable[Mapping[str, str]]] = _no_secrets
    """What to mask in a text."""
    goes_on: bool = False
    """As `Results.goes_on`, from the baseline."""
    runs: int = 0
    """How often a command has really been run."""

    async def results(
        self,
        setup: Setup,
        only: Sequence[str] = (),
        controls: Sequence[str] | None = (),
        retry: Callable[[Case], bool] = lambda _: False,
    ) -> Results:
        """The results for the files `only`, or for all. A failed test that `retry` picks is run once more.

        `controls` are the files to plant them in, the best first. None: in every file.
        """
        whole = await asyncio.to_thread(lambda: self.cache.find(self._key(setup, ()))) if only else None
        first = whole or await self._once(setup, only, controls)
        if not (failed := [it for it in first.having(*FAILING) if retry(it)]):
            return first
        files = files_of(failed)
        kept = [path for path, outcome in first.controls.items() if outcome == "failed" and path in (files or [path])]
        second = await self._once(setup, files, kept, is_retry=True)
        is_disarmed = any(second.controls.get(path, "failed") != "failed" for path in kept)
        if is_disarmed or not {*second.written} <= {*first.written}:
            return first
        flaky = {it.name: second.cases[it.name] for it in failed if second.outcome(it.name) == "passed"}
        return first.model_copy(update={"cases": first.cases | flaky, "flaky": tuple(flaky)})

    async def build(self, setup: Setup) -> None:
        """Compile the start's files with no controls, or every file that had one would look changed to a later run."""

        async def run() -> Results:
            project = Project(setup.view, self.access.workspace)
            for script in filter(None, (it.build_script(project) for it in self.runners)):
                await self.shell.run(script, self.access, timeout=self.timeout, view=setup.view)
            return Results()

        await self.cache.get(f"{await asyncio.to_thread(self._key, setup, ())}-built", run)

    async def _once(
        self, setup: Setup, only: Sequence[str], controls: Sequence[str] | None, *, is_retry: bool = False
    ) -> Results:
        key = await asyncio.to_thread(self._key, setup, only)
        return await self.cache.get(key + "-again" * is_retry, partial(self._run_all, setup, only, controls))

    def _key(self, setup: Setup, only: Sequence[str]) -> str:
        access, commands = self.access, [it.command for it in self.runners]
        selected = only if any(it.language for it in self.runners) else ()
        given = (sorted(access.variables.items()), sorted(access.secrets), access.network, access.workflow_dir)
        return id_of(ascii((setup.key, commands, [*selected], given)).encode())

    async def _run_all(self, setup: Setup, only: Sequence[str], controls: Sequence[str] | None) -> Results:
        """Where a project has several runners, one that gives no results counts as a broken test."""
        owned = ((runner, [path for path in only if holds_tests(runner, path)]) for runner in self.runners)
        chosen = [(runner, files) for runner, files in owned if files] if len(self.runners) > 1 else []
        chosen = chosen or [(runner, [*only] if len(self.runners) == 1 else []) for runner in self.runners]
        found = [(runner, await self._run(runner, setup, files, controls)) for runner, files in chosen]
        await asyncio.to_thread(setup.vouch)
        if len(self.runners) == 1 or all(it.fault for _, it in found):
            return found[0][1]
        whole = Results(unproven=found[0][1].unproven, written=tuple(path for _, it in found for path in it.written))
        for runner, it in found:
            whole.cases.update(it.cases)
            whole.controls.update(it.controls)
            if it.fault and not it.is_empty:
                whole.cases[runner.command] = Case(runner.command, "broken", None, f"It {it.fault}\n{it.output}")
        return whole

    async def _run(self, runner: Runner, setup: Setup, only: Sequence[str], wanted: Sequence[str] | None) -> Results:
        project = Project(setup.view, self.access.workspace)
        is_inline = bool(runner.language or self.goes_on)
        if wanted is None or (wanted and not is_inline):
            controls = await asyncio.to_thread(Controls, runner, project, project.paths, None)
        else:
            files = [path for path in wanted if not only or path in only]
            controls = await asyncio.to_thread(Controls, runner, project, files, runner.most_controls)
        if is_inline or not controls:
            return await self._run_with(runner, setup, only, controls)
        # An unknown command may stop at the first failure, and then a control would hide the tests that follow it.
        results = await self._run_with(runner, setup, only, Controls(runner, project, (), 0))
        has_failed = not (results.has_report or results.having("passed"))
        if results.fault or (has_failed and not setup.is_start):
            return results
        planted = await self._run_with(runner, setup, only, controls)
        if has_failed and not planted.names_control:
            return results  # It fails in any case, so nothing shows that it ran them.
        goes_on = results.has_report and planted.cases.keys() == results.cases.keys()
        found = planted.controls if goes_on else _as_one(planted.controls)
        return results.model_copy(update={"controls": found, "goes_on": goes_on})

    async def _run_with(self, runner: Runner, setup: Setup, only: Sequence[str], controls: Controls) -> Results:
        project = Project(controls.planted_in(setup.view), self.access.workspace)
        plan = await asyncio.to_thread(runner.plan, project, only)
        view = replace(project.view.changed(plan.files) if plan.files else project.view, outputs=[REPORT])
        script = plan.script if runner.has_report else await strict_script(plan.script, self.access)
        self.runs += 1
        access = replace(self.access, sealed=setup.is_sealed)
        ran = await self.shell.run(script, access, timeout=self.timeout, view=view)
        results = await asyncio.to_thread(self._read, runner, project, controls, ran)
        secrets = await self.secrets_in("\n".join([results.output, *(it.message for it in results.having(*FAILING))]))

        def told(text: str, limit: int) -> str:
            return clip(encodable(mask(text, secrets)).strip(), limit) if text else text

        cases = (it._replace(message=told(it.message, _MAX_MESSAGE)) for it in results.cases.values())
        cleaned = {"cases": {it.name: it for it in cases}, "output": told(results.output, _MAX_OUTPUT)}
        written = tuple(map(shown, ran.written))
        return results.model_copy(update=cleaned | {"unproven": ran.unproven, "written": written})

    def _read(self, runner: Runner, project: Project, controls: Controls, ran: ShellResult) -> Results:
        code, report = ran.exit_code, ran.outputs.get(REPORT)
        if ran.timed_out:
            return Results(fault=f"was stopped after {self.timeout:g} seconds.", output=ran.output)
        if not report and (runner.has_report or code in _NOT_STARTED):
            return Results(fault=f"exited with {code} and wrote no report.", output=ran.output)
        if report and len(report) > MAX_OUTPUT_BYTES:
            return Results(fault=f"gave a report that can't be used. It is over {MAX_OUTPUT_BYTES // 1_000_000} MB.")
        if not report:
            case = Case(runner.command, "failed" if code else "passed", None, ran.output if code else "")
            found, is_named = controls.as_exit_status(code != 0), controls.is_named_in(ran.output)
            return Results(cases={case.name: case}, has_report=False, controls=found, names_control=is_named)
        try:
            cases = [it._replace(name=encodable(it.name)) for it in runner.read(report, project)]
        except ReportError as error:
            return Results(fault=f"gave a report that can't be used. {error}", output=ran.output)
        if not (results := controls.results(cases)).cases:
            return Results(fault="ran no tests.", output=ran.output, controls=results.controls, is_empty=True)
        if code and not any(it.outcome in FAILING for it in cases):
            return Results(fault=f"exited with {code}, though it reported no failure.", output=ran.output)
        return results


def _as_one(controls: Mapping[str, str]) -> dict[str, str]:
    """In a run that may have stopped at the first, one failed control stands for those that were not reached."""
    reached = "failed" in controls.values()
    return {path: "failed" if reached and it == "missing" else it for path, it in controls.items()}

"""`verify --rerun`: a workflow's `tests` gates and kept checks, run again in the sandbox on the files here.

The commands come from the workflow that the verifier names. Only a receipt with a trusted signature has any say: in the
baseline, in which stages count, and in what was waived.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from handrail.base.background import Background
from handrail.base.errors import HandrailError, UsageError
from handrail.base.settings import load_settings
from handrail.base.test_results import Names, TestSummary
from handrail.base.text import first_few
from handrail.receipts.baseline import Baseline
from handrail.receipts.definition import Definition
from handrail.receipts.verifying import Verification
from handrail.stages.context import as_variables
from handrail.stages.hidden_tests import files_in
from handrail.suite.cache import Cache
from handrail.suite.disputes import Question
from handrail.suite.environment import Environments
from handrail.suite.finding import runners_for
from handrail.suite.judging import judge
from handrail.suite.project import Project
from handrail.suite.running import Suite
from handrail.suite.terms import Terms
from handrail.tools.shell import Shell, strict_script
from handrail.tools.tool import Access, ToolError
from handrail.workflow.folder import pin
from handrail.workflow.hidden import hidden_folder
from handrail.workflow.kinds import GatedStage
from handrail.workflow.terms import Check, Tests
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import shown
from handrail.workspace.mirror import remove
from handrail.workspace.view import view_of

_LINES_SHOWN = 20


class _Gate(NamedTuple):
    stage: GatedStage
    folder: Path
    """The pinned copy of its workflow."""
    variables: dict[str, str]


async def run_again(found: Verification, base: str | None, command: str | None, inputs: Mapping[str, str]) -> None:
    """Adds a finding for each step."""
    assert found.definition
    if unknown := inputs.keys() - found.definition.every[""].require().inputs.keys():
        raise UsageError(f"{found.definition.label} has no input called {min(unknown)}.")
    settings = load_settings()
    if settings.home.is_relative_to(found.checkout.workspace) and settings.home.exists():
        raise UsageError("The data folder lies among these files, where tests could read its key. Verify in a clone.")
    home = Path(tempfile.mkdtemp(prefix="handrail-verify-")).resolve()
    try:
        # The code under test is a stranger's, and the real data folder holds a key.
        shell = Shell(settings.model_copy(update={"home": home}), [settings.home])
        if await shell.sandbox_name() is None:
            raise HandrailError("There is no sandbox here, and the code is not run without one. See `handrail doctor`.")
        store = Checkpoints(home, found.checkout.workspace, holder="verify")
        await _Rerun(found, found.definition, shell, store).run(base, command, inputs)
    except (HandrailError, ToolError) as error:
        found.add("rerun", False, str(error))
    finally:
        remove(str(home))


class _Rerun:
    def __init__(self, found: Verification, definition: Definition, shell: Shell, store: Checkpoints) -> None:
        self._found, self._definition, self._shell, self._store = found, definition, shell, store
        self._cache = Cache(store.home / "results" / "verify", Background())

    async def run(self, base: str | None, command: str | None, inputs: Mapping[str, str]) -> None:
        found, gates = self._found, list(self._gates(inputs))
        tests = {(it.folder, it.stage.tests): it for it in gates if it.stage.tests and it.stage.tests.expect != "red"}
        checks = {(it.folder, check): it for it in gates for check in it.stage.checks if check.keep}
        before = len(found.findings)
        if tests or not found.signer:
            baseline = Baseline(found.checkout, base, found.statement.base if found.signer else None)
            found.add("rerun", None, f"The baseline is {baseline.base.commit[:12]}, {baseline.base.why}.")
            if not found.signer:
                self._refuse_changed_workflows(baseline)
                if brought := [*map(shown, baseline.changed_environment())]:
                    raise HandrailError(f"This work commits {first_few(brought, 3)}, which could replace the runner.")
            start, now = baseline.checkpoints(self._store)
        else:
            start = (now := self._store.take()).id
        needs_red = any(it.stage.tests and it.stage.tests.expect == "red" for it in gates)
        for (_, wanted), gate in tests.items():
            assert wanted
            self._tell(gate, await self._tests(gate, wanted, command, start, now), needs_red)
        for (_, check), gate in checks.items():
            await self._check(gate, check, now)
        if all(it.ok is None for it in found.findings[before:]):
            raise HandrailError(f"{self._definition.label} has no `tests` gate and no kept check that can run again.")

    def _gates(self, inputs: Mapping[str, str]) -> Iterator[_Gate]:
        for called, loaded in self._definition.every.items():
            pinned = pin(loaded.path, self._store.home / "pins")
            defaults = {name: it.default for name, it in pinned.workflow.inputs.items()}
            variables = as_variables({**defaults, **({} if called else inputs)})
            for stage in pinned.workflow.stages:
                if isinstance(stage, GatedStage) and (
                    not self._found.signer or stage.id in self._found.statement.stages
                ):
                    yield _Gate(stage, pinned.folder, variables)

    def _refuse_changed_workflows(self, baseline: Baseline) -> None:
        """The work that is being verified must not write its own gate."""
        library, workspace = self._definition.library, self._found.checkout.workspace
        for loaded in self._definition.every.values():
            if workspace not in (place := loaded.path.parent.resolve() / loaded.path.name).parents:
                continue
            if not baseline.differs_at(path := os.fsencode(place.relative_to(workspace))):
                continue
            others = (it.name for origin in ("built-in", "user") for it in library.entries_of(origin))
            if baseline.has(path) or loaded.name in others:
                raise HandrailError(
                    f"This work changes the workflow {loaded.name}. Give --workflow the path of a copy that you trust."
                )
            self._found.add("rerun", None, f"The workflow {loaded.name} came with this work, so read it.")

    def _access(self, gate: _Gate) -> Access:
        return Access(self._store.workspace, write_workspace=False, workflow_dir=gate.folder, variables=gate.variables)

    async def _tests(self, gate: _Gate, wanted: Tests, command: str | None, start: str, now: Checkpoint) -> TestSummary:
        store = self._store
        if not (runners := runners_for(wanted.run or command, Project(view_of(store, start, now), store.workspace))):
            raise HandrailError("No tests were found in the baseline's files. Name their command with --tests.")
        suite = Suite(self._shell, self._access(gate), store, runners, wanted.timeout, self._cache)
        hidden = files_in(gate.folder, folder) if (folder := hidden_folder(gate.stage)) else {}
        terms = Terms(start, Environments(store).note(now), hidden=hidden)
        while question := (judged := await judge(suite, wanted, terms, now)).question:
            if question.waiver in terms.since or not self._is_waived(question):
                changed = first_few([shown(it.path) for it in question.changes] or question.environment, 5)
                problem = f"The result depends on a change to {changed}, and no trusted receipt waives that."
                return judged.summary.model_copy(update={"problem": "\n".join([problem, *question.tests])})
            terms = replace(terms, since=[*terms.since, question.waiver])
        return judged.summary

    def _is_waived(self, question: Question) -> bool:
        waived = {name for it in self._found.statement.waivers for name in it.files} if self._found.signer else set()
        return not question.environment and all(
            Names.of([shown(it.path)]).first[0] in waived for it in question.changes
        )

    def _tell(self, gate: _Gate, summary: TestSummary, needs_red: bool) -> None:
        lead = f"The tests of stage {gate.stage.id}"
        if summary.problem:
            problem, *more = summary.problem.splitlines()
            details = [it.words for it in summary.failures] or more[-_LINES_SHOWN:]
            if not (summary.passed or summary.failures):
                details.append("No test ran. Are the project's dependencies installed here?")
            self._found.add("tests", False, f"{lead} do not hold. {problem}", details)
        elif needs_red and summary.has_report and not summary.fixed and summary.new.count == summary.pass_before.count:
            self._found.add("tests", False, f"{lead} pass, but none of them fails on the baseline's code.")
        else:
            new = "New" if summary.pass_before else "New, and none passes on the old code"
            lists = {"Red to green": summary.fixed, new: summary.new, "Pass on the old code too": summary.pass_before}
            details = [*(f"{what}: {it.listed()}" for what, it in lists.items() if it), *summary.notes]
            self._found.add("tests", True, f"{lead} hold: {summary.counts}, with {summary.command}", details)

    async def _check(self, gate: _Gate, check: Check, now: Checkpoint) -> None:
        lead, access = f"The kept check of stage {gate.stage.id}", self._access(gate)
        if "RUN_DIR" in check.run:
            self._found.add("check", None, f"{lead} needs the run's own folder, so it can't run again: {check.run}")
            return
        script, view = await strict_script(check.run, access), view_of(self._store, now.id, now)
        ran = await self._shell.run(script, access, timeout=check.timeout, view=view)
        how = {0: "passes", None: "ran out of time"}.get(ran.exit_code, f"exits with {ran.exit_code}")
        details = ran.output.splitlines()[-_LINES_SHOWN:] if ran.exit_code != 0 else filter(None, [ran.unproven])
        self._found.add("check", ran.exit_code == 0, f"{lead} {how}: {check.run}", [*details])

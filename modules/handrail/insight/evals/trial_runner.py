"""Running one trial, in folders and a store of its own."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from handrail.base.errors import UsageError
from handrail.base.events import TurnEnded
from handrail.base.requests import Flag
from handrail.base.settings import Settings
from handrail.insight.evals import judging, plain
from handrail.insight.evals.case import EvalCase
from handrail.insight.evals.person import USER, ScriptedPerson
from handrail.insight.evals.results import EvalMode, Trial
from handrail.insight.evals.scratch import lay_out_home, lay_out_judge, lay_out_workspace
from handrail.insight.evals.suite import Suite
from handrail.llm.messages import AssistantMessage
from handrail.llm.models import Models
from handrail.runtime.access import not_yet_trusted
from handrail.runtime.activation import check_given
from handrail.runtime.commands import Activate, Command, Say
from handrail.runtime.conversation import Conversation
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import State
from handrail.stages.context import RunContext, as_variables, run_folder
from handrail.tools.sandbox.home import SANDBOX_FOLDER
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
from handrail.workflow.hidden import declared_in
from handrail.workspace.mirror import remove

CONVERSATION = "eval"


class _TrialHandrail(Handrail):
    """Handrail for one trial. It borrows the models, so a local one is loaded once and a saved key stays put."""

    def __init__(self, settings: Settings, models: Models, hidden: Sequence[Path], flag: Flag | None) -> None:
        super().__init__(settings, flag=flag)
        self.models, self.shell = models, Shell(settings, hidden)
        self.make: Callable[[State, RunContext], Conversation] = Conversation

    async def __aexit__(self, *_: object) -> None:
        await self.mcp.aclose()
        await self.store.aclose()

    def _conversation(self, state: State, context: RunContext) -> Conversation:
        return self.make(state, context)


class TrialRunner:
    def __init__(
        self, settings: Settings, models: Models, suite: Suite, mode: EvalMode, *, flag: Flag | None, keep: Path | None
    ) -> None:
        self._settings = settings
        self._models = models
        self._suite = suite
        self._is_plain = mode == "plain"
        self._flag = flag
        self._keep = keep

    async def check_permissions(self) -> None:
        """Refuse a suite that would ask for a permission: nobody can be asked, so every trial would fail."""
        if self._flag == "--yes":
            return
        await self._check_trust()
        for stage in () if self._flag else self._suite.stages:
            if stage.access:
                remedy = "Allow that with --allow-declared or --yes."
                raise UsageError(f"Stage {stage.id} asks for more than the sandbox gives. {remedy}")
        if not await Shell(self._settings).sandbox_name():
            raise UsageError("There is no sandbox, so commands could do whatever you can. Allow that with --yes.")

    async def _check_trust(self) -> None:
        """Refuse an untrusted workflow. A trial runs a copy in a library of its own, where nothing would ask."""
        if not self._suite.needs_trust:
            return
        async with Handrail(self._settings) as handrail:
            for it in await not_yet_trusted(handrail.store, self._suite.needs_trust, None):
                raise UsageError(
                    f"The workspace's {it.name}, at {it.path}, replaces another workflow of that name. "
                    "Trust it in a run of your own first, or rename it, or allow it with --yes."
                )

    async def trial(self, name: str, number: int) -> Trial:
        with tempfile.TemporaryDirectory(prefix="handrail-eval-", ignore_cleanup_errors=True) as scratch:
            trial = await self._try(name, number, Path(scratch).resolve())
            if self._keep is None:
                return trial
            remove(os.path.join(scratch, "home", SANDBOX_FOLDER))
            # A pipe or a socket that a command left can't be copied.
            kept = shutil.copytree(scratch, self._keep / f"{name}-{number}", symlinks=True, copy_function=_copy_file)
            return trial.model_copy(update={"folder": str(kept)})

    async def _try(self, name: str, number: int, scratch: Path) -> Trial:
        suite, case, home, workspace = self._suite, self._suite.cases[name], scratch / "home", scratch / "workspace"
        folder = await asyncio.to_thread(lay_out_home, home, self._settings.home, suite)
        await asyncio.to_thread(lay_out_workspace, workspace, suite, name)
        try:
            inputs = check_given(suite.own.workflow.inputs, case.inputs, workspace)
        except UsageError as refusal:
            raise UsageError(f"In the case {name}: {refusal}") from refusal
        access = self._access(inputs, workspace, home, folder)
        settings = self._settings.model_copy(update={"home": home, "database_url": None, "otel_endpoint": None})
        hidden = [self._settings.home, *suite.case_folders, *filter(None, [self._keep])]
        async with _TrialHandrail(settings, self._models, hidden, self._flag) as handrail:
            start: Command = Activate(
                name=suite.own.workflow.name, task=case.task, inputs=case.inputs, tests=case.tests, user=USER
            )
            if self._is_plain:
                handrail.make = partial(plain.PlainConversation, access, plain.allowance(suite))
                start = Say(text=plain.first_message(suite, case, inputs, home), user=USER)
            began = time.monotonic()
            state, error = await self._play(handrail, workspace, case, start)
            seconds, snapshot = time.monotonic() - began, state.snapshot(busy=False)
            run = next(iter(state.runs.all.values()), None)
            run_dir = run_folder(home, run.first_id if run else CONVERSATION)
            outputs = plain.written_outputs(run_dir) if self._is_plain else snapshot.outputs
            faults = list(judging.wrong_outputs(case, outputs))
            judge = await asyncio.to_thread(lay_out_judge, home, suite, replace(access, run_dir=run_dir))
            faults += await judging.failed_checks(case, handrail.shell, judge)
        course = [] if self._is_plain else list(judging.wrong_status_or_path(case, snapshot))
        return Trial(
            case=name,
            number=number,
            passed=not (faults or course or error),
            outcome=not faults,
            faults=(*course, *faults),
            error=error,
            path=None if self._is_plain else judging.path_of(snapshot),
            seconds=round(seconds, 3),
            usage=state.usage,
        )

    def _access(self, inputs: dict[str, object], workspace: Path, home: Path, folder: Path) -> Access:
        """All the access that any of the stages would have."""
        stages, fields = self._suite.stages, self._suite.own.workflow.inputs
        hidden = {name: value for name, value in inputs.items() if fields[name].secret}
        secrets = {name: os.environ[name] for stage in stages for name in stage.secrets if name in os.environ}
        (run_dir := run_folder(home, CONVERSATION)).mkdir(parents=True)
        return Access(
            workspace,
            run_dir=run_dir,
            workflow_dir=folder,
            network=any(stage.network for stage in stages),
            variables=as_variables({name: value for name, value in inputs.items() if name not in hidden}),
            secrets=as_variables(hidden) | secrets,
            hidden=tuple(folder / name for name in declared_in(folder)),
        )

    async def _play(
        self, handrail: Handrail, workspace: Path, case: EvalCase, start: Command
    ) -> tuple[State, str | None]:
        """Play the case. Returns the state, and any error that cut it short. A start that is refused raises."""
        person = ScriptedPerson(case.answers, plain=self._is_plain)
        await handrail.create(workspace, CONVERSATION)
        async with handrail.hold(CONVERSATION) as conversation:
            await conversation.handle(start)
            try:
                async with asyncio.timeout(case.timeout):
                    await conversation.work()
                    while command := _next_command(conversation.state, person):
                        await conversation.handle_scripted(command)
                        await conversation.work()
            except TimeoutError:
                return conversation.state, f"It was stopped at the case's timeout, after {case.timeout:g} seconds."
            except UsageError as error:
                return conversation.state, f"The case's answer was refused. {error}"
        ends = [it.fact for it in await handrail.store.events(CONVERSATION) if isinstance(it.fact, TurnEnded)]
        return conversation.state, ends[-1].detail if ends and ends[-1].reason == "error" else None


def _next_command(state: State, person: ScriptedPerson) -> Command | None:
    if requests := state.snapshot(busy=False).requests:
        return next(filter(None, map(person.respond, requests)), None)
    last = state.main.messages[-1] if state.main.messages else None
    return person.follow_up(last.text) if isinstance(last, AssistantMessage) else None


def _copy_file(source: str, target: str) -> None:
    if os.path.isfile(source):
        shutil.copy2(source, target)

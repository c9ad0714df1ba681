"""Running a workflow from a script: progress on stderr, the result on stdout, and an exit status that tells."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import typer

from handrail.authoring.library import Library
from handrail.base.errors import (
    AskedAgainError,
    BusyError,
    ConflictError,
    HandrailError,
    NotFoundError,
    StoreError,
    UsageError,
)
from handrail.base.requests import Flag
from handrail.base.settings import load_settings
from handrail.base.text import one_line
from handrail.run.snapshot import Snapshot
from handrail.runtime import attachments
from handrail.runtime.activation import new_run_id
from handrail.runtime.artifacts import read_artifacts
from handrail.runtime.commands import Activate, Amend, Command, Deactivate, GiveFeedback, Pass, Respond, Resume
from handrail.runtime.feedback import preview_feedback, revision_for
from handrail.runtime.handrail import Handrail
from handrail.runtime.removal import remove
from handrail.stages.artifacts import folder_of
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.parser import Loaded
from handrail_server.cli.driving import conversation_to_change, drive
from handrail_server.cli.following import follow, is_served
from handrail_server.cli.terminal.console import err, is_interactive, plain, print_json, say, user_name
from handrail_server.cli.terminal.live import LiveView
from handrail_server.cli.terminal.standing import print_standing

_STOP_SECONDS = 30


def execute(
    action: Callable[["Script"], Awaitable[Snapshot]],
    model: str | None,
    flag: Flag | None,
    as_json: bool,
    *,
    exit_by_status: bool = True,
) -> NoReturn:
    async def main() -> Snapshot:
        view = LiveView(err)
        async with Handrail(load_settings(model=model), flag=flag, on_progress=view.on_progress) as handrail:
            return await action(Script(handrail, view))

    snapshot = asyncio.run(main())
    if as_json:
        print_json(snapshot.model_dump(mode="json"))
    else:
        print_standing(snapshot)
    raise typer.Exit(_exit_code(snapshot) if exit_by_status else 0)


def execute_on(
    name: str,
    action: Callable[["Script", str], Awaitable[Snapshot]],
    model: str | None,
    flag: Flag | None,
    as_json: bool,
    *,
    exit_by_status: bool = True,
) -> NoReturn:
    """`name` is a conversation's or a run's id, and `action` is given the conversation's."""

    async def resolved(script: Script) -> Snapshot:
        return await action(script, await conversation_to_change(script.handrail, name))

    execute(resolved, model, flag, as_json, exit_by_status=exit_by_status)


def _exit_code(snapshot: Snapshot) -> int:
    if snapshot.requests or snapshot.status == "waiting":
        return 3
    return 0 if snapshot.status == "done" else 1


class Script:
    def __init__(self, handrail: Handrail, view: LiveView) -> None:
        self.handrail = handrail
        self._view = view

    async def run(
        self,
        workflow: str,
        task: str,
        inputs: dict[str, str],
        approved: tuple[str, ...],
        workspace: Path,
        conversation: str | None,
        earlier: Sequence[str] = (),
    ) -> Snapshot:
        loaded = Library(self.handrail.settings.home, workspace).find(workflow)
        loaded.require()
        for problem in loaded.problems:
            say(err, f"{loaded.path}:{problem.line}: warning: {problem.message}")
        files = read_artifacts([await self._artifact(it) for it in earlier])
        named = conversation and await conversation_to_change(self.handrail, conversation)
        opened = await self.handrail.create(workspace, named)
        try:
            return await self._start(opened, loaded, task, inputs, approved, files)
        except UsageError:
            if conversation is None and not (await self.handrail.snapshot(opened)).run_id:
                with suppress(HandrailError):
                    await remove(self.handrail, opened)
            raise

    async def _artifact(self, given: str) -> tuple[Path, str]:
        """The id is a run's, or a conversation's for its latest run."""
        handrail, (which, _, name) = self.handrail, given.partition(":")
        if not (which and name):
            raise UsageError(f"--from takes ID:NAME, such as ID:report.md, and not {given[:80]!r}.")
        runs = (await handrail.read(await handrail.store.catalogue.resolve(which))).runs
        if (run := runs.all.get(which) or runs.current) is None:
            raise NotFoundError(f"No workflow has been run in conversation {which}, so it has no artifacts.")
        return folder_of(handrail.settings.home, run), name

    async def _start(
        self,
        conversation: str,
        loaded: Loaded,
        task: str,
        inputs: dict[str, str],
        approved: tuple[str, ...],
        files: Sequence[tuple[str, bytes]],
    ) -> Snapshot:
        definition = loaded.require()
        before = await self._snapshot_unless_busy(conversation)
        if before.run_id and before.workflow != definition.name:
            raise UsageError(
                f"Conversation {conversation} holds a run of {before.workflow}, so {definition.name} was not run. "
                "Give it a conversation of its own."
            )
        if before.run_id:
            return await self.retry(conversation, before)
        if is_interactive():
            from handrail_server.cli.terminal.asking import ask_inputs

            inputs = await ask_inputs(definition, inputs)
        try:
            check_values(definition.inputs, inputs, typed=True)
        except FieldError as error:
            raise UsageError(f"{error} Give inputs as --input NAME=VALUE.") from error
        # Not printed yet: the run may still be refused, and the conversation then removed.
        self._view.heading = f"Conversation {conversation}"
        command = Activate(
            name=definition.name, path=str(loaded.path), task=task, inputs=inputs, approved=approved, user=user_name()
        )
        workspace = Path((await self.handrail.store.catalogue.find(conversation)).workspace)
        kept = attachments.keep(workspace, conversation, files) if files else ()
        return await self.go(conversation, command.model_copy(update={"attachments": kept}))

    async def retry(self, conversation: str, snapshot: Snapshot) -> Snapshot:
        """For a command that was carried out before: nothing changes, unless its flag grants what the run waits for."""
        goes_on = snapshot.requests and await self.handrail.flag_frees(conversation)
        return await self.go(conversation, None) if goes_on else snapshot

    async def resume(self, conversation: str, visit: str | None = None) -> Snapshot:
        before = await self._snapshot_unless_busy(conversation)
        grantable = await self.handrail.flag_frees(conversation)
        if before.status == "done" or (
            before.requests and not (grantable or (await self.handrail.read(conversation)).has_work)
        ):
            return before
        return await self.go(conversation, Resume(visit=visit, user=user_name()) if before.run_id else None)

    async def answer(self, conversation: str, respond: Respond) -> Snapshot:
        """An empty `request_id` stands for the one request that waits."""
        state, request = await self.handrail.read(conversation), respond.request_id or None
        if request and request not in state.requests.ids.values():
            raise UsageError(f"Conversation {conversation} has no request {request}. `handrail status` shows its id.")
        if request is None and len(state.requests.open) > 1:
            listed = "".join(f"\n  {it.id}: {one_line(it.prompt)}" for it in state.requests.open.values())
            raise UsageError(f"Several requests wait, so nothing has changed. Name one with --request:{listed}")
        request = request or next(iter(state.requests.open), None)
        if request is None or request not in state.requests.open:
            given = state.requests.answers.get(request or "")
            cause = f" Request {request} was {given.verb} by {given.by}." if given else ""
            say(err, f"That is not waiting for an answer, so nothing has changed.{cause}")
            return await self.handrail.snapshot(conversation)
        asked = state.requests.open[request]
        coverage = asked.coverage(whole_scope=respond.remember_all)
        if coverage and (respond.remember or respond.remember_all):
            say(err, f"For the rest of this conversation, this allows {coverage}.")
        named = {"request_id": request, "text": respond.text and asked.meant_by(respond.text), "user": user_name()}
        return await self.go(conversation, respond.model_copy(update=named))

    async def pass_stage(self, conversation: str, route: str | None, visit: str | None) -> Snapshot:
        return await self.go(conversation, Pass(route=route, visit=visit, user=user_name()))

    async def amend(self, conversation: str, file: Path) -> Snapshot:
        from handrail_server.cli.amending import amendment_in

        return await self._revise(conversation, amendment_in(file))

    async def feedback(self, conversation: str, stage: str, text: str, dry_run: bool, repeat_effects: bool) -> Snapshot:
        state = await self.handrail.read(conversation)
        runs = state.runs
        given = GiveFeedback(
            stage=stage, text=text, repeat_effects=repeat_effects, user=user_name(), run_id=new_run_id()
        )
        if made := revision_for(runs, given):
            err.print(f"That feedback has made revision {made.start.revision} already, so no other is made.")
            snapshot = await self.handrail.snapshot(conversation)
            return snapshot if dry_run else await self.retry(conversation, snapshot)
        # What a run of the user's own server needs, such as secrets, may be missing only in this terminal.
        if (dry_run and state.owner) or not await is_served(self.handrail, state):
            await self.handrail.check_feedback(conversation, given)
        rework = preview_feedback(runs, given)
        for label, visits in (("Redo", rework.redo), ("Reuse", rework.reuse)):
            names = dict.fromkeys(it.stage + " (repeats its effect)" * it.repeats_effect for it in visits)
            err.print(plain(f"{label}: {', '.join(names) or 'nothing'}"))
        for effect in rework.standing:
            err.print(plain(f"{effect.words} Feedback does not undo that."))
        if dry_run:
            return await self.handrail.snapshot(conversation)
        rework.check_confirmed(repeat_effects)
        return await self._revise(conversation, given)

    async def _revise(self, conversation: str, revise: Amend | GiveFeedback) -> Snapshot:
        from handrail_server.cli.amending import deliver

        handrail = self.handrail
        state = await handrail.read(conversation)
        if not (await handrail.store.leases.is_held(conversation) or await is_served(handrail, state)):
            return await self.go(conversation, revise)
        await deliver(handrail, state, revise)
        if await handrail.store.leases.is_held(conversation):
            await follow(handrail, state, self._view)
        return await self.go(conversation, None)

    async def stop(self, conversation: str) -> Snapshot:
        handrail = self.handrail
        await handrail.read(conversation)
        await handrail.post(conversation, Deactivate(user=user_name()))
        for _ in range(_STOP_SECONDS * 10):
            try:
                async with handrail.hold(conversation) as held:
                    await held.take_inbox()
            except BusyError:
                await asyncio.sleep(0.1)
            if not await handrail.store.inbox(conversation):
                return await handrail.snapshot(conversation)
        raise HandrailError(f"The process that holds {conversation} has not answered. It will stop when it does.")

    async def _snapshot_unless_busy(self, conversation: str) -> Snapshot:
        """Raises `BusyError`, which names the process, if another holds the conversation."""
        snapshot = await self.handrail.snapshot(conversation)
        if snapshot.busy:
            await (await self.handrail.store.leases.take(conversation)).release()
        return snapshot

    async def go(self, conversation: str, command: Command | None) -> Snapshot:
        """Carry out the command and what follows. On a terminal, the user is asked whatever the run waits for."""
        try:
            snapshot = await self._drive(conversation, command)
            while snapshot.requests and is_interactive():
                from handrail_server.cli.terminal.asking import TimerDue, ask_requests

                workspace = (await self.handrail.store.catalogue.find(conversation)).workspace
                try:
                    if (respond := await ask_requests(snapshot, workspace)) is None:
                        break
                except TimerDue:
                    respond = None
                snapshot = await self._drive(conversation, respond)
        except StoreError as error:
            raise StoreError(f"{error} {await self._resume_advice(conversation)}") from error
        return snapshot

    async def _resume_advice(self, conversation: str) -> str:
        with suppress(StoreError):
            if (await self.handrail.read(conversation)).runs.current is None:
                return "No run was started."
        return f"To go on: handrail resume {conversation}"

    async def _drive(self, conversation: str, command: Command | None) -> Snapshot:
        try:
            return await drive(self.handrail, conversation, command, self._view)
        except ConflictError as error:
            if isinstance(error, BusyError) or not isinstance(command, Respond):
                raise
            # Its timeout may have come first, and what follows from that is still to be done.
            snapshot = await drive(self.handrail, conversation, None, self._view)
            if not (isinstance(error, AskedAgainError) and is_interactive()):
                raise
            say(err, str(error))
            return snapshot

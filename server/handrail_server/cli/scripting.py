"""Running a workflow from a script: progress on stderr, the result on stdout, and an exit status that tells."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import typer

from handrail.authoring.amending import SUFFIXES, read_edits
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
from handrail.base.text import one_line
from handrail.run.snapshot import Snapshot
from handrail.runtime import attachments
from handrail.runtime.activation import new_run_id
from handrail.runtime.change_text import preview_lines
from handrail.runtime.changes import preview_feedback_files
from handrail.runtime.commands import Activate, Amend, Command, Deactivate, GiveFeedback, Respond, Resume
from handrail.runtime.handrail import Handrail, remove
from handrail.runtime.revisions import preview_feedback, revision_for
from handrail.stages.artifacts import folder_of
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.files import FILE_NAME, IGNORED, read_text
from handrail.workflow.problems import InvalidWorkflowError, Unreadable
from handrail.workflow.schema import Workflow
from handrail_server.cli.driving import conversation_to_change, deliver, drive, follow, is_served, open_with_view
from handrail_server.cli.shared import RunOptions
from handrail_server.cli.terminal.console import err, is_interactive, plain, print_json, say, user_name
from handrail_server.cli.terminal.diffs import print_lines
from handrail_server.cli.terminal.live import LiveView
from handrail_server.cli.terminal.status import print_status
from handrail_server.cli.terminal.worktree import describe_start
from handrail_server.cli.worktrees import open_conversation, takes_offer

_STOP_SECONDS = 30


async def execute(
    options: RunOptions, name: str, action: Callable[["Script"], Awaitable[Snapshot]], *, exit_by_status: bool = True
) -> NoReturn:
    """Do `action` in the conversation that a conversation's or a run's id names, and report how its run stands."""
    async with open_with_view(options, err) as (handrail, view):
        snapshot = await action(Script(handrail, view, await conversation_to_change(handrail, name)))
        await report(handrail, snapshot, options, exit_by_status=exit_by_status)


async def report(
    handrail: Handrail, snapshot: Snapshot, options: RunOptions, *, exit_by_status: bool = True
) -> NoReturn:
    if options.as_json:
        print_json(snapshot)
    else:
        await print_status(handrail, snapshot)
    is_done = snapshot.status == "done" and not (snapshot.worktree and snapshot.worktree.fault)
    status = 3 if snapshot.requests or snapshot.status == "waiting" else 0 if is_done else 1
    raise typer.Exit(status if exit_by_status else 0)


async def run_workflow(
    options: RunOptions,
    wanted: Activate,
    workspace: Path,
    conversation: str | None,
    earlier: Sequence[str],
    worktree: bool,
) -> NoReturn:
    """The name in `wanted` may also be a folder or a file."""
    async with open_with_view(options, err) as (handrail, view):
        loaded = Library(handrail.settings.home, workspace).find(wanted.name)
        definition = loaded.require()
        for problem in loaded.problems:
            say(err, f"{loaded.path}:{problem.line}: warning: {problem.message}")
        files = attachments.read_artifacts([await _artifact(handrail, it) for it in earlier])
        command = wanted.model_copy(update={"name": definition.name, "path": str(loaded.path), "user": user_name()})
        name = conversation and await conversation_to_change(handrail, conversation)
        if not (worktree or (name and await handrail.store.catalogue.named([name]))):
            worktree = await takes_offer(handrail, workspace)
        opened = await open_conversation(handrail, workspace, name, worktree)
        try:
            snapshot = await Script(handrail, view, opened).start(definition, command, files)
        except UsageError:
            if conversation is None and not (await handrail.snapshot(opened)).run_id:
                with suppress(HandrailError):
                    await remove(handrail, opened)
            raise
        await report(handrail, snapshot, options)


async def _artifact(handrail: Handrail, given: str) -> tuple[Path, str]:
    """The folder and the name that ID:NAME stands for. The id is a run's, or a conversation's for its latest run."""
    which, _, name = given.partition(":")
    if not (which and name):
        raise UsageError(f"--from takes ID:NAME, such as ID:report.md, and not {given[:80]!r}.")
    runs = (await handrail.read(await handrail.store.catalogue.resolve(which))).runs
    if (run := runs.all.get(which) or runs.current) is None:
        raise NotFoundError(f"No workflow has been run in conversation {which}, so it has no artifacts.")
    return folder_of(handrail.settings.home, run), name


class Script:
    """What the commands do in one conversation. Each returns how its run then stands."""

    def __init__(self, handrail: Handrail, view: LiveView, conversation_id: str) -> None:
        self.handrail, self._view, self.id = handrail, view, conversation_id

    async def start(self, definition: Workflow, command: Activate, files: Sequence[tuple[str, bytes]]) -> Snapshot:
        before, inputs = await self._snapshot_unless_busy(), command.inputs
        if before.run_id and before.workflow != definition.name:
            raise UsageError(
                f"Conversation {self.id} holds a run of {before.workflow}, so {definition.name} was not run. "
                "Give it a conversation of its own."
            )
        if before.run_id:
            return await self.retry(before)
        if is_interactive():
            from handrail_server.cli.terminal.asking import ask_inputs

            inputs = await ask_inputs(definition.name, definition.inputs, inputs)
        try:
            check_values(definition.inputs, inputs, typed=True)
        except FieldError as error:
            raise UsageError(f"{error} Give inputs as --input NAME=VALUE.") from error
        # Not printed yet: the run may still be refused, and the conversation then removed.
        self._view.heading = "\n".join([f"Conversation {self.id}", *describe_start(before.worktree)])
        workspace = (await self.handrail.store.catalogue.find(self.id)).workspace
        kept = attachments.keep(workspace, self.id, files) if files else ()
        return await self.go(command.model_copy(update={"inputs": inputs, "attachments": kept}))

    async def retry(self, snapshot: Snapshot) -> Snapshot:
        """Repeat a command that was carried out. Nothing changes, unless its flag grants what the run waits for."""
        goes_on = snapshot.requests and await self.handrail.flag_frees(self.id)
        return await self.go(None) if goes_on else snapshot

    async def resume(self, visit: str | None = None) -> Snapshot:
        before = await self._snapshot_unless_busy()
        grantable = await self.handrail.flag_frees(self.id)
        state = await self.handrail.read(self.id)
        is_undone = state.runs.current and state.runs.current.finished_but_undone()
        if before.worktree and before.worktree.committing:
            return await self.go(None)
        if (before.status == "done" and not is_undone) or (before.requests and not (grantable or state.has_work)):
            return before
        return await self.go(Resume(visit=visit, user=user_name()) if before.run_id else None)

    async def answer(self, respond: Respond) -> Snapshot:
        """An empty `request_id` stands for the one request that waits."""
        state, request = await self.handrail.read(self.id), respond.request_id or None
        if (run := state.runs.current) and run.blocked and not request:
            if not (respond.text or "").strip():
                raise UsageError(
                    f"The run is blocked. Give your answer as TEXT, or go on with `handrail resume {self.id}`."
                )
            return await self.go(Resume(answer=respond.text, visit=run.blocked.id, user=user_name()))
        if request and request not in state.requests.ids.values():
            raise UsageError(f"Conversation {self.id} has no request {request}. `handrail status` shows its id.")
        if request is None and len(state.requests.open) > 1:
            listed = "".join(f"\n  {it.id}: {one_line(it.prompt)}" for it in state.requests.open.values())
            raise UsageError(f"Several requests wait, so nothing has changed. Name one with --request:{listed}")
        request = request or next(iter(state.requests.open), None)
        if request is None or request not in state.requests.open:
            given = state.requests.answers.get(request or "")
            cause = f" Request {request} was {given.verb} by {given.by}." if given else ""
            say(err, f"That is not waiting for an answer, so nothing has changed.{cause}")
            return await self.handrail.snapshot(self.id)
        asked = state.requests.open[request]
        coverage = asked.coverage(whole_scope=respond.remember_all)
        if coverage and (respond.remember or respond.remember_all):
            say(err, f"For the rest of this conversation, this allows {coverage}.")
        named = {"request_id": request, "text": respond.text and asked.meant_by(respond.text), "user": user_name()}
        return await self.go(respond.model_copy(update=named))

    async def feedback(self, given: GiveFeedback, dry_run: bool) -> Snapshot:
        state = await self.handrail.read(self.id)
        given = given.model_copy(update={"user": user_name(), "run_id": new_run_id()})
        if made := revision_for(state.runs, given):
            err.print(f"That feedback has made revision {made.start.revision} already, so no other is made.")
            snapshot = await self.handrail.snapshot(self.id)
            return snapshot if dry_run else await self.retry(snapshot)
        # What a run of the user's own server needs, such as secrets, may be missing only in this terminal.
        if (dry_run and state.owner) or not await is_served(self.handrail, state):
            await self.handrail.check_feedback(self.id, given)
        rework = preview_feedback(state.runs, given)
        for label, visits in (("Redo", rework.redo), ("Reuse", rework.reuse)):
            names = dict.fromkeys(it.stage + " (repeats its effect)" * it.repeats_effect for it in visits)
            err.print(plain(f"{label}: {', '.join(names) or 'nothing'}"))
        files = await preview_feedback_files(state, given)
        if files.files or files.conflicts or files.uncovered or files.standing:
            print_lines(err, preview_lines(files.model_copy(update={"stops_run": False}), "Feedback"))
        for effect in rework.standing:
            err.print(plain(f"{effect.words} Feedback does not undo that."))
        if dry_run:
            return await self.handrail.snapshot(self.id)
        rework.check_confirmed(given.repeat_effects)
        return await self.revise(given)

    async def revise(self, revise: Amend | GiveFeedback) -> Snapshot:
        handrail = self.handrail
        state = await handrail.read(self.id)
        if not (await handrail.store.leases.is_held(self.id) or await is_served(handrail, state)):
            return await self.go(revise)
        await deliver(handrail, state, revise)
        if await handrail.store.leases.is_held(self.id):
            await follow(handrail, state, self._view)
        return await self.go(None)

    async def stop(self) -> Snapshot:
        handrail = self.handrail
        await handrail.read(self.id)
        await handrail.post(self.id, Deactivate(user=user_name()))
        for _ in range(_STOP_SECONDS * 10):
            try:
                async with handrail.hold(self.id) as held:
                    await held.take_inbox()
            except BusyError:
                await asyncio.sleep(0.1)
            if not await handrail.store.inbox(self.id):
                return await handrail.snapshot(self.id)
        raise HandrailError(f"The process that holds {self.id} has not answered. It will stop when it does.")

    async def _snapshot_unless_busy(self) -> Snapshot:
        """Raises `BusyError`, which names the process, if another holds the conversation."""
        snapshot = await self.handrail.snapshot(self.id)
        if snapshot.busy:
            await (await self.handrail.store.leases.take(self.id)).release()
        return snapshot

    async def go(self, command: Command | None) -> Snapshot:
        """Carry out the command and what follows. On a terminal, the user is asked whatever the run waits for."""
        try:
            snapshot = await self._drive(command)
            while snapshot.requests and is_interactive():
                from handrail_server.cli.terminal.asking import TimerDue, ask_requests

                workspace = (await self.handrail.store.catalogue.find(self.id)).workspace
                try:
                    if (respond := await ask_requests(self.handrail, snapshot, workspace)) is None:
                        break
                except TimerDue:
                    respond = None
                snapshot = await self._drive(respond)
        except StoreError as error:
            raise StoreError(f"{error} {await self._resume_advice()}") from error
        return snapshot

    async def _resume_advice(self) -> str:
        with suppress(StoreError):
            if (await self.handrail.read(self.id)).runs.current is None:
                return "No run was started."
        return f"To go on: handrail resume {self.id}"

    async def _drive(self, command: Command | None) -> Snapshot:
        try:
            return await drive(self.handrail, self.id, command, self._view)
        except ConflictError as error:
            if isinstance(error, BusyError) or not isinstance(command, Respond):
                raise
            # Its timeout may have come first, and what follows from that is still to be done.
            snapshot = await drive(self.handrail, self.id, None, self._view)
            if not (isinstance(error, AskedAgainError) and is_interactive()):
                raise
            say(err, str(error))
            return snapshot


def amendment_in(path: Path) -> Amend:
    """A file by itself replaces the text alone, so that the run keeps its scripts."""
    amend = Amend(user=user_name(), run_id=new_run_id())
    if not os.path.exists(path):
        raise NotFoundError(f"There is no file or folder at {path}. Check the path.")
    if path.is_dir() or (path.name == FILE_NAME and set(os.listdir(path.parent)) - {FILE_NAME, *IGNORED}):
        return amend.model_copy(update={"path": str(path.absolute())})
    if path.suffix.casefold() in SUFFIXES:
        return amend.model_copy(update={"edits": tuple(read_edits(path))})
    try:
        return amend.model_copy(update={"source": read_text(path)})
    except Unreadable as error:
        raise InvalidWorkflowError(path, [error.problem]) from None

"""The terminal chat: read a line, let the conversation work, and read again."""

import sys
from pathlib import Path

from handrail.authoring.library import Library
from handrail.base.errors import HandrailError, NotFoundError, UsageError
from handrail.base.requests import Requested
from handrail.run.snapshot import Snapshot
from handrail.runtime import commands
from handrail.runtime.change_text import conversation_lines
from handrail.runtime.handrail import Handrail
from handrail.runtime.progress import describe_artifacts
from handrail.workspace.worktree import origin_of
from handrail_server.cli.driving import drive, is_served, open_with_view
from handrail_server.cli.planning import print_offer, with_inputs
from handrail_server.cli.shared import RunOptions
from handrail_server.cli.terminal import asking, keyboard
from handrail_server.cli.terminal.console import err, out, plain, say, user_name
from handrail_server.cli.terminal.diffs import print_lines, print_outcome
from handrail_server.cli.terminal.live import LiveView
from handrail_server.cli.terminal.status import print_result, status_line
from handrail_server.cli.terminal.transcript import Transcript
from handrail_server.cli.terminal.worktree import describe_start, print_branch
from handrail_server.cli.undoing import confirmed
from handrail_server.cli.worktrees import ADVICE, busy_notice, open_conversation, takes_offer

_EVENTS_RECALLED = 150
_AFTER_A_HALT = {
    "resumes": "A message resumes the run. Or /workflow resume, restart, pass or stop",
    "no_tools": "The agent has no tools until /workflow resume, restart, pass or stop",
    None: "/workflow resume, restart or pass",
}


async def start(options: RunOptions, workspace: Path, conversation: str | None, latest: bool, worktree: bool) -> None:
    async with open_with_view(options, out) as (handrail, view):
        view.data_folder = handrail.settings.home
        if conversation:
            conversation = await handrail.store.catalogue.resolve(conversation)
        elif latest:
            home, digests = handrail.settings.home, await handrail.digests()
            here = [
                it for it in digests if it.title and origin_of(home, Path(it.workspace)) == origin_of(home, workspace)
            ]
            if not here:
                raise NotFoundError(f"There is no conversation in {workspace} to continue.")
            conversation = here[0].conversation_id
        state = await handrail.read(await open_conversation(handrail, workspace, conversation, worktree))
        out.print(plain(f"Handrail · {handrail.models.get().name} · {state.workspace}"), style="bold")
        out.print("/workflow opens the menu, /help lists commands, Alt-Enter adds a line, Ctrl-D leaves.", style="dim")
        for line in describe_start(state.snapshot(busy=False).worktree):
            say(out, line)
        if not state.seq and (busy := await busy_notice(handrail, state.workspace)):
            say(out, f"{busy} {ADVICE}", "yellow")
        recent = await handrail.store.events(state.id, max(state.seq - _EVENTS_RECALLED, 0))
        # An open request is shown when it is asked, just below.
        waiting = state.requests.open
        settled = (it for it in recent if not (isinstance(it.fact, Requested) and it.fact.request.id in waiting))
        Transcript(out).recall(state, settled)
        if files := describe_artifacts(handrail.settings.home, state.runs.all.values()):
            say(out, files)
        held = await handrail.store.leases.is_held(state.id)
        if state.main.in_turn and not (waiting or held):
            how = "/workflow resume" if state.runs.live else "Your next message"
            out.print(f"The last turn did not finish. {how} takes it up.", style="yellow")
        elif state.runs.live and not (waiting or state.host or held):
            out.print("No process is working on its run. /workflow resume takes it up.", style="yellow")
        with keyboard.keeping_typing():
            if await (is_served(handrail, state) if held else handrail.flag_frees(state.id)):
                await drive(handrail, state.id, None, view)
                state = await handrail.read(state.id)
            print_offer(state.plans)
            await _Repl(handrail, view, state.snapshot(busy=False), state.workspace).run()


class _Repl:
    def __init__(self, handrail: Handrail, view: LiveView, snapshot: Snapshot, workspace: Path) -> None:
        self._handrail = handrail
        self._view = view
        self._snapshot = snapshot
        home = handrail.settings.home
        self._library = Library(home, workspace)
        self._workspace = workspace
        self._early = ""
        """Typing that is held back for the next ordinary prompt."""
        self._steered = False
        """The last line was meant to move the run on, so the same line again would act on another stage."""
        self._begun_early = False
        """The line was begun before its prompt was shown, so perhaps for another stage."""
        self._turn = 0
        """The index of the request that is shown, when several wait."""
        self._menu = keyboard.SlashMenu(self._library)
        self._editor = keyboard.open_editor(home, self._menu, self._toolbar) if sys.stdin.isatty() else None

    async def run(self) -> None:
        while True:
            line: str | None = ""
            try:
                if (line := await self._read()) is None:
                    await self._drive(None)
                    continue
                if line.strip() in ("/exit", "/quit"):
                    break
                if command := await self._command(line):
                    await self._drive(command)
                if isinstance(command, commands.Show) and command.what == "help":
                    out.print("\n".join(f"{usage:<23}{about}" for usage, about in keyboard.TERMINAL_COMMANDS.items()))
            except KeyboardInterrupt:
                continue
            except EOFError:
                break
            except HandrailError as error:
                err.print(plain(str(error)), style="red")
                fresh = await self._handrail.snapshot(self._snapshot.conversation_id)
                # A timer that could not be served would ring again at once.
                self._snapshot = fresh.model_copy(update={"wake_at": None}) if line is None else fresh
        if self._snapshot.seq:
            out.print(f"To come back: handrail chat --conversation {self._snapshot.conversation_id}", style="dim")

    async def _drive(self, command: commands.Command | None) -> None:
        before, self._turn = self._snapshot, 0
        self._steered = isinstance(command, commands.Control | commands.Respond)
        self._view.transcript.unanswered = False
        self._snapshot = await drive(self._handrail, before.conversation_id, command, self._view)
        if (before.run_id, before.status) != (self._snapshot.run_id, self._snapshot.status):
            print_result(self._snapshot)
            await print_outcome(self._handrail, self._snapshot, in_chat=True)
        if before.worktree != self._snapshot.worktree:
            print_branch(self._snapshot)
        if self._view.transcript.unanswered:
            out.print("/retry asks the model again.", style="dim")
        if isinstance(command, commands.AskForPlan):
            print_offer((await self._handrail.read(before.conversation_id)).plans)

    async def _read(self) -> str | None:
        """The next line, or None when a timer of the run falls due while a request is shown."""
        out.print()
        if requests := self._snapshot.requests:
            request = await asking.present(out, self._handrail, self._snapshot, self._turn)
        if self._editor is None:
            return input()
        keys = self._editor.input
        if requests or self._steered or (self._view.interrupted and keyboard.has_typing(keys)):
            self._early += (typed := await keyboard.take_early_typing(keys))
            if typed and requests:
                out.print(asking.TOO_EARLY, style="dim")
        self._steered = self._view.interrupted = self._begun_early = False
        self._menu.refresh()
        if requests:
            try:
                return await asking.prompt_until(self._editor, asking.label(request), self._snapshot.wake_at)
            except asking.TimerDue:
                return None
        early, self._early = self._early, ""
        if early:
            where = f" The run is now: {status_line(self._snapshot)}" if self._snapshot.run_id else ""
            out.print(plain(f"What you typed is kept below, unsent.{where}"), style="yellow")
        # The Enter that ends a half-typed line may have been on its way already.
        self._begun_early = keyboard.has_typing(keys) or (bool(early) and not early.endswith("\n"))
        return await self._editor.prompt_async("› ", default=early.strip())

    async def _command(self, line: str) -> commands.Command | None:
        first, *rest = line.split() or [""]
        if first == "/unfold":
            self._view.transcript.unfold(max(int(rest[0]), 1) if rest and rest[0].isdecimal() else 1)
        if first in ("", "/unfold"):
            self._turn += not first
            return None
        command = commands.parse(line, user_name())
        requests = self._snapshot.requests
        if isinstance(command, commands.Say):
            command = command.model_copy(update={"seen": tuple(it.id for it in requests)})
        if isinstance(command, commands.Say) and requests:
            request = requests[self._turn % len(requests)]
            respond = await asking.interpret(request, line, self._workspace)
            if respond is None and request.strict:
                raise UsageError(f"Answer with one of: {', '.join(request.options)}.")
            return respond or command
        if isinstance(command, commands.Show) and command.what == "diff":
            state = await self._handrail.read(self._snapshot.conversation_id)
            print_lines(out, await conversation_lines(state, command.stage))
            return None
        if isinstance(command, commands.Control):
            if self._begun_early and not isinstance(command, commands.Deactivate):
                self._early, self._steered = f"{line}\n", True
                return None
            stage = self._snapshot.stage
            command = command.model_copy(update={"run_id": self._snapshot.run_id, "visit": stage and stage.visit})
        if isinstance(command, commands.Undo | commands.Restart) and self._editor:
            return await confirmed(self._handrail, self._snapshot.conversation_id, command)
        if isinstance(command, commands.Confirm):
            return await with_inputs(self._handrail, command, self._snapshot.conversation_id, {})
        if (
            isinstance(command, commands.Activate)
            and self._editor
            and self._snapshot.status not in ("running", "waiting")
        ):
            workflow = self._library.get(command.name).loaded.require()
            inputs = await asking.ask_inputs(workflow.name, workflow.inputs, {}, optional_too=True)
            return await self._where_it_is_free(command.model_copy(update={"inputs": inputs}))
        return command

    async def _where_it_is_free(self, command: commands.Activate) -> commands.Activate:
        """If the user takes the offer of a worktree, go on in a new conversation there, with their last request."""
        handrail, earlier = self._handrail, self._snapshot.conversation_id
        if not await takes_offer(handrail, self._workspace, earlier):
            return command
        request = (await handrail.read(earlier)).main.request
        state = await handrail.read(await open_conversation(handrail, self._workspace, None, True))
        self._snapshot, self._workspace = state.snapshot(busy=False), state.workspace
        say(out, "\n".join([f"Conversation {state.id}", *describe_start(self._snapshot.worktree)]))
        last = request.text if request and not request.text.startswith("/") else ""
        return command.model_copy(update={"task": command.task or last})

    def _toolbar(self) -> str:
        halted = self._snapshot.status in ("stopped", "failed")
        hint = f"\n{_AFTER_A_HALT[self._snapshot.next_message]}" if halted else ""
        return plain(status_line(self._snapshot) + hint)

"""The terminal chat: read a line, let the conversation work, and read again."""

import sys
from pathlib import Path

from handrail.app.handrail import Handrail
from handrail.app.projection import project
from handrail.base.errors import HandrailError, NotFoundError
from handrail.base.settings import load_settings
from handrail.plugin.commands import Activate, Command, Show, parse
from handrail.run.snapshot import Snapshot
from handrail.workflow.library import Library
from handrail_server.cli import asking
from handrail_server.cli.console import err, out, plain
from handrail_server.cli.driving import drive, user_name
from handrail_server.cli.editor import TERMINAL_COMMANDS, SlashMenu, open_editor
from handrail_server.cli.following import is_served
from handrail_server.cli.live import LiveView
from handrail_server.cli.standing import print_request, status_line
from handrail_server.cli.transcript import Transcript

_EVENTS_RECALLED = 150


async def start(workspace: Path, conversation: str | None, latest: bool, model: str | None, yes: bool) -> None:
    view = LiveView(out)
    async with Handrail(load_settings(model=model), grant_all=yes, on_progress=view.on_progress) as handrail:
        if latest and not conversation:
            here = [
                digest for digest in await handrail.digests() if digest.title and Path(digest.workspace) == workspace
            ]
            if not here:
                raise NotFoundError(f"There is no conversation in {workspace} to continue.")
            conversation = here[0].conversation_id
        state = await handrail.read(await handrail.create(workspace, conversation))
        out.print(plain(f"Handrail · {handrail.models.get().name} · {state.workspace}"), style="bold")
        out.print("/workflow opens the menu, /help lists commands, Alt-Enter adds a line, Ctrl-D leaves.", style="dim")
        recalled = Transcript(out)
        for event in await handrail.store.events(state.id, max(state.seq - _EVENTS_RECALLED, 0)):
            if (shown := project(state.id, event)).data.get("id") not in state.requests.open:
                recalled.show(shown)
        if state.main.in_turn and not state.requests.open and not handrail.store.is_held(state.id):
            how = "/workflow resume" if state.runs.live else "Your next message"
            out.print(f"The last turn did not finish. {how} takes it up.", style="yellow")
        if is_served(handrail, state) and handrail.store.is_held(state.id):
            await drive(handrail, state.id, None, view)
            state = await handrail.read(state.id)
        await _Repl(handrail, view, state.snapshot(busy=False), state.workspace).run()


class _Repl:
    def __init__(self, handrail: Handrail, view: LiveView, snapshot: Snapshot, workspace: Path) -> None:
        self._handrail = handrail
        self._view = view
        self._snapshot = snapshot
        self._library = Library(handrail.settings.home, workspace)
        self._early = ""
        self._menu = SlashMenu(self._library)
        self._editor = open_editor(handrail.settings.home, self._menu, self._toolbar) if sys.stdin.isatty() else None

    async def run(self) -> None:
        conversation = self._snapshot.conversation_id
        while True:
            try:
                line = await self._read()
                if line.strip() in ("/exit", "/quit"):
                    break
                if command := await self._command(line):
                    self._snapshot = await drive(self._handrail, conversation, command, self._view)
                if isinstance(command, Show) and command.what == "help":
                    out.print("\n".join(f"{usage:<23}{about}" for usage, about in TERMINAL_COMMANDS.items()))
            except KeyboardInterrupt:
                continue
            except EOFError:
                break
            except HandrailError as error:
                err.print(plain(str(error)), style="red")
                self._snapshot = await self._handrail.snapshot(conversation)
        if self._snapshot.seq:
            out.print(f"To come back: handrail chat --conversation {conversation}", style="dim")

    async def _read(self) -> str:
        out.print()
        requests = self._snapshot.requests
        if requests:
            self._early += asking.take_early_typing() if self._editor else ""
            print_request(out, requests[0])
        if self._editor is None:
            return input()
        self._menu.refresh()
        if requests:
            return await self._editor.prompt_async(asking.label(requests[0]))
        early, self._early = self._early.strip(), ""
        return await self._editor.prompt_async("› ", default=early)

    async def _command(self, line: str) -> Command | None:
        first, *rest = line.split() or [""]
        if first == "/unfold":
            self._view.transcript.unfold(max(int(rest[0]), 1) if rest and rest[0].isdecimal() else 1)
        if first in ("", "/unfold"):
            return None
        command = parse(line, user_name())
        if command.do == "say" and self._snapshot.requests:
            return await asking.interpret(self._snapshot.requests[0], line) or command
        if isinstance(command, Activate) and self._editor and self._snapshot.status not in ("running", "waiting"):
            workflow = self._library.get(command.name).loaded.require()
            return command.model_copy(update={"inputs": await asking.ask_inputs(workflow, {}, optional_too=True)})
        return command

    def _toolbar(self) -> str:
        hint = "\n/workflow resume, restart or pass" if self._snapshot.status in ("stopped", "failed") else ""
        return plain(status_line(self._snapshot) + hint)

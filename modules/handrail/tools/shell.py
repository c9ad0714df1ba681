"""Running a shell command: the permission that it needs, the sandbox around it, and the strict form of a check."""

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from handrail.base.settings import Settings
from handrail.tools.bash.prefixes import prefixes_of
from handrail.tools.capture import Capture
from handrail.tools.keeper.job import JobResult
from handrail.tools.keeper_client import run_job
from handrail.tools.paths import printable, real
from handrail.tools.sandbox.choice import BUBBLEWRAP, Sandbox, choose, confinement_fault
from handrail.tools.sandbox.git import is_local_git_work
from handrail.tools.sandbox.hints import hints
from handrail.tools.sandbox.launch import Launch, Launcher
from handrail.tools.sandbox.visibility import opened_by_settings
from handrail.tools.tool import Access, CallContext, ToolError
from handrail.workspace.descriptors import open_file
from handrail.workspace.view import View

MAX_COMMAND_BYTES = 100_000
MAX_OUTPUT_BYTES = 64_000
MAX_DATA_BYTES = 1_000_000

MAX_SCRIPT_BYTES = 10_000
"""A script becomes a part of the command, in several times its own size."""

_MAY_HIDE_A_STATUS = re.compile(r"[\n;|(]|RUN_DIR")
_INTERRUPTED = re.compile(r"[Ii]nterrupted system call|\bEINTR\b")
"""A signal whose handler lacks SA_RESTART fails a held call, if it comes before the supervisor has received that."""


@dataclass(frozen=True)
class ShellResult:
    exit_code: int | None
    """None when time ran out."""
    output: str
    timed_out: bool = False
    errors: str = ""
    cut: bool = False
    outputs: Mapping[str, bytes] = field(default_factory=dict)
    """What the command wrote to its view's `outputs`."""
    unproven: str | None = None
    """Why the code that ran in a view may not all have been the view's."""
    written: Sequence[str] = ()
    """The files of its view that it wrote or removed."""


class Shell:
    def __init__(self, settings: Settings, hidden: Sequence[Path] = ()) -> None:
        """`hidden` is kept from commands, as the data folder and credentials are."""
        self._settings = settings
        self._launcher = Launcher(settings, hidden)
        self._choosing = asyncio.Lock()
        self.has_chosen = False
        self._sandbox: Sandbox | None = None
        self._interrupted: set[str] = set()
        """Commands that the logging of their writes may have broken."""

    async def sandbox_name(self) -> str | None:
        """Raises `UsageError` if the settings name a sandbox that does not work."""
        sandbox = await self._choice()
        return sandbox.name if sandbox else None

    @cached_property
    def confinement_fault(self) -> str | None:
        """Why confined calls can't have commands, if they can't. The first use waits for a trial command."""
        return confinement_fault(self._settings.sandbox)

    async def _choice(self) -> Sandbox | None:
        async with self._choosing:
            if not self.has_chosen:
                self._sandbox, self.has_chosen = await asyncio.to_thread(choose, self._settings.sandbox), True
        return self._sandbox

    async def permit(
        self,
        command: str,
        context: CallContext,
        *,
        name: str = "command",
        network: bool = False,
        unsandboxed: bool = False,
    ) -> None:
        """Ask a person for what the command needs beyond its access, if it needs anything."""
        access = context.access
        self._vet(command, access, network, unsandboxed)
        has_sandbox = access.confined or await self.sandbox_name() is not None
        if unsandboxed and has_sandbox and await asyncio.to_thread(is_local_git_work, command, access.workspace):
            scope, prompt = "unsandboxed", "Let git change this repository? The rest of the sandbox still holds."
        elif unsandboxed and has_sandbox and context.caller and access.hides_own_tests:
            # With no scope, neither a flag nor an earlier answer grants it.
            prompt = "Run this command outside the sandbox? It could read the hidden tests, and do whatever you can."
            await context.require(name, scope=None, prompt=prompt, detail=command)
            return
        elif unsandboxed:
            scope, prompt = "unsandboxed", "Run this command outside the sandbox? It could do whatever you can."
        elif not has_sandbox:
            scope, prompt = "unsandboxed", "There is no sandbox. Run this command? It could do whatever you can."
            if not access.write_workspace:
                prompt += " Nothing would keep the workspace read-only."
        elif network and not access.network:
            scope, prompt = "network", "Let this command use the network?"
        else:
            return
        opened = [path for path, mode in opened_by_settings(self._settings).items() if mode == "write"]
        writable = [access.workspace, *opened, *filter(None, [access.run_dir])]
        # Outside the sandbox, a subfolder may be a repository whose configuration the agent wrote.
        may_move = scope == "network"
        prefixes = await asyncio.to_thread(prefixes_of, command, access.workspace, writable, may_move=may_move)
        await context.require(name, scope=scope, prompt=prompt, detail=command, prefixes=prefixes)

    async def run(
        self,
        command: str,
        access: Access,
        *,
        timeout: float,
        network: bool = False,
        unsandboxed: bool = False,
        stdin: bytes | None = None,
        view: View | None = None,
    ) -> ShellResult:
        """Asks nobody: call `permit` first. Raises `ToolError` if the command can't be started.

        With `stdin`, it is a workflow's stage, run for its data: `output` is stdout alone, and `errors` is stderr.
        With `view`, the command has that in place of the workspace, and a home of its own. What it writes in
        them is thrown away.
        """
        access = replace(access, write_workspace=False, touch_log=None) if view else access
        view = view and view.without(access.hidden_in_workspace)
        self._vet(command, access, network, unsandboxed)
        sandbox = BUBBLEWRAP if access.confined else await self._choice()
        capture = Capture(MAX_OUTPUT_BYTES if stdin is None else MAX_DATA_BYTES, access.secrets, raw=stdin is not None)
        errors = None if stdin is None else Capture(MAX_OUTPUT_BYTES, access.secrets)
        access = replace(access, network=(network or access.network) and not access.sealed)
        wanted = {"unsandboxed": unsandboxed, "declared": stdin is not None}
        log = os.path.abspath(access.touch_log) if access.touch_log else None
        try:
            while True:
                launch = await asyncio.to_thread(self._launcher.launch, command, access, sandbox, view, **wanted)
                job = launch.job._replace(
                    stdin=stdin or b"", touch_log=log, traced=self._traced(command, launch, access)
                )
                result, timed_out = await run_job(job, capture, timeout, errors)
                if not result.unmountable:
                    break
                self._launcher.do_without(result.unmountable, launch.job)
                launch.release()
            discarded = await asyncio.to_thread(launch.copy.changed_files) if launch.copy else result.discarded
            outputs = await asyncio.to_thread(launch.view.read_outputs) if launch.view else {}
            written = await asyncio.to_thread(launch.view.written, view) if launch.view and view else []
            if launch.view and not (timed_out or access.sealed):
                await asyncio.to_thread(launch.view.keep_builds)
            launch.release()
        except OSError as error:
            raise ToolError("not_started", f"The command could not be started: {error}. Tell the user.") from error
        output, said = capture.text(), errors.text() if errors else ""
        if job.traced and result.status and _INTERRUPTED.search(output + said):
            self._interrupted.add(command)
            launch.notes.append("Logging this command's writes may have interrupted it. Run it again: that is now off.")
        notes = _notes(command, said if errors else output, launch, result._replace(discarded=tuple(discarded)))
        output, said = (output, _with_notes(said, notes)) if errors else (_with_notes(output, notes), said)
        status = None if timed_out else result.status
        return ShellResult(status, output, timed_out, said, capture.is_cut, outputs, launch.unproven, written)

    def _traced(self, command: str, launch: Launch, access: Access) -> tuple[str, ...] | None:
        """The folders in which to log a command's writes.

        Outside the sandbox none are logged: the filter would break `sudo`, and a daemon may write for the command.
        """
        if not (access.touch_log and launch.context) or command in self._interrupted:
            return None
        folders = (os.path.realpath(folder) for folder in (access.workspace, access.run_dir) if folder)
        return tuple(folder for folder in folders if folder not in launch.context.policy.stand_ins)

    def _vet(self, command: str, access: Access, network: bool, unsandboxed: bool) -> None:
        _check_text("The command", command)
        for name, value in {**access.variables, **access.secrets}.items():
            _check_text(f"The variable {name}", value)
        if access.confined:
            if unsandboxed:
                raise ToolError("not_permitted", "On a multi-user server no command may leave the sandbox. Do without.")
            if self.confinement_fault:
                raise ToolError("no_sandbox", f"This server can't run users' commands: {self.confinement_fault}.")
            if (network or access.network) and not self._settings.user_network:
                message = "Commands get no network on this server unless its operator sets `user_network`. Do without."
                raise ToolError("not_permitted", message)
        if unsandboxed and not access.write_workspace:
            raise ToolError("read_only", "The workspace is read-only now, so no command may leave the sandbox.")


def _notes(command: str, output: str, launch: Launch, result: JobResult) -> list[str]:
    """What the sandbox did to the command, which its output does not tell."""
    notes = [*launch.notes, *result.notes]
    if names := result.discarded:
        listed = ", ".join(names[:5]) + " and more" * (len(names) > 5)
        notes.append(f"The workspace is read-only now, so the changes to these were thrown away: {listed}.")
    if launch.context:
        notes += hints(command, output, launch.context, failed=result.status != 0)
    return notes + launch.failure_notes * (result.status != 0)


def _with_notes(text: str, notes: list[str]) -> str:
    if not notes:
        return text
    return "\n".join(filter(None, [text.rstrip("\n"), *(f"[Handrail: {printable(note)}]" for note in notes)])) + "\n"


def _check_text(what: str, text: str) -> None:
    """The kernel takes no NUL in an argument or a variable, and at most 128 KiB."""
    try:
        data = os.fsencode(text)
    except UnicodeError:
        data = None
    if data is None or b"\0" in data:
        raise ToolError("bad_arguments", f"{what} holds a NUL or a broken character. Use an escape in its place.")
    if len(data) > MAX_COMMAND_BYTES:
        raise ToolError("too_large", f"{what} is over {MAX_COMMAND_BYTES:,} bytes. Put the text in a file.")


async def strict_script(command: str, access: Access, *, prints_data: bool = False) -> str:
    """The strict form of `command` and of its scripts in $RUN_DIR. Raises `ToolError` if it can't be read as bash."""
    if not _MAY_HIDE_A_STATUS.search(command.strip()):
        return command
    from handrail.tools.bash.strict import strict

    if access.run_dir is None or "RUN_DIR" not in command:
        return strict(command, prints_data=prints_data)
    return await asyncio.to_thread(strict, command, partial(_read_script, access.run_dir), prints_data=prints_data)


def _read_script(run_dir: Path, name: str) -> str | None:
    """Read a script outside the sandbox. The agent wrote the folder, so no link may lead out of it."""
    folder = real(run_dir)
    if not (path := real(folder / name)).is_relative_to(folder):
        raise ToolError("outside", "It leads out of $RUN_DIR. Make it an ordinary file that runs the other.")
    try:
        with open_file(path, exact=True) as file:
            data = file.read(MAX_SCRIPT_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError("file_system", f"{error.strerror}.") from error
    if len(data) > MAX_SCRIPT_BYTES or b"\0" in data:
        raise ToolError("too_large", f"It must be text of at most {MAX_SCRIPT_BYTES:,} bytes.")
    return os.fsdecode(data)

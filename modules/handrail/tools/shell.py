"""Running a shell command: the permission that it needs, and the sandbox around it."""

import asyncio
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from handrail.base.settings import Settings
from handrail.tools.capture import Capture
from handrail.tools.environment import command_environment
from handrail.tools.permission import permit_command
from handrail.tools.places import real
from handrail.tools.process import Job, run_job
from handrail.tools.sandbox.choice import BUBBLEWRAP, Sandbox, choose, confinement_fault
from handrail.tools.sandbox.confinement import confined_policy, prepare_workspace
from handrail.tools.sandbox.policy import command_policy
from handrail.tools.tool import Access, CallContext, ToolError

MAX_COMMAND_BYTES = 100_000
MAX_OUTPUT_BYTES = 64_000
MAX_DATA_BYTES = 1_000_000


@dataclass(frozen=True)
class Finished:
    exit_code: int | None
    """None when time ran out."""
    output: str
    timed_out: bool = False
    errors: str = ""
    cut: bool = False


class Shell:
    def __init__(self, settings: Settings, hidden: Sequence[Path] = ()) -> None:
        """`hidden` is kept from commands, as the data folder and credentials are."""
        self._settings = settings
        self._hidden = hidden
        self._choosing = asyncio.Lock()
        self._chosen = False
        self._sandbox: Sandbox | None = None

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
            if not self._chosen:
                self._sandbox, self._chosen = await asyncio.to_thread(choose, self._settings.sandbox), True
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
        self._vet(command, context.access, network, unsandboxed)
        has_sandbox = unsandboxed or context.access.confined or await self.sandbox_name() is not None
        await permit_command(command, context, name, network=network, unsandboxed=unsandboxed, has_sandbox=has_sandbox)

    async def run(
        self,
        command: str,
        access: Access,
        *,
        timeout: float,
        network: bool = False,
        unsandboxed: bool = False,
        stdin: bytes | None = None,
    ) -> Finished:
        """Asks nobody: call `permit` first. Raises `ToolError` if the command can't be started.

        With `stdin`, it is run for its data: `output` is stdout alone, and `errors` is stderr.
        """
        self._vet(command, access, network, unsandboxed)
        sandbox = BUBBLEWRAP if access.confined else None if unsandboxed else await self._choice()
        capture = Capture(MAX_OUTPUT_BYTES if stdin is None else MAX_DATA_BYTES, access.secrets)
        errors = None if stdin is None else Capture(MAX_OUTPUT_BYTES, access.secrets)
        try:
            job = await asyncio.to_thread(self._job, command, access, network or access.network, sandbox)
            exit_code = await run_job(job._replace(stdin=stdin or b""), capture, timeout, errors)
        except OSError as error:
            raise ToolError("not_started", f"The command could not be started: {error}. Tell the user.") from error
        return Finished(exit_code, capture.text(), exit_code is None, errors.text() if errors else "", capture.is_cut)

    def _job(self, command: str, access: Access, network: bool, sandbox: Sandbox | None) -> Job:
        if access.run_dir:
            access.run_dir.mkdir(parents=True, exist_ok=True)
        temp = real(tempfile.gettempdir()) / f"handrail-{os.urandom(6).hex()}"
        environment = command_environment(self._settings, access, temp)
        for name, value in environment.items():
            _check_text(f"The variable {name}", value)
        line = ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", "--", command]
        placeholders = []
        if sandbox:
            if access.confined:
                prepare_workspace(access.workspace)
            make_policy = confined_policy if access.confined else partial(command_policy, hidden=self._hidden)
            policy = make_policy(access, self._settings.home, temp, network=network)
            line = sandbox.wrap(policy) + line
            placeholders = [str(path) for path in policy.reserved() if sandbox.needs_placeholders]
        return Job(line, environment, str(real(access.workspace)), str(temp), placeholders)

    def _vet(self, command: str, access: Access, network: bool, unsandboxed: bool) -> None:
        _check_text("The command", command)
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

"""`run_command`, for the agent and for the reviewer."""

from typing import Any

from pydantic import Field

from handrail.base.text import PLACEHOLDER
from handrail.tools.bash.readers import only_reads
from handrail.tools.shell import Shell
from handrail.tools.tool import Access, Arguments, CallContext, Tool, ToolError, ToolOutput, Writes


class ConfinedArguments(Arguments):
    command: str = Field(min_length=1)
    timeout: float = Field(120, gt=0, le=3600, description="Seconds; default 120")

    @property
    def wanted(self) -> dict[str, Any]:
        """What the command asks for beyond its access."""
        return self.model_dump(include={"network", "unsandboxed"})


class CommandArguments(ConfinedArguments):
    network: bool = Field(False, description="Ask the user for network access")
    unsandboxed: bool = Field(False, description="Ask the user to lift the sandbox, as for git commit")


class RunCommand(Tool[ConfinedArguments]):
    name = "run_command"
    description = (
        "Run a shell command in the workspace. It is sandboxed: no network, a home that is not the user's, and it can "
        "write only that, the workspace (not .git), $RUN_DIR and $TMPDIR. There is no stdin; background processes and "
        "$TMPDIR end with the command, as do its writes to a read-only workspace."
    )
    guided_description = "Run a shell command in the workspace."
    arguments: type[ConfinedArguments] = CommandArguments

    def __init__(self, shell: Shell) -> None:
        self._shell = shell

    async def permit(self, arguments: ConfinedArguments, context: CallContext) -> None:
        # Written back, it would erase the key, and the file would still read the same to the model.
        if found := [it for it in PLACEHOLDER.finditer(arguments.command) if it[1] in context.access.masked_by_line]:
            raise ToolError(
                "secret",
                f"Not run: {found[0][0]} stands for a secret, and the command would get only that text. To change "
                "the file that holds it, use edit_file. To use the secret, have the command read it from that file.",
            )
        await self._shell.permit(arguments.command, context, **arguments.wanted)

    def writes(self, arguments: ConfinedArguments, access: Access) -> Writes:
        if only_reads(arguments.command):
            return Writes()
        wanted = {"network": access.network} | {name: True for name, it in arguments.wanted.items() if it}
        how = "outside the sandbox" if wanted.get("unsandboxed") else "with the network" if wanted["network"] else None
        return Writes(None, how and f"A command ran {how}: {arguments.command}")

    async def run(self, arguments: ConfinedArguments, context: CallContext) -> ToolOutput:
        ran = await self._shell.run(arguments.command, context.access, timeout=arguments.timeout, **arguments.wanted)
        output = ran.output.rstrip() or "(no output)"
        if ran.timed_out:
            advice = f"Stopped after {arguments.timeout:g} seconds. Give a longer timeout, or do less at once."
            return ToolOutput(f"{output}\n[{advice}]", error="timeout")
        return ToolOutput(f"{output}\n[exit status {ran.exit_code}]")


class RunUserCommand(RunCommand):
    """`run_command` on a multi-user server. Arguments that its spec omits still parse, so a refusal can say why."""

    description = f"{RunCommand.description} Besides these folders it sees only the system's programs."

    def __init__(self, shell: Shell, *, network: bool) -> None:
        super().__init__(shell)
        withheld, full = {"unsandboxed"} if network else {"unsandboxed", "network"}, self.declared().parameters
        offered = {name: schema for name, schema in full["properties"].items() if name not in withheld}
        self.parameters = {**full, "properties": offered}


class RunConfinedCommand(RunCommand):
    """The reviewer's `run_command`, which has no way to ask for more access."""

    description = (
        "Run a shell command in the workspace, with no network. Tests can run: what it writes there is thrown away."
    )
    guided_description = description
    arguments = ConfinedArguments

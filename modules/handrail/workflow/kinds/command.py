"""The `command` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from handrail.workflow.kinds.base import NOT_A_TEMPLATE, TEMPLATE, WHO, EffectStage, Faults, Look
from handrail.workflow.parts import from_key
from handrail.workflow.problems import Place
from handrail.workflow.terms import Command
from handrail.workflow.wording import as_code_block


class CommandStage(EffectStage):
    """A shell command. Its `with` values are a JSON object on stdin, and its stdout is its output."""

    look = Look("Command", "Runs a shell command", icon="M5 7l5 5-5 5M12 18h7", start={"run": ""}, gist=("run",))
    effect: ClassVar = from_key("run")
    leaves_sandbox: ClassVar = from_key("unsandboxed")

    kind: Literal["command"] = Field(description=WHO)
    run: Command = Field(description="The command")
    unsandboxed: bool = Field(False, description="Run it outside the sandbox")

    @property
    def commands(self) -> Mapping[Place, str]:
        return {("run",): self.run}

    def warnings(self) -> Faults:
        yield from super().warnings()
        if TEMPLATE.search(self.run):
            yield ("run",), f"`run` {NOT_A_TEMPLATE}, and read it from stdin. An input is also `$INPUT_NAME`."

    @property
    def purpose(self) -> str:
        return f"Run: {self.run}"

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield f"Run this{', with the data as a JSON object on stdin' * bool(self.with_)}:\n\n{as_code_block(self.run)}"

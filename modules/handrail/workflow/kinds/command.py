"""The `command` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, EffectStage
from handrail.workflow.terms import (
    Command,
)


class CommandStage(EffectStage):
    """A shell command. Its `with` values are a JSON object on stdin, and its stdout is its output."""

    kind: Literal["command"] = Field(description=WHO)
    run: Command = Field(description="The command")
    unsandboxed: bool = Field(False, description="Run it outside the sandbox")

"""A `command` stage. Its values go in as JSON on stdin, and never become a part of the shell's line."""

import json
from dataclasses import replace
from typing import Any

from handrail.base.text import clip, mask
from handrail.kinds.effects import Once
from handrail.run.data import printed_data
from handrail.stages.action import Failed
from handrail.stages.context import RunContext
from handrail.tools.capture import plain_text
from handrail.tools.shell import MAX_DATA_BYTES, strict_script
from handrail.tools.tool import CallContext, ToolError, Writes
from handrail.workflow.kinds import CommandStage

_DEFAULT_TIMEOUT = 600
_KILLED = 128
"""A shell reports death by a signal as this plus the signal's number."""


async def do(context: RunContext, stage: CommandStage) -> None:
    await Once(context, stage, _Command(context, stage)).do()


class _Command:
    repeatable = False

    def __init__(self, context: RunContext, stage: CommandStage) -> None:
        self.what = stage.run
        self.arguments = context.visit.arguments
        self._context = context
        self._stage = stage

    async def permit(self, arguments: dict[str, Any], call: CallContext) -> None:
        await self._context.check_pin()
        # Leaving the sandbox was allowed before the run began.
        if not self._stage.unsandboxed:
            await self._context.shell.permit(self.what, call)

    async def run(self, arguments: dict[str, Any], call: CallContext, key: str) -> object:
        stage, timeout = self._stage, self._stage.timeout or _DEFAULT_TIMEOUT
        access = replace(call.access, variables={**call.access.variables, "IDEMPOTENCY_KEY": key})
        stdin = json.dumps(arguments, ensure_ascii=False).encode() + b"\n"
        try:
            script = await strict_script(stage.run, access, prints_data=True)
            async with self._context.recorder.call(
                replace(call, access=access), Writes(None), self._context.visit
            ) as call:
                ran = await self._context.shell.run(
                    script, call.access, timeout=timeout, unsandboxed=stage.unsandboxed, stdin=stdin
                )
        except ToolError as error:
            raise Failed(str(error)) from error
        printed = f"{ran.output.strip()}\n{ran.errors.strip()}".strip()
        secrets = await self._context.chat.find_secrets(printed)
        if ran.exit_code != 0:
            how = f"was stopped after {timeout:g} s" if ran.exit_code is None else f"exited with {ran.exit_code}"
            said = clip(mask(plain_text(printed), secrets), 4000)
            unknown = ran.exit_code is None or ran.exit_code > _KILLED
            raise Failed(f"The command {how}.\n{said}".strip(), unknown=unknown)
        if ran.cut:
            advice = "Write it to a file in $RUN_DIR, and print the path."
            raise Failed(f"It ran, but printed more than {MAX_DATA_BYTES:,} bytes. {advice}", unknown=True)
        return printed_data(ran.output)

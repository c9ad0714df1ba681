"""Runs one check: the gate's step for a stage's own, and the same work for one that must run again."""

from dataclasses import replace

from handrail.base.errors import BusyError, HandrailError, StoreError
from handrail.base.text import clip, mask
from handrail.run.inputs import CheckResult, Failure
from handrail.run.state import Run, Visit
from handrail.stages.check_outputs import watching_check
from handrail.stages.context import RunContext
from handrail.tools.tool import CallContext, ToolError
from handrail.workflow.terms import Check
from handrail.workspace.checkpoints import Checkpoint

_MAX_OUTPUT = 12_000


async def next_check(context: RunContext, call: CallContext, now: Checkpoint) -> CheckResult | Failure:
    visit = context.visit
    index = len(visit.at_gate.checks)
    return await run_check(context, call, visit.gated.checks[index], (context.run, visit), f"check-{index}")


async def run_check(
    context: RunContext, call: CallContext, check: Check, owner: tuple[Run, Visit], name: str
) -> CheckResult | Failure:
    """The check has the access of its `owner`'s stage. `name` tells its request for permission from others."""
    visit, access = context.visit, context.access(*owner)
    try:
        await context.check_pin(access.workflow_dir)
        await context.shell.permit(check.run, replace(call, access=access), name=name)
        await context.chat.find_secrets(check.run)
        script = await context.check_script(check.run, access)
        async with (
            watching_check(context, check.run),
            context.recorder.command(access, by="check", visit=visit) as recording,
        ):
            ran = await context.shell.run(script, recording.access, timeout=check.timeout)
    except (StoreError, BusyError):
        raise
    except (ToolError, HandrailError, OSError) as error:
        return Failure(visit.id, f"The check `{check.run}` could not be run. {error}")
    printed = mask(ran.output, await context.chat.find_secrets(ran.output))
    code = None if ran.timed_out else ran.exit_code
    return CheckResult(visit.id, code, clip(printed, _MAX_OUTPUT), checkpoint=recording.before)

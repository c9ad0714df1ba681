"""The gate's step that runs a stage's checks, one at a time."""

from dataclasses import replace

from handrail.base.errors import BusyError, HandrailError, StoreError
from handrail.base.text import clip, mask
from handrail.run.inputs import CheckResult, Failure
from handrail.stages.check_outputs import watching_check
from handrail.stages.context import RunContext
from handrail.tools.tool import CallContext, ToolError

_MAX_OUTPUT = 12_000


async def run_check(context: RunContext, call: CallContext) -> CheckResult | Failure:
    run, visit = context.run, context.visit
    index = len(visit.at_gate.checks)
    check, access = visit.gated.checks[index], context.access(run, visit)
    try:
        await context.check_pin()
        await context.shell.permit(check.run, replace(call, access=access), name=f"check-{index}")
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
    return CheckResult(visit.id, None if ran.timed_out else ran.exit_code, clip(printed, _MAX_OUTPUT))

"""The gate's steps that have a reviewer audit the report: the stage's own review, and the final review of the run."""

from handrail.base.errors import BusyError, HandrailError, QuotaError, StoreError
from handrail.gate.dossier import dossier
from handrail.gate.reviewer import audit
from handrail.run.inputs import Failure, Stop, Verdict
from handrail.stages.context import RunContext
from handrail.tools.tool import CallContext, ToolError


async def review(context: RunContext, call: CallContext, *, final: bool = False) -> Verdict | Failure | Stop:
    run, visit = context.run, context.visit
    try:
        model = context.review_model()
        task = await dossier(context, run, visit, model, final=final)
        verdict = await audit(context, visit.at_gate.key, model, task, routes=visit.stage.exits, final=final)
    except (StoreError, BusyError):
        raise
    except QuotaError as error:
        return Stop("budget", str(error))
    except HandrailError as error:
        return Failure(visit.id, f"The reviewer gave no verdict. {error}")
    if verdict is None:
        raise ToolError("budget", "The run's budget ran out during the review.")
    return verdict


async def final_review(context: RunContext, call: CallContext) -> Verdict | Failure | Stop:
    return await review(context, call, final=True)

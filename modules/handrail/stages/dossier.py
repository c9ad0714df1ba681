"""What a reviewer is given. All of it comes from the log and the workspace; none from the agent's own context."""

import json
from collections.abc import Sequence

from handrail.base.events import MAIN
from handrail.base.text import clip_tokens, estimate_tokens, one_line
from handrail.llm.model import Model
from handrail.run.rules import is_gated
from handrail.run.state import Run
from handrail.stages.context import RunContext
from handrail.stages.survey import changed_files

_MAX_RECORD_TOKENS = 40_000
_SMALLEST_ENTRY = 60


async def dossier(context: RunContext, run: Run, model: Model, *, final: bool) -> str:
    visit, attempt = run.visit, run.visit.attempt
    assert attempt is not None
    report, share = attempt.report, model.context_tokens // 20
    calls = [(call, result) for call, result in context.chat.threads[MAIN].record if call.reply_seq > visit.opened_seq]
    room = min(model.context_tokens // 5, _MAX_RECORD_TOKENS)
    shown = calls[-(room // (2 * _SMALLEST_ENTRY)) :]
    # Calls that there is no room for still get a line, so that padding the record hides nothing.
    earlier = [one_line(f"{call.wire.name} {call.wire.arguments}", 150) for call, _ in calls[: -len(shown)]]
    texts = _fit([text for call, result in shown for text in (call.wire.arguments, result.text)], room)
    first = run.history[0].visit if run.history else visit
    files = await changed_files(context, (first if final else visit).files)
    summaries = _fit([done.report.summary for done in run.history], share)
    return context.chat.prompts.render(
        "review",
        guided=model.guided,
        workflow=run.workflow,
        stage=visit.stage,
        audit_stage=visit.stage.review and is_gated(visit.stage, report.route),
        final=final,
        task=clip_tokens(run.start.task, share),
        inputs=clip_tokens(json.dumps(run.start.inputs, ensure_ascii=False), share) if run.start.inputs else "",
        summary=clip_tokens(report.summary, share),
        output=clip_tokens(json.dumps(report.output, ensure_ascii=False), share) if report.output else "",
        route=report.route,
        finished=list(zip(run.history, summaries, strict=True)),
        earlier_feedback=_fit([refusal.feedback for refusal in visit.refusals if refusal.by == "reviewer"], share),
        checks=list(zip(attempt.checks, _fit([check.output for check in attempt.checks], share), strict=True)),
        files=None if files is None else clip_tokens("\n".join(files), share),
        earlier_calls=clip_tokens("\n".join(earlier), room // 2),
        calls=[
            {"tool": call.wire.name, "arguments": arguments, "result": result}
            for (call, _), arguments, result in zip(shown, texts[::2], texts[1::2], strict=True)
        ],
    )


def _fit(texts: Sequence[str], room: int) -> list[str]:
    """Clip only the longest texts, and those alike, until all fit in `room` tokens."""
    sizes = sorted(map(estimate_tokens, texts))
    for index, size in enumerate(sizes):
        if size * (len(sizes) - index) > room:
            return [clip_tokens(text, max(room // (len(sizes) - index), _SMALLEST_ENTRY)) for text in texts]
        room -= size
    return list(texts)

"""What a reviewer is given. All of it comes from the log and the workspace; none from the agent's own context."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from handrail.base.events import MAIN
from handrail.base.text import bytes_within, clip_tokens, estimate_tokens, fair_share, one_line
from handrail.chat.thread import Call
from handrail.gate.work_diff import WorkDiff, work_diff
from handrail.llm.messages import ToolResult
from handrail.llm.model import Model
from handrail.run.objections import asked_of
from handrail.run.record import outcome_of
from handrail.run.state import ROOT, Finished, Run, Visit, is_gated
from handrail.run.wording import outcome_label
from handrail.run.work import every_visit, unreviewed_work, with_earlier_tries
from handrail.stages.brief import json_text, request_for, work_before
from handrail.stages.context import RunContext
from handrail.stages.tests_text import for_reviewer
from handrail.workflow.kinds import EffectStage, GatedStage, ReviewStage

_MAX_RECORD_TOKENS = 40_000
_MAX_DIFF_TOKENS = 30_000
_SMALLEST_ENTRY = 60


class Dossier(NamedTuple):
    text: str
    diff: WorkDiff | None = None


async def dossier(context: RunContext, run: Run, visit: Visit, model: Model, *, final: bool) -> Dossier:
    """For the gate: about one report."""
    attempt, stage = visit.attempt, visit.gated
    assert attempt is not None
    report, share = attempt.report, model.context_tokens // 20
    earlier = work_before(run, visit)
    finished = (list(run.history) if final else earlier)[-max(share // _SMALLEST_ENTRY, 20) :]
    summaries = _fit([done.report.summary for done in finished], share)
    tries = with_earlier_tries(run, [visit])
    calls = _calls(context, tries)
    diff = await work_diff(context, every_visit(run) if final else [it for it, _ in tries])
    objections = [refusal.feedback for it, _ in tries for refusal in it.refusals if refusal.by == "reviewer"]
    text = context.chat.prompts.render(
        "review",
        guided=model.guided,
        **_request(run, visit, share),
        **await _record(calls, diff, model),
        **for_reviewer(context.chat.prompts, run, [*(done.visit for done in finished), visit], share),
        answers=_answers(context, earlier, calls, share),
        stage=stage,
        role=clip_tokens(run.agent(visit).instructions, share),
        audit_stage=stage.review and is_gated(stage, report.route),
        final=final,
        summary=clip_tokens(report.summary, share),
        output=json_text(report.output, share),
        route=report.route,
        finished=list(zip(finished, summaries, strict=True)),
        earlier_feedback=_fit(objections, share),
        asked=_fit([*asked_of(run, visit), *visit.messages, *_reply_to_block(context, visit)], share),
        checks=list(zip(attempt.checks, _fit([check.output for check in attempt.checks], share), strict=True)),
    )
    return Dossier(text, diff)


async def work_dossier(context: RunContext, run: Run, visit: Visit, stage: ReviewStage, model: Model) -> Dossier:
    """For a `review` stage, or the final review of a workflow that the engine ended: about several visits."""
    share, open_work = model.context_tokens // 20, unreviewed_work(run, visit)
    verdicts = [done.report.summary for done in open_work.finished if done.visit.place == visit.place]
    work = [done for done in open_work.finished if done.visit.place != visit.place]
    tries = with_earlier_tries(run, [*(done.visit for done in work), *open_work.cancelled])
    calls = _calls(context, tries)
    is_whole_run = visit.audit and visit.scope == ROOT
    diff = await work_diff(context, every_visit(run) if is_whole_run else [it for it, _ in tries])
    shown = work[-max(share // _SMALLEST_ENTRY, 20) :]
    texts = _fit([text for done in shown for text in (done.report.summary, json_text(done.report.output))], share * 4)
    text = context.chat.prompts.render(
        "review-work",
        **_request(run, visit, share),
        **await _record(calls, diff, model),
        **for_reviewer(context.chat.prompts, run, (done.visit for done in shown), share),
        answers=_answers(context, work_before(run, visit), calls, share),
        stage=stage,
        final=visit.audit,
        left_out=len(work) - len(shown),
        work=[_entry(*parts) for parts in zip(shown, texts[::2], texts[1::2], strict=True)],
        cancelled=list(dict.fromkeys(it.stage.id for it in open_work.cancelled)),
        asked=_fit(open_work.asked, share),
        earlier_feedback=_fit(verdicts, share),
        checks=_checks([done.visit for done in shown], share),
    )
    return Dossier(text, diff)


def _checks(visits: Sequence[Visit], room: int) -> list[dict[str, Any]]:
    """The checks that each visit's last report went through. Where there is no room for all, the latest."""
    gates = ((visit, visit.attempt or visit.last_gate) for visit in visits)
    ran = [(visit, check) for visit, at in gates if at for check in at.checks][-max(room // _SMALLEST_ENTRY, 20) :]
    return [
        {"stage": visit.stage.id, "command": check.command, "exit_code": check.exit_code, "output": output}
        for (visit, check), output in zip(ran, _fit([check.output for _, check in ran], room), strict=True)
    ]


def _request(run: Run, visit: Visit, share: int) -> dict[str, Any]:
    task, inputs = request_for(run, visit)
    return {
        "workflow": run.definition(visit.scope).workflow,
        "task": clip_tokens(task, share),
        "inputs": json_text(inputs, share),
        "data": json_text(visit.values, share * 2),
    }


def _entry(done: Finished, summary: str, output: str) -> dict[str, str]:
    stage = done.visit.stage
    about = stage.goal if isinstance(stage, GatedStage) else stage.effect if isinstance(stage, EffectStage) else ""
    how = outcome_label(outcome_of(done))
    return {"id": stage.id, "kind": stage.kind, "about": about, "how": how, "summary": summary, "output": output}


def _calls(context: RunContext, tries: Sequence[tuple[Visit, float]]) -> list[tuple[Call, ToolResult]]:
    return [
        (call, result)
        for visit, until in tries
        if visit.thread
        for call, result in context.chat.threads[visit.thread].record
        if visit.calls_after < call.reply_seq < until
    ]


def _reply_to_block(context: RunContext, visit: Visit) -> list[str]:
    """What the user last said in the chat, if they said it after this visit's agent was blocked."""
    chat = context.chat.threads[MAIN]
    is_reply = visit.is_chat and 0 < visit.blocked_seq < chat.request_seq
    return [chat.request.text] if is_reply and chat.request else []


def _answers(
    context: RunContext, earlier: Sequence[Finished], recorded: Sequence[tuple[Call, ToolResult]], room: int
) -> list[dict[str, str]]:
    """What the user answered in earlier stages. A host puts its agent's questions itself, and keeps the answers."""
    visits = [done.visit for done in reversed(earlier) if context.chat_agent.sees_user or not done.visit.is_chat]
    starts, shown = {it.thread: it.calls_after for it in visits if it.thread}, {call.key for call, _ in recorded}
    asked = [
        (call, result)
        for thread, start in starts.items()
        for call, result in context.chat.threads[thread].record
        if call.wire.name == "ask_user" and call.reply_seq > start and not result.error and call.key not in shown
    ]
    latest = sorted(asked, key=lambda it: it[0].reply_seq)[-max(room // (2 * _SMALLEST_ENTRY), 1) :]
    texts = _fit([text for call, result in latest for text in (call.wire.arguments, result.text)], room)
    return [{"question": question, "answer": answer} for question, answer in zip(texts[::2], texts[1::2], strict=True)]


async def _record(calls: list[tuple[Call, ToolResult]], diff: WorkDiff, model: Model) -> dict[str, Any]:
    room = min(model.context_tokens // 5, _MAX_RECORD_TOKENS)
    shown = calls[-(room // (2 * _SMALLEST_ENTRY)) :]
    # Calls that there is no room for still get a line, so that padding the record hides nothing.
    earlier = [one_line(f"{call.wire.name} {call.wire.arguments}", 150) for call, _ in calls[: -len(shown)]]
    texts = _fit([text for call, result in shown for text in (call.wire.arguments, result.text)], room)
    diff_room = bytes_within(min(model.context_tokens // 6, _MAX_DIFF_TOKENS))
    return {
        **await asyncio.to_thread(diff.for_prompt, diff_room),
        "earlier_calls": clip_tokens("\n".join(earlier), room // 2),
        "calls": [
            {"tool": call.wire.name, "arguments": arguments, "result": result}
            for (call, _), arguments, result in zip(shown, texts[::2], texts[1::2], strict=True)
        ],
    }


def _fit(texts: Sequence[str], room: int) -> list[str]:
    """Clip only the longest texts, and those alike, until all fit in `room` tokens."""
    most = max(fair_share([estimate_tokens(text) for text in texts], room), _SMALLEST_ENTRY)
    return [clip_tokens(text, most) for text in texts]

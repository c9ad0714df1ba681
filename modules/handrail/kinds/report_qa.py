"""A `report_qa` stage: the rules, then any reviewer. Only its pass takes the draft mark off a report's files."""

import asyncio
import json

from handrail.base.errors import HandrailError, ModelError
from handrail.base.events import Fact
from handrail.base.text import clip_tokens
from handrail.gate.reviewer import audit
from handrail.kinds.review import reviewing_model
from handrail.reports.files import build_files, store_files
from handrail.reports.run_reports import ReportOutput, as_list, checked_by, citable, confirmed, ledger_for, problems_in
from handrail.run import rules
from handrail.run.events import Reviewed
from handrail.run.moves import Moves
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext, run_folder
from handrail.workflow.kinds import ReportQaStage, ReportStage


async def do_report_qa(context: RunContext, stage: ReportQaStage) -> None:
    run, visit = context.run, context.visit
    if (done := checked_by(run, visit)) is None:
        raise HandrailError("No `report` stage has written a report before it, so there is nothing to check.")
    writing, report = done.visit, ReportOutput.model_validate(done.report.output)
    verdict: Reviewed | None
    if problems := await asyncio.to_thread(_problems, run, stage, writing, report):
        verdict = Reviewed(**run.where(visit), passed=False, feedback=as_list(problems))
    elif not stage.has_reviewer:
        verdict = Reviewed(**run.where(visit), passed=True, feedback="The report passed its checks.")
    elif (verdict := await _review(context, stage, writing, report)) is None:
        return
    found = () if verdict.passed else problems_in(verdict.feedback)
    files = await asyncio.to_thread(build_files, run, writing, report, draft=not verdict.passed, problems=found)

    def settle(run: Run, visit: Visit) -> list[Fact]:
        store_files(run_folder(context.settings.home, run.first_id), files)
        if not verdict.passed:
            return rules.settle_review(Moves(run), visit, stage, verdict).facts
        moves = Moves(run).add(verdict)
        return moves.done(visit, verdict.feedback or "Passed.", {"files": list(files)}, verdict="pass").facts

    await context.decide(settle)


def _problems(run: Run, stage: ReportQaStage, writing: Visit, report: ReportOutput) -> list[str]:
    # These are slow to load, and few runs need them.
    from handrail.reports.given_figures import given_to
    from handrail.reports.qa import problems_of

    assert isinstance(writing.stage, ReportStage)
    items, given = citable(run, writing), given_to(run, writing)
    stages = [done.visit.stage for done in run.history]
    programs = {it.id for it in stages} - {it.id for it in stages if it.kind not in ("command", "tool")}
    return problems_of(report.title, report.text, items, writing.stage.spec, stage.rules, given, programs)


async def _review(context: RunContext, stage: ReportQaStage, writing: Visit, report: ReportOutput) -> Reviewed | None:
    run, visit = context.run, context.visit
    assert isinstance(writing.stage, ReportStage)
    items, ledger = citable(run, writing), ledger_for(run, writing)
    cited_first = dict.fromkeys([*(items[id] for id in report.cited), *ledger.items])
    evidence = ledger.model_copy(update={"items": tuple(cited_first)})
    rejected = (done for done in run.history if done.visit.stage == stage and done.status == "rejected")
    asked = [*rules.asked_of(run, writing), *rules.asked_of(run, visit)]
    try:
        model = reviewing_model(context, stage)
        share = model.context_tokens // 20
        task = context.chat.prompts.render(
            "review-report",
            stage=stage,
            spec=writing.stage.spec.model_dump_json(exclude_defaults=True, exclude={"formats"}),
            task=clip_tokens(run.request(visit.scope)[0], share),
            asked=[clip_tokens(words, share) for words in dict.fromkeys(asked)],
            confirmed=clip_tokens(json.dumps(confirmed(run, writing), ensure_ascii=False), share),
            data=clip_tokens(json.dumps(dict(visit.values), ensure_ascii=False), share),
            evidence=clip_tokens(evidence.model_dump_json(), share * 5),
            report=clip_tokens(f"# {report.title}\n\n{report.text}", share * 6),
            earlier_feedback=clip_tokens("\n\n".join(done.report.summary for done in rejected), share),
        )
        return await audit(
            context, f"{run.id}.{visit.id}.{visit.tries}", model, task, final=False, role=run.agent(visit)
        )
    except ModelError as error:
        detail = f"The reviewer gave no verdict. {error}"
        await context.decide(lambda run, visit: rules.outage(run, visit, detail))
        return None

"""A `report_qa` stage: the rules, then any reviewer. Only its pass takes the draft mark off a report's files."""

import asyncio
import json
from dataclasses import replace
from functools import partial

from handrail.base.errors import HandrailError
from handrail.base.text import clip_tokens
from handrail.gate.dossier import Dossier
from handrail.kinds.review import get_verdict
from handrail.llm.model import Model
from handrail.reports import run_reports
from handrail.reports.run_reports import ReportOutput, build_files, citable, confirmed, ledger_for, store_files
from handrail.run.inputs import Verdict
from handrail.run.objections import asked_of
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext, run_folder
from handrail.workflow.kinds import EffectStage, ReportQaStage, ReportStage


async def do(context: RunContext, stage: ReportQaStage) -> None:
    run, visit = context.run, context.visit
    if (done := run_reports.checked_by(run, visit)) is None:
        raise HandrailError("No `report` stage has written a report before it, so there is nothing to check.")
    writing, report = done.visit, ReportOutput.model_validate(done.report.output)
    verdict: Verdict | None
    if problems := await asyncio.to_thread(_problems, run, stage, writing, report):
        verdict = Verdict(visit.id, passed=False, feedback=run_reports.as_list(problems))
    elif not stage.has_reviewer:
        verdict = Verdict(visit.id, passed=True, feedback="The report passed its checks.")
    elif (verdict := await get_verdict(context, stage, partial(_task, context, stage, writing, report))) is None:
        return
    found = () if verdict.passed else run_reports.problems_in(verdict.feedback)
    files = await asyncio.to_thread(build_files, run, writing, report, draft=not verdict.passed, problems=found)

    def with_files() -> Verdict:
        store_files(run_folder(context.settings.home, run.first_id), files)
        return replace(verdict, output={"files": list(files)})

    await context.give(with_files)


def _problems(run: Run, stage: ReportQaStage, writing: Visit, report: ReportOutput) -> list[str]:
    # These are slow to load, and few runs need them.
    from handrail.reports.qa import given_to, problems_of

    assert isinstance(writing.stage, ReportStage)
    items, given = citable(run, writing), given_to(run, writing)
    stages = [done.visit.stage for done in run.history]
    programs = {it.id for it in stages} - {it.id for it in stages if not isinstance(it, EffectStage)}
    return problems_of(report.title, report.text, items, writing.stage.spec, stage.rules, given, programs)


async def _task(
    context: RunContext, stage: ReportQaStage, writing: Visit, report: ReportOutput, model: Model
) -> Dossier:
    run, visit = context.run, context.visit
    assert isinstance(writing.stage, ReportStage)
    items, ledger = citable(run, writing), ledger_for(run, writing)
    cited_first = dict.fromkeys([*(items[id] for id in report.cited), *ledger.items])
    evidence = ledger.model_copy(update={"items": tuple(cited_first)})
    rejected = (done for done in run.history if done.visit.stage == stage and done.status == "rejected")
    asked = [*asked_of(run, writing), *asked_of(run, visit)]
    share = model.context_tokens // 20
    text = context.chat.prompts.render(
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
    return Dossier(text)

"""A `report` stage: a writer with no tools, on a thread of its own, whose one reply is the report."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from handrail.base.errors import HandrailError, ModelError
from handrail.base.events import Fact
from handrail.base.text import clip_tokens, estimate_tokens, one_line, scrub
from handrail.chat.agent import Agent
from handrail.chat.events import MessageAdded
from handrail.chat.loop import Loop
from handrail.chat.thread import Thread
from handrail.gate.review import WithinBudget
from handrail.kinds.working import tell
from handrail.llm.messages import UserMessage
from handrail.llm.model import Model
from handrail.reports.documents import check_available
from handrail.reports.evidence import cited, tidy, without_citations
from handrail.reports.run_reports import ReportOutput, build_files, confirmed, ledger_for, store_files
from handrail.run.inputs import Result
from handrail.run.objections import open_feedback
from handrail.run.state import Run, Visit
from handrail.stages.brief import request_for
from handrail.stages.context import RunContext, run_folder
from handrail.workflow.kinds import ReportQaStage, ReportStage

MAX_REPLIES = 3
"""In one try."""

_EXCERPT_LIMITS = (None, 200, 0)
_FENCED = re.compile(r"(`{3,})(?:markdown|md)?\n(#.*)\n\1", re.DOTALL)


async def check_needs(context: RunContext, stage: ReportStage) -> None:
    check_available(stage.spec.formats)


async def do(context: RunContext, stage: ReportStage) -> None:
    run, visit = context.run, context.visit
    model, thread = context.model_at(run, visit), context.chat.threads[visit.thread]
    if thread.request is None:
        task = UserMessage(text=_task(context, stage, model))
        await context.commit_with(lambda: [MessageAdded(thread=visit.thread, message=task)])
    agent = Agent(
        thread=visit.thread,
        model=model,
        summary_model=context.summary_model(model),
        instructions=context.chat.prompts.render("writer-system"),
        tools=[],
        access=context.reviewer_access(run, visit),
        plugins=[_Writing(context)],
        whole_text=True,
    )
    await Loop(context.chat, agent).run()
    if context.current is None:
        return
    report = _written(thread.messages[-1].text, stage.name)
    files = await asyncio.to_thread(build_files, run, visit, report, draft=True)
    output = report.model_dump(mode="json") | {"files": list(files)}

    def result() -> Result:
        store_files(run_folder(context.settings.home, run.first_id), files)
        return Result(visit.id, f"Wrote “{report.title}”.", output)

    await context.give(result)


class _Writing(WithinBudget):
    async def before_model(self, thread: Thread) -> bool:
        visit = self._context.visit
        if visit.rounds >= MAX_REPLIES * (visit.errors + 1):
            raise ModelError(f"The writer gave no report in {MAX_REPLIES} replies.")
        return await super().before_model(thread)

    def on_stop(self, thread: Thread) -> Sequence[Fact]:
        if (visit := self._context.current) is None or _written(thread.messages[-1].text, "").text:
            return ()
        return [tell(self._context.chat.prompts.render("writer-again"), thread=visit.thread)]


def _written(reply: str, untitled: str) -> ReportOutput:
    text = fenced[2] if (fenced := _FENCED.fullmatch(reply.strip())) else reply
    text, title = tidy(text).strip(), untitled
    first, _, rest = text.partition("\n")
    if first.startswith("# "):
        title, text = " ".join(without_citations(first[2:]).split()).strip("#* ") or untitled, rest.strip()
    return ReportOutput(title=one_line(title, 200), text=text, cited=tuple(cited(text)), files=())


def _task(context: RunContext, stage: ReportStage, model: Model) -> str:
    """The writer's prompt. Excerpts are shortened until it fits the model's window, but no item is dropped."""
    run, visit = context.run, context.visit
    task, inputs = request_for(run, visit)
    stages = run.definition(visit.scope).workflow.stages
    checks = [it.rules for it in stages if isinstance(it, ReportQaStage) and it.id in stage.exits]
    feedback, share = [it.feedback for it in open_feedback(run, visit)], model.context_tokens // 20
    parts: dict[str, Any] = {
        "stage": stage,
        "spec": stage.spec,
        "task": clip_tokens(task, share),
        "avoid": [*stage.spec.avoid, *(phrase for it in checks for phrase in it.forbidden)],
        "verified_only": any(it.verified_only for it in checks),
        "feedback": feedback,
        "previous": clip_tokens(_previous(context, run, visit), share * 4) if feedback else "",
    }
    data = visit.values
    if not stage.with_:
        evidence = ledger_for(run, visit).model_dump(mode="json")
        data = {"evidence": evidence, "inputs": inputs, "confirmed_by_the_user": confirmed(run, visit)}
    # Before excerpts are shortened, which could leave a part of a secret.
    data = scrub(dict(data), context.chat.journal.secrets)
    for limit in _EXCERPT_LIMITS:
        shown = {name: json.dumps(_shortened(it, limit), ensure_ascii=False) for name, it in data.items() if it != {}}
        text = context.chat.prompts.render("writer-task", **parts, data=shown)
        if estimate_tokens(text) <= model.context_tokens * 3 // 4:
            return text
    raise HandrailError(
        f"The writer's material is about {estimate_tokens(text):,} tokens, too much for {model.name}. "
        "Hand it less with `with`, or use a model with a larger window."
    )


def _shortened(data: Any, limit: int | None) -> Any:
    if limit is None or not isinstance(data, Mapping | list):
        return data
    if isinstance(data, list):
        return [_shortened(it, limit) for it in data]
    cut = {"excerpt": one_line(str(data["excerpt"]), limit) if limit else "…"} if "excerpt" in data else {}
    return {name: _shortened(it, limit) for name, it in data.items()} | cut


def _previous(context: RunContext, run: Run, visit: Visit) -> str:
    """The stage's latest report, in this revision or the one before."""
    for each in filter(None, (run, context.runs.all.get(run.start.parent or ""))):
        for done in reversed(each.history):
            if done.visit.track == visit.track and "text" in (output := done.report.output):
                return f"# {output.get('title', '')}\n\n{output['text']}"
    return ""

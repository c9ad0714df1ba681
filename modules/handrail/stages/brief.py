"""What a model is told about its run. A brief is whole, so that it can stand in for everything compaction took.

In a `for_each` item, the request and the earlier work leave out the loop's list, so that an item costs the same in a
list of any length. What a stage asks for in `with` is never left out.
"""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice, takewhile
from typing import Any

from handrail.base.text import clip_tokens
from handrail.run.halts import holds_chat
from handrail.run.objections import corrections, open_feedback
from handrail.run.reports import output_fields, researches
from handrail.run.snapshot import result_of
from handrail.run.state import ROOT, Finished, Run, Visit
from handrail.run.work import items_around, work_shown
from handrail.stages.artifacts import files_of_runs
from handrail.stages.context import NO_REVIEWER, RunContext
from handrail.stages.tests_text import gate_terms, last_result
from handrail.workflow.fields import values_schema
from handrail.workflow.research import findings_field

_SUMMARIES_SHOWN = 12
_RUNS_SHOWN = 8
_ARTIFACTS_SHOWN = 20
_FINDING = {
    "type": "object",
    "properties": {key: {"type": "string"} for key in ("claim", "source", "excerpt")}
    | {"confidence": {"type": "number"}},
    "required": ["claim", "source", "excerpt"],
}
_LONG = 20
"""In a list of more items than this, it is no accident if another value has an entry for each of them."""
_LEFT_OUT = "(left out: it covers the whole list, and this stage is for one item)"


def mark_of(run: Run, visit: Visit | None = None) -> str:
    """Names what an agent needs to have in view. For the chat's own: its brief, or the news that it has no stage."""
    visit = visit or run.chat
    where = "halted" if holds_chat(run) else "ended" if run.end else visit.id if visit else "engine"
    return f"{run.id}:{run.resumes}:{where}"


def ended_in_chat(run: Run) -> bool:
    """Whether the last word was a report of the chat's own agent."""
    last = next(reversed(run.history), None)
    return last is not None and last.visit.is_chat


def brief(context: RunContext, run: Run, visit: Visit | None = None) -> str:
    """The brief for a visit's agent; with no visit, for the chat's own."""
    text = _brief(context, run, visit)
    return text if visit and not visit.is_chat else f"{text}\n\n{_artifacts(context, run)}".strip()


def _artifacts(context: RunContext, run: Run) -> str:
    """What the runs that have ended left behind. A guided model is offered files to pick from instead."""
    if (model := context.model()).guided:
        return ""
    runs = [it for it in context.runs.all.values() if it.first_id != run.first_id] + [run] * (not run.live)
    found, shown = list(islice(files_of_runs(context.settings.home, runs, _ARTIFACTS_SHOWN), _RUNS_SHOWN)), []
    for files in found:
        listed = "\n".join([*(it.name for it in files.artifacts), *["… and more"] * files.more])
        names, workflow = clip_tokens(listed, model.context_tokens // 40 // len(found)), files.run.workflow.name
        shown.append({"current": files.run is run, "workflow": workflow, "folder": files.folder, "names": names})
    return context.chat.prompts.render("artifacts", runs=shown) if shown else ""


def _brief(context: RunContext, run: Run, visit: Visit | None) -> str:
    render = context.chat.prompts.render
    if not run.live:
        closing = run.start.started_by == "person" and run.in_turn and ended_in_chat(run)
        outcome = _outcome(run, context.model().context_tokens // 12)
        return render("run-ended", run=run, closing=closing, outcome=outcome, holds_chat=holds_chat(run))
    if (visit := visit or run.chat) is None:
        return render("run-elsewhere", run=run)
    model, agent, stage = context.model_at(run, visit), run.agent(visit), visit.gated
    workflow, share = run.definition(visit.scope).workflow, model.context_tokens // 12
    (task, inputs), work = request_for(run, visit), work_before(run, visit)
    finished, field = work[-_SUMMARIES_SHOWN:], findings_field(stage.output)
    findings = render("findings", guided=model.guided, field=field) if researches(run, visit) else ""
    return render(
        "brief" if agent.template == "business" else "brief-one-call",
        host=_chat_details(context, run, visit) if visit.is_chat else None,
        guided=model.guided,
        workflow=workflow,
        stage=stage,
        agent=agent,
        main_track=visit.scope == ROOT,
        task=clip_tokens(task, share),
        inputs=json_text(inputs, share),
        data=json_text(visit.values, share * 4),
        earlier=len(work) - len(finished),
        finished=[
            {
                "stage": done.visit.stage.id,
                "summary": clip_tokens(done.report.summary, share // len(finished)),
                "output": json_text(done.report.output, share // len(finished)),
                "overridden": done.verdict == "override",
                "status": done.status,
            }
            for done in finished
        ],
        tests=gate_terms(run, visit),
        last_tests=last_result(context.chat.prompts, (done.visit for done in work), share),
        rounds_left=run.max_rounds(visit) - visit.rounds,
        output_schema=json.dumps(schema, ensure_ascii=False) if (schema := output_schema(run, visit)) else "",
        findings=findings.strip(),
        feedback=[{"by": it.by, "text": clip_tokens(it.feedback, share // 2)} for it in open_feedback(run, visit)],
        corrected=_corrected(run, visit, share),
        routes=[{**dict(route), "name": workflow.stage(route.to).name} for route in stage.next],
    )


def output_schema(run: Run, visit: Visit) -> dict[str, Any] | None:
    """The schema of a report's `output`. A field's own can't name the keys of a finding, so they are added here."""
    if not (fields := output_fields(run, visit)):
        return None
    schema = values_schema(fields)
    if researches(run, visit) and (listed := schema["properties"][findings_field(fields)])["type"] == "array":
        listed["items"] = listed["items"] | _FINDING if listed["items"].get("type") != "string" else listed["items"]
    return schema


def _corrected(run: Run, visit: Visit, tokens: int) -> str:
    """The report that a person's latest feedback is about."""
    reports = [done.report for _, done in corrections(run, visit) if done.visit.stage.id == visit.stage.id]
    last = reports[-1] if reports else None
    return f"{clip_tokens(last.summary, tokens)}\n{json_text(last.output, tokens)}".strip() if last else ""


def _outcome(run: Run, tokens: int) -> str:
    """What the engine did since the chat's agent last had a stage."""
    if run.status != "done" or ended_in_chat(run):
        return ""
    since = list(takewhile(lambda done: not done.visit.is_chat, reversed(run.history)))[:_SUMMARIES_SHOWN]
    lines = [f"{done.visit.stage.id}: {clip_tokens(done.report.summary, tokens // len(since))}" for done in since[::-1]]
    return "\n".join([*lines, json_text(result_of(run) or {}, tokens)]).strip()


def _chat_details(context: RunContext, run: Run, visit: Visit) -> Mapping[str, object] | None:
    note = NO_REVIEWER if context.lacks_reviewer and (visit.gated.review or run.workflow.end_conditions) else None
    return context.chat_agent.brief_details(context.access(run, visit), mark_of(run), note)


def json_text(values: Mapping[str, Any], tokens: int = sys.maxsize) -> str:
    return clip_tokens(json.dumps(dict(values), ensure_ascii=False), tokens) if values else ""


def request_for(run: Run, visit: Visit) -> tuple[str, dict[str, Any]]:
    """The task and the inputs."""
    task, inputs = run.request(visit.scope)
    for item, loop in items_around(run, visit):
        inputs = {name: _without_list(value, loop.items, item.item) for name, value in inputs.items()}
    return task, inputs


def work_before(run: Run, visit: Visit) -> list[Finished]:
    """Oldest first."""
    work = work_shown(run, visit)
    for item, loop in items_around(run, visit):
        work = [done if done.seq > loop.opened_seq else _abridged(done, loop.items, item.item) for done in work]
    return work


def _abridged(done: Finished, items: tuple[Any, ...], own: Any) -> Finished:
    summary = _without_list(done.report.summary, items, own)
    output = {name: _without_list(value, items, own) for name, value in done.report.output.items()}
    return replace(done, report=done.report.model_copy(update={"summary": summary, "output": output}))


def _without_list(value: Any, items: tuple[Any, ...], own: Any) -> Any:
    """Leaves out the list itself, and a long one's other forms: reordered, unfiltered, as lines or as keys."""
    is_long = len(items) > _LONG
    if isinstance(value, str):
        is_lines = is_long and value.count("\n") >= len(items) - 1 and _has_ends(value.splitlines(), items)
        return _LEFT_OUT if is_lines else value
    if isinstance(value, dict):
        could_be_keys = is_long and all(isinstance(it, str) for it in (own, items[0], items[-1]))
        if could_be_keys and own in value and _has_ends(value, items):
            return {own: value[own], "…": _LEFT_OUT}
        return {name: _without_list(it, items, own) for name, it in value.items()}
    if not isinstance(value, list | tuple):
        return value
    if len(value) == len(items) and (is_long or tuple(value) == items):
        return _LEFT_OUT
    if is_long and len(value) > len(items) and _has_ends(value, items):
        return _LEFT_OUT
    return [_without_list(it, items, own) for it in value]


def _has_ends(entries: Any, items: tuple[Any, ...]) -> bool:
    return items[0] in entries and items[-1] in entries

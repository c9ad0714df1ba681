"""What the agent is told about its run. A brief is whole, so that it can stand in for everything compaction took."""

import json

from handrail.base.text import clip_tokens
from handrail.run.rules import open_feedback
from handrail.run.state import Run
from handrail.stages.context import NO_REVIEWER, RunContext
from handrail.workflow.fields import values_schema

_SUMMARIES_SHOWN = 12


def mark_of(run: Run) -> str:
    """Names what the agent needs to have in view: this visit's brief, or the news that the run is over."""
    return f"{run.id}:{run.resumes}:{run.visit.id if run.live else 'ended'}"


def brief(context: RunContext, run: Run) -> str:
    model, render = context.model(), context.chat.prompts.render
    if not run.live:
        return render("run-ended", guided=model.guided, run=run)
    visit, share = run.visit, model.context_tokens // 12
    finished = run.history[-_SUMMARIES_SHOWN:]
    return render(
        "brief",
        host=_for_host(context, run) if context.hosted else None,
        guided=model.guided,
        workflow=run.workflow,
        stage=visit.stage,
        task=clip_tokens(run.start.task, share),
        inputs=_json(run.start.inputs, share),
        earlier=len(run.history) - len(finished),
        finished=[
            {
                "stage": done.visit.stage.id,
                "summary": clip_tokens(done.report.summary, share // len(finished)),
                "output": _json(done.report.output, share // len(finished)),
                "overridden": done.verdict == "override",
            }
            for done in finished
        ],
        rounds_left=run.max_rounds(visit) - visit.rounds,
        output_schema=json.dumps(values_schema(visit.stage.output), ensure_ascii=False) if visit.stage.output else "",
        feedback=[{"by": item.by, "text": clip_tokens(item.feedback, share // 2)} for item in open_feedback(run)],
        routes=[{**dict(route), "name": run.workflow.stage(route.to).name} for route in visit.stage.next],
    )


def _for_host(context: RunContext, run: Run) -> dict[str, object]:
    """A host's tools know none of Handrail's variables, and its history is searched for the mark."""
    access = context.access(run)
    note = NO_REVIEWER if context.lacks_reviewer and (run.visit.stage.review or run.workflow.end_conditions) else None
    return {"run_dir": access.run_dir, "workflow_dir": access.workflow_dir, "mark": mark_of(run), "note": note}


def _json(values: dict[str, object], tokens: int) -> str:
    return clip_tokens(json.dumps(values, ensure_ascii=False), tokens) if values else ""

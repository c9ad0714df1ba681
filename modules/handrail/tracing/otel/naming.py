"""Spans' names and attributes, by OpenTelemetry's conventions for GenAI. None holds a word of the run's own."""

from handrail.run.events import RunEnded
from handrail.run.state import Run
from handrail.tracing.spans import Span

Attributes = dict[str, str | int | float | None]
"""An attribute that is None is not sent."""

OPERATION, ERROR = "gen_ai.operation.name", "error.type"


def describe_run(run: Run, end: RunEnded, resumes: int) -> tuple[str, Attributes]:
    return f"invoke_workflow {run.workflow.name}", {
        OPERATION: "invoke_workflow",
        "handrail.kind": "run",
        "handrail.status": end.status,
        "handrail.run.reason": end.reason,
        "handrail.run.revision": run.start.revision,
        "handrail.run.resumes": resumes,
        ERROR: "run_failed" if end.status == "failed" else None,
    }


def describe(span: Span) -> tuple[str, Attributes]:
    attributes: Attributes = {
        "handrail.kind": span.kind,
        "handrail.status": span.status,
        "handrail.stage.id": span.stage,
        "handrail.stage.kind": span.stage_kind,
        "handrail.stage.workflow": span.workflow or None,
        "handrail.visit.id": span.visit,
        ERROR: (span.error or f"{span.kind}_failed") if span.status == "error" else None,
    }
    match span.kind:
        case "model":
            provider, _, model = span.name.partition(":")
            return f"chat {model or provider}", attributes | _of_model(span, provider, model)
        case "tool":
            return f"execute_tool {span.name}", attributes | {OPERATION: "execute_tool", "gen_ai.tool.name": span.name}
        case "review":
            return "invoke_agent reviewer", attributes | {OPERATION: "invoke_agent", "gen_ai.agent.name": "reviewer"}
        case "visit":
            of_visit: Attributes = {"handrail.visit.try": span.attempt, "handrail.visit.outcome": span.outcome}
            return f"visit {span.stage}", attributes | of_visit
        case "wait":
            return f"wait {span.name}", attributes
        case "check":
            return "check", attributes


def _of_model(span: Span, provider: str, model: str) -> Attributes:
    """A host's reply has only the host's name, and no usage that Handrail could know."""
    usage = span.usage if model else None
    return {
        OPERATION: "chat",
        "gen_ai.provider.name": provider.removesuffix("-chat"),
        "gen_ai.request.model": model or None,
        "gen_ai.usage.input_tokens": usage.input_tokens if usage else None,
        "gen_ai.usage.output_tokens": usage.output_tokens if usage else None,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens if usage else None,
        "handrail.prompt.version": span.prompt,
        "handrail.cost.usd": usage.cost if usage else None,
    }

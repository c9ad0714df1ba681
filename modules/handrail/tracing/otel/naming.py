"""Spans' names and attributes, by OpenTelemetry's conventions for GenAI. None holds a word of the run's own."""

from collections.abc import Mapping

from handrail.run.events import RunEnded
from handrail.run.state import Run
from handrail.tracing.spans import Span

Attributes = dict[str, str | int | float]

OPERATION, ERROR = "gen_ai.operation.name", "error.type"


def describe_run(run: Run, end: RunEnded, resumes: int) -> tuple[str, Attributes]:
    attributes = {
        OPERATION: "invoke_workflow",
        "handrail.kind": "run",
        "handrail.status": end.status,
        "handrail.run.reason": end.reason,
        "handrail.run.revision": run.start.revision,
        "handrail.run.resumes": resumes,
        ERROR: "run_failed" if end.status == "failed" else None,
    }
    return f"invoke_workflow {run.workflow.name}", _given(attributes)


def describe(span: Span) -> tuple[str, Attributes]:
    attributes = _given(
        {
            "handrail.kind": span.kind,
            "handrail.status": span.status,
            "handrail.stage.id": span.stage,
            "handrail.stage.kind": span.stage_kind,
            "handrail.stage.workflow": span.workflow or None,
            "handrail.visit.id": span.visit,
            "handrail.visit.try": span.attempt if span.kind == "visit" else None,
            ERROR: (span.error or f"{span.kind}_failed") if span.status == "error" else None,
        }
    )
    match span.kind:
        case "model":
            provider, _, model = span.name.partition(":")
            return f"chat {model or provider}", attributes | _of_model(span, provider, model)
        case "tool":
            return f"execute_tool {span.name}", attributes | {OPERATION: "execute_tool", "gen_ai.tool.name": span.name}
        case "review":
            return "invoke_agent reviewer", attributes | {OPERATION: "invoke_agent", "gen_ai.agent.name": "reviewer"}
        case "visit":
            return f"visit {span.stage}", attributes
        case "wait":
            return f"wait {span.name}", attributes
        case "check":
            return "check", attributes


def _of_model(span: Span, provider: str, model: str) -> Attributes:
    """A host's reply has only the host's name, and no usage that Handrail could know."""
    usage = span.usage if model else None
    return _given(
        {
            OPERATION: "chat",
            "gen_ai.provider.name": provider.removesuffix("-chat"),
            "gen_ai.request.model": model or None,
            "gen_ai.usage.input_tokens": usage.input_tokens if usage else None,
            "gen_ai.usage.output_tokens": usage.output_tokens if usage else None,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens if usage else None,
            "handrail.prompt.version": span.prompt,
            "handrail.cost.usd": usage.cost if usage else None,
        }
    )


def _given(attributes: Mapping[str, str | int | float | None]) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}

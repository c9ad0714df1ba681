"""Metrics in Prometheus's text format. All are gauges, since a window's counts fall as well as rise."""

from collections.abc import Iterable, Iterator

from handrail.insight.metrics import Metrics, VersionMetrics

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HELP = {
    "runs": "Runs that started within the window, by outcome.",
    "completion_ratio": "Runs that are done, over runs that have ended.",
    "stage_error_ratio": "Visits with an error, over visits that were tried.",
    "person_needed_ratio": "Runs that needed a person, over all runs.",
    "resume_success_ratio": "Resumes after which a stage finished, over resumes whose result is known.",
    "stage_p95_seconds": "The 95th percentile of a finished visit's working time.",
    "cost_per_run_dollars": "The mean cost of the ended runs whose price is known.",
    "tokens_per_run": "The mean of the ended runs' input and output tokens.",
    "retry_amplification_ratio": "Tries, over visits that were tried.",
    "by_stage_visits": "One stage's visits that were tried.",
    "by_stage_error_ratio": "One stage's visits with an error, over those that were tried.",
    "by_stage_p95_seconds": "The 95th percentile of one stage's working time.",
    "by_stage_retry_amplification_ratio": "One stage's tries, over its visits that were tried.",
    "by_stage_rejections": "Refusals of one stage's work, by what refused it.",
    "unreadable_logs": "Conversations that are left out because their logs are damaged.",
}

_Sample = tuple[str, dict[str, str], float | None]


def exposition(metrics: Metrics) -> str:
    """A figure with nothing to count has no sample."""
    lines = {name: [f"# HELP handrail_{name} {text}", f"# TYPE handrail_{name} gauge"] for name, text in _HELP.items()}
    samples: list[_Sample] = [("unreadable_logs", {}, metrics.unreadable)]
    samples += (sample for version in metrics.versions for sample in _samples(version))
    for name, labels, value in samples:
        if value is not None:
            lines[name].append(f"handrail_{name}{_written(labels.items())} {value!r}")
    return "".join(f"{line}\n" for family in lines.values() for line in family)


def _samples(it: VersionMetrics) -> Iterator[_Sample]:
    labels = {"workflow": it.workflow, "version": it.hash[:12]}
    for outcome, count in it.outcomes:
        yield "runs", labels | {"outcome": outcome}, count
    yield "completion_ratio", labels, it.completion_rate.value
    yield "stage_error_ratio", labels, it.stage_error_rate.value
    yield "person_needed_ratio", labels, it.person_rate.value
    yield "resume_success_ratio", labels, it.resume_success.value
    yield "stage_p95_seconds", labels, it.p95_stage_seconds
    yield "cost_per_run_dollars", labels, it.cost_per_run.value
    yield "tokens_per_run", labels, it.tokens_per_run.value
    yield "retry_amplification_ratio", labels, it.retry_amplification.value
    for stage in it.stages:
        here = labels | {"stage": stage.stage}
        yield "by_stage_visits", here, stage.error_rate.whole
        yield "by_stage_error_ratio", here, stage.error_rate.value
        yield "by_stage_p95_seconds", here, stage.p95_seconds
        yield "by_stage_retry_amplification_ratio", here, stage.retry_amplification.value
        for by, count in stage.rejections:
            yield "by_stage_rejections", here | {"by": by}, count or None


def _written(labels: Iterable[tuple[str, str]]) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    pairs = ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels)
    return f"{{{pairs}}}" if pairs else ""

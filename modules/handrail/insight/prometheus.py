"""Metrics in Prometheus's text format. All are gauges, since a window's counts fall as well as rise."""

from collections.abc import Iterable
from operator import attrgetter

from handrail.insight.metrics import Metrics

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_OF_A_VERSION = {
    "completion_ratio": ("completion_rate.value", "Runs that are done, over runs that have ended."),
    "stage_error_ratio": ("stage_error_rate.value", "Visits with an error, over visits that were tried."),
    "person_needed_ratio": ("person_rate.value", "Runs that needed a person, over all runs."),
    "resume_success_ratio": ("resume_success.value", "Resumes after which a stage finished, over those with a result."),
    "stage_p95_seconds": ("p95_stage_seconds", "The 95th percentile of a finished visit's working time."),
    "cost_per_run_dollars": ("cost_per_run.value", "The mean cost of the ended runs whose price is known."),
    "tokens_per_run": ("tokens_per_run.value", "The mean of the ended runs' input and output tokens."),
    "retry_amplification_ratio": ("retry_amplification.value", "Tries, over visits that were tried."),
}
"""Each gauge's attribute of `VersionMetrics`, and its help text."""
_OF_A_STAGE = {
    "by_stage_visits": ("error_rate.whole", "One stage's visits that were tried."),
    "by_stage_error_ratio": ("error_rate.value", "One stage's visits with an error, over those that were tried."),
    "by_stage_p95_seconds": ("p95_seconds", "The 95th percentile of one stage's working time."),
    "by_stage_retry_amplification_ratio": ("retry_amplification.value", "One stage's tries, over its tried visits."),
}


def exposition(metrics: Metrics) -> str:
    versions = [({"workflow": it.workflow, "version": it.hash[:12]}, it) for it in metrics.versions]
    stages = [(labels | {"stage": stage.stage}, stage) for labels, it in versions for stage in it.stages]
    runs = ((labels | {"outcome": outcome}, count) for labels, it in versions for outcome, count in it.outcomes)
    refusals = ((labels | {"by": by}, count) for labels, it in stages for by, count in it.rejections if count)
    text = _gauge("runs", "Runs that started within the window, by outcome.", runs)
    for gauges, sources in ((_OF_A_VERSION, versions), (_OF_A_STAGE, stages)):
        for name, (attribute, about) in gauges.items():
            text += _gauge(name, about, ((labels, attrgetter(attribute)(it)) for labels, it in sources))
    text += _gauge("by_stage_rejections", "Refusals of one stage's work, by what refused it.", refusals)
    return text + _gauge("unreadable_logs", "Conversations left out for damaged logs.", [({}, metrics.unreadable)])


def _gauge(name: str, about: str, samples: Iterable[tuple[dict[str, str], float | None]]) -> str:
    """A figure with nothing to count has no sample."""
    lines = [f"handrail_{name}{_written(labels.items())} {value!r}\n" for labels, value in samples if value is not None]
    return f"# HELP handrail_{name} {about}\n# TYPE handrail_{name} gauge\n{''.join(lines)}"


def _written(labels: Iterable[tuple[str, str]]) -> str:
    escapes = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})
    pairs = ",".join(f'{name}="{value.translate(escapes)}"' for name, value in labels)
    return f"{{{pairs}}}" if pairs else ""

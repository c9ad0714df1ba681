"""Metrics as tables that fit 80 columns."""

from collections.abc import Callable

from rich.table import Table

from handrail.insight.metrics import Metrics, Ratio, RunMetrics, StageMetrics
from handrail.run.wording import dollars, stage_label
from handrail_server.cli.terminal.console import err, out, percent, plain

_NONE = "-"


def print_metrics(metrics: Metrics, days: float, workflow: str | None) -> None:
    if metrics.unreadable:
        err.print(f"Damaged logs that are left out: {metrics.unreadable}. `handrail runs` shows which.", style="yellow")
    window = "the last day" if days == 1 else f"the last {days:g} days"
    if not metrics.versions:
        of = "" if workflow is None else f" of {plain(workflow)}"
        out.print(f"No run{of} started in {window}. --days looks further back.", soft_wrap=True)
        return
    out.print(f"Runs that started in {window}\n")
    headings = "Runs", "Done", "Stage\nerrors", "Needed\nperson", "Resume\nworked", "P95\nstage", "Tokens\na run"
    table = _table("Workflow", *headings, "Cost\na run", "Tries\na visit")
    for version in metrics.versions:
        table.add_row(plain(version.label), *_figures(version))
    if len(metrics.versions) > 1:
        table.add_row("All", *_figures(metrics.total), style="bold")
    out.print(table)
    for version in metrics.versions:
        if stages := [it for it in version.stages if workflow is not None or _rejections(it)]:
            out.print(f"\n{'Rejections in' if workflow is None else 'Stages of'} {plain(version.label)}")
            out.print(_stages(stages))


def _table(first: str, *headings: str) -> Table:
    table = Table(first, box=None, pad_edge=False, collapse_padding=True)
    table.columns[0].overflow = "fold"
    for heading in headings:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def _figures(it: RunMetrics) -> list[str]:
    shares = it.completion_rate, it.stage_error_rate, it.person_rate, it.resume_success
    tokens, cost = _shown(it.tokens_per_run, "{:,.0f}".format), _shown(it.cost_per_run, dollars)
    time, tries = _seconds(it.p95_stage_seconds), _shown(it.retry_amplification, "{:.2f}".format)
    return [f"{it.runs:,}", *map(_shown, shares), time, tokens, cost, tries]


def _stages(stages: list[StageMetrics]) -> Table:
    table = _table("Stage", "Visits", "Errors", "P95", "Retries")
    table.add_column("Rejected by")
    for it in stages:
        figures = f"{it.error_rate.whole:,}", _shown(it.error_rate), _seconds(it.p95_seconds), f"{it.retries:,}"
        table.add_row(plain(stage_label(it.workflow, it.name)), *figures, _rejections(it) or _NONE)
    return table


def _rejections(stage: StageMetrics) -> str:
    return ", ".join(f"{by} {count:,}" for by, count in stage.rejections if count)


def _shown(ratio: Ratio, spell: Callable[[float], str] = percent) -> str:
    return _NONE if ratio.value is None else spell(ratio.value)


def _seconds(seconds: float | None) -> str:
    return _NONE if seconds is None else f"{seconds:.1f}s" if seconds < 100 else f"{seconds:,.0f}s"

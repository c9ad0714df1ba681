"""An eval in a terminal: progress on stderr, and the results on stdout."""

import asyncio
import os
from contextlib import aclosing, suppress
from pathlib import Path

from rich import progress
from rich.table import Table

from handrail.base.errors import HandrailError, UsageError
from handrail.base.events import Usage
from handrail.base.requests import Flag
from handrail.base.settings import Settings
from handrail.insight.evals.results import EvalMode, Results, Score, Trial, tally
from handrail.insight.evals.suite import Suite
from handrail.insight.evals.trial_runner import TrialRunner
from handrail.llm.model import LoadProgress
from handrail.llm.models import Models
from handrail_server.cli.terminal.console import err, out, percent, plain, say


def prepare_outputs(junit: Path | None, keep: Path | None) -> None:
    """Make the folders for `--junit` and `--keep` before the trials, which cost time and money."""
    if keep and keep.is_dir() and any(keep.iterdir()):
        raise UsageError(f"{keep} is not empty. Give --keep a new folder.")
    for folder in filter(None, [keep, junit and junit.parent]):
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise UsageError(f"Can't write in {folder}. Check its permissions.")


def run_trials(
    settings: Settings, suite: Suite, mode: EvalMode, repeat: int, flag: Flag | None, keep: Path | None
) -> Results:
    """Run every trial. After Ctrl-C or a refusal, those that had finished are still reported."""
    plan = [(case, number) for number in range(1, repeat + 1) for case in suite.cases]
    trials: list[Trial] = []
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=err,
        transient=True,
        disable=not err.is_interactive,
    )
    task = bar.add_task("", total=len(plan))

    def on_progress(news: LoadProgress) -> None:
        if news.total:
            bar.update(task, description=plain(f"{news.label}: {news.done / news.total:.0%}"))
        else:
            err.print(plain(news.label), style="yellow")

    models = Models(settings, on_progress)
    model = models.get().name

    async def main() -> None:
        runner = TrialRunner(settings, models, suite, mode, flag=flag, keep=keep and keep.resolve())
        async with aclosing(models):
            await runner.check_permissions()
            for case, number in plan:
                bar.update(task, description=plain(case), completed=len(trials))
                trials.append(await runner.trial(case, number))
                _print_trial(trials[-1], f"[{len(trials)}/{len(plan)}]")

    try:
        with bar, suppress(KeyboardInterrupt):
            asyncio.run(main())
    except (HandrailError, OSError) as error:
        if not trials:
            raise
        say(err, str(error), "red")
    return tally(suite.own.workflow.name, mode, model, repeat, len(plan), trials)


def _print_trial(trial: Trial, count: str) -> None:
    verdict, style = ("passed", "green") if trial.passed else ("failed", "red")
    err.print(plain(f"{count} {trial.case} #{trial.number} {verdict} in {trial.seconds:.0f} s"), style=style)
    for reason in filter(None, [trial.error, *trial.faults]):
        say(err, "    " + reason.replace("\n", "\n      "))


def print_results(results: Results) -> None:
    out.print(plain(f"{results.workflow}{', plain,' * (results.mode == 'plain')} on {results.model}"), style="bold")
    table = Table("Case", "Passed", "Right outcome", "Tokens", "Cost", "Time", box=None, pad_edge=False)
    for case in dict.fromkeys(it.case for it in results.trials):
        own = [it for it in results.trials if it.case == case]
        usage = sum((it.usage for it in own), Usage())
        counts = (f"{sum(it.passed for it in own)}/{len(own)}", f"{sum(it.outcome for it in own)}/{len(own)}")
        table.add_row(plain(case), *counts, f"{usage.tokens:,}", _cost(usage), f"{sum(it.seconds for it in own):.0f} s")
    out.print(table)
    out.print(f"Passed: {_score(results.overall, len(results.trials))}")
    out.print(f"Right outcome: {_score(results.outcome, len(results.trials))}")
    out.print(f"Cost: {_cost(results.usage)}, for {results.usage.tokens:,} tokens")
    if not results.complete:
        out.print("It was cut short, so these are only the trials that had finished.")


def _score(score: Score, trials: int) -> str:
    k = max(score.pass_k, default=0)
    repeated = f", pass^{k} {percent(score.pass_k[k])}" if k > 1 else ""
    return f"{score.passed} of {trials} ({percent(score.rate)}){repeated}"


def _cost(usage: Usage) -> str:
    return "no price" if usage.cost is None else f"${usage.cost:.4f}"

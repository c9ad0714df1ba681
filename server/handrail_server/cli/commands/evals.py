"""`handrail eval`."""

from pathlib import Path
from typing import Annotated

import typer

from handrail_server.cli.options import RunOptions, WorkspaceOption, whole_number
from handrail_server.cli.running import command, open_library
from handrail_server.cli.terminal.console import print_json


@command
def evaluate(
    options: RunOptions,
    name: Annotated[str, typer.Argument(metavar="NAME", help="A workflow's name, or its folder.")],
    case: Annotated[
        list[str] | None, typer.Option("--case", metavar="CASE", help="Run only this case. Repeatable.")
    ] = None,
    repeat: Annotated[
        int, typer.Option("--repeat", parser=whole_number(1, 1_000_000), metavar="K", help="Trials of each case.")
    ] = 1,
    plain: Annotated[bool, typer.Option("--plain", help="Paste the procedure into the prompt, with no gates.")] = False,
    junit: Annotated[Path | None, typer.Option("--junit", dir_okay=False, help="Write JUnit XML here.")] = None,
    keep: Annotated[
        Path | None, typer.Option("--keep", file_okay=False, help="Keep each trial's files in this new folder.")
    ] = None,
    workspace: WorkspaceOption = Path(),
) -> None:
    """Run the cases in a workflow's evals/ folder, each in a scratch workspace."""
    from handrail.base.settings import load_settings
    from handrail.insight.evals.results import junit_xml
    from handrail.insight.evals.suite import load_suite
    from handrail_server.cli.evaluating import prepare_outputs, print_results, run_trials

    settings = load_settings(model=options.model)
    suite = load_suite(open_library(workspace), name, case or ())
    prepare_outputs(junit, keep)
    results = run_trials(
        settings, suite, "plain" if plain else "workflow", repeat, options.flag, keep and keep.resolve()
    )
    if options.as_json:
        print_json(results)
    else:
        print_results(results)
    if junit:
        junit.write_text(junit_xml(results), "utf-8")
    raise typer.Exit(0 if results.complete and results.overall.rate == 1 else 1)

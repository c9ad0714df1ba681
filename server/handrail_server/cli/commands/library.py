"""The commands for workflows and agents as files: list, show, new, sample, validate, eval, schema and agents."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from handrail.base.errors import UsageError
from handrail.base.folders import asset_folder
from handrail.base.text import one_line
from handrail_server.cli import shared
from handrail_server.cli.shared import Commands, RunOptions, argument, flag, open_library, whole_number
from handrail_server.cli.terminal.console import err, out, plain, print_json, say

if TYPE_CHECKING:
    from handrail.workflow.parser import Loaded, Problem
    from handrail.workflow.schema import Workflow

SENTENCE = (
    "Find out why sales fell this week, using the feedback and the competitor notes in this folder, and write it up."
)

commands = Commands()


@commands.add
def list_workflows(workspace: shared.Workspace = Path("."), as_json: shared.Json = False) -> None:
    """List the workflows in the library."""
    from rich.table import Column, Table

    entries = open_library(workspace).entries()
    if as_json:
        print_json([_verdict(it.loaded, name=it.name, description=it.description, source=it.source) for it in entries])
        return
    if not entries:
        out.print("The library is empty. Start a workflow with `handrail new NAME`.")
        return
    columns = Column("Name", style="bold", overflow="fold"), Column("Source"), Column("Description", overflow="fold")
    table = Table(*columns, box=None, pad_edge=False)
    for entry in entries:
        summary = one_line(entry.description, 300) if entry.loaded.ok else "Broken; see below."
        table.add_row(plain(entry.name), entry.source, plain(summary), style=None if entry.loaded.ok else "red")
    out.print(table)
    for entry in entries:
        if not entry.loaded.ok:
            out.print()
            _print_problems(out, entry.loaded.path, entry.loaded.problems)


@commands.add
def show(
    workflow: shared.Workflow,
    mermaid: Annotated[bool, flag("--mermaid", "Print the graph as a Mermaid flowchart.")] = False,
    workspace: shared.Workspace = Path("."),
    as_json: shared.Json = False,
) -> None:
    """Draw a workflow's stages, gates and routes."""
    from handrail_server.cli.terminal import graph

    if mermaid and as_json:
        raise UsageError("--mermaid and --json can't be combined. Choose one.")
    loaded = open_library(workspace).find(workflow)
    found = loaded.require()
    _print_problems(err, loaded.path, loaded.problems)
    if as_json:
        print_json(found)
    elif mermaid:
        out.print(graph.mermaid(found), soft_wrap=True)
    else:
        out.print(found.name, style="bold")
        out.print(plain(found.description.strip()))
        out.print(plain(str(loaded.path)), style="dim", soft_wrap=True, end="\n\n")
        out.print(graph.draw(found, out.width), soft_wrap=True, end="\n\n")
        for fact in _facts(found):
            out.print(plain(fact))


@commands.add
def new(
    name: Annotated[str, argument("NAME", "One word, such as fix-bug.")],
    user: Annotated[bool, flag("--user", "Put it in your own library, for every workspace.")] = False,
    workspace: shared.Workspace = Path("."),
) -> None:
    """Start a workflow from a short example."""
    from handrail.authoring.library import write_starter

    library = open_library(workspace)
    before = library.entry(name)
    say(out, str(write_starter(library, "user" if user else "workspace", name)))
    if before and before.source == "workspace":
        say(err, f"In this workspace, {before.path} takes its place.")
    elif before:
        err.print(f"It takes the place of the {before.source} workflow of that name.")
    err.print(f"Edit it, then check it with `handrail validate {name}`.", soft_wrap=True)


@commands.add
def sample(folder: Annotated[Path, argument("FOLDER", "A new or empty folder.")]) -> None:
    """Put made-up sales figures, feedback and competitor notes in a folder, to try research on."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in asset_folder("sample").iterdir():
        shutil.copyfile(file, folder / file.name)
    out.print(plain(f"The made-up data is in {folder}. In a chat with that folder as its workspace, type:"))
    out.print(f"/plan {SENTENCE}", soft_wrap=True)


@commands.add
def validate(
    # Listed as an argument, it would show as `<list[str]>`.
    paths: Annotated[list[str], typer.Argument(metavar="PATH", hidden=True)],
    workspace: shared.Workspace = Path("."),
    as_json: shared.Json = False,
) -> None:
    """Check workflows, and report every problem.

    A PATH is a file, a workflow's folder, a folder of workflows, or a name.
    """
    results = open_library(workspace).link([loaded for path in paths for loaded in _load_all(path, workspace)])
    results = [_with_history_warnings(loaded, workspace) for loaded in results]
    if as_json:
        print_json([_verdict(loaded) | _hints(loaded) for loaded in results])
    else:
        for loaded in results:
            _print_problems(out, loaded.path, loaded.problems)
            for hint in loaded.hints:
                say(out, f"{loaded.path}:{hint.line}: hint: {hint.message}", "dim")
            if loaded.ok:
                say(out, f"{loaded.path}: ok", "green")
    if not all(loaded.ok for loaded in results):
        raise typer.Exit(2)


@commands.add
def eval_workflow(
    options: RunOptions,
    name: Annotated[str, argument("NAME", "A workflow's name, or its folder.")],
    case: Annotated[list[str] | None, flag("--case CASE", "Run only this case. Repeatable.")] = None,
    repeat: Annotated[int, flag("--repeat K", "Trials of each case.", parser=whole_number(1, 1_000_000))] = 1,
    plain: Annotated[bool, flag("--plain", "Paste the procedure into the prompt, with no gates.")] = False,
    junit: Annotated[Path | None, flag("--junit", "Write JUnit XML here.", dir_okay=False)] = None,
    keep: Annotated[Path | None, flag("--keep", "Keep each trial's files in this new folder.", file_okay=False)] = None,
    workspace: shared.Workspace = Path("."),
) -> None:
    """Run the cases in a workflow's evals/ folder, each in a scratch workspace."""
    from handrail.base.settings import load_settings
    from handrail.insight.evals.results import junit_xml
    from handrail.insight.evals.suite import load_suite
    from handrail_server.cli.evaluating import prepare_outputs, print_results, run_trials

    settings = load_settings(model=options.model)
    suite = load_suite(open_library(workspace), name, case or ())
    prepare_outputs(junit, keep)
    results = run_trials(settings, suite, "plain" if plain else "workflow", repeat, options.flag, keep)
    if options.as_json:
        print_json(results)
    else:
        print_results(results)
    if junit:
        junit.write_text(junit_xml(results), "utf-8")
    raise typer.Exit(0 if results.complete and results.overall.rate == 1 else 1)


@commands.add
def schema() -> None:
    """Print the JSON Schema of a workflow's frontmatter, for editors."""
    from handrail.workflow.json_schema import editor_schema

    print_json(editor_schema())


@commands.add
def agents(as_json: shared.Json = False) -> None:
    """List your reusable agents and their versions."""
    from rich.table import Column, Table

    from handrail.authoring.agent_library import AgentLibrary
    from handrail.base.folders import data_folder

    library = AgentLibrary(data_folder())
    entries = library.entries()
    if as_json:
        print_json(entries)
        return
    if not entries:
        say(out, f"You have no agents. Write one's instructions in {library.file('NAME')}.")
        return
    names = Column("Name", style="bold", overflow="fold")
    table = Table(names, "Versions", "Template", Column("Instructions", overflow="fold"), box=None, pad_edge=False)
    for entry in entries:
        agent, numbers = entry.agent, entry.versions
        about = agent.instructions if agent else "Broken; see below." if entry.problems else "Its file is gone."
        versions = f"{numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else "".join(map(str, numbers))
        table.add_row(plain(entry.name), versions, agent.template if agent else "", plain(one_line(about, 100)))
    out.print(table)
    for entry in entries:
        _print_problems(out, library.file(entry.name), entry.problems)


def _load_all(given: str, workspace: Path) -> list["Loaded"]:
    """A workflow at a path comes before a name. One that can't be found is a problem, so the rest are still checked."""
    from handrail.authoring.library import load_each
    from handrail.workflow.parser import Loaded, Problem

    found = load_each(Path(given), open_library(workspace).agents.peek) if os.path.lexists(given) else []
    if found and (len(found) > 1 or os.path.lexists(found[0].path)):
        return found
    try:
        return [open_library(workspace).find(given)]
    except UsageError as error:
        return [Loaded(Path(given), Path(given).stem, None, (Problem(level="error", line=1, message=str(error)),))]


def _with_history_warnings(loaded: "Loaded", workspace: Path) -> "Loaded":
    if not (loaded.workflow and loaded.workflow.has_tests):
        return loaded
    from dataclasses import replace

    from handrail.base.repository import project_folders
    from handrail.stages.hidden_tests import history_warnings
    from handrail.workflow.parser import Problem

    line = next((number for number, text in enumerate(loaded.text.split("\n"), 1) if "hidden:" in text), 1)
    places = {(own := project_folders(loaded.path.parent)[0]): own, project_folders(workspace)[0]: workspace}.values()
    texts = dict.fromkeys(
        it for place in places for it in history_warnings(loaded.workflow, loaded.path, place).values()
    )
    added = (Problem(level="warning", line=line, message=text) for text in texts)
    return replace(loaded, problems=tuple(sorted((*loaded.problems, *added), key=lambda it: it.line)))


def _verdict(loaded: "Loaded", **more: object) -> dict[str, object]:
    problems = [problem.model_dump(include={"level", "line", "message"}) for problem in loaded.problems]
    return {"path": str(loaded.path), "name": loaded.name, "ok": loaded.ok, "problems": problems} | more


def _hints(loaded: "Loaded") -> dict[str, object]:
    return {"hints": [it._asdict() for it in loaded.hints]} if loaded.hints else {}


def _print_problems(console: Console, path: Path, problems: "Iterable[Problem]") -> None:
    for problem in problems:
        say(console, problem.describe(path), "red" if problem.level == "error" else "yellow")


def _facts(workflow: "Workflow") -> list[str]:
    inputs = [f"{name} ({spec.type}{'' if spec.required else ', optional'})" for name, spec in workflow.inputs.items()]
    budget = workflow.budget
    caps = {"stage visits": budget.steps, "tokens": budget.tokens, "USD": budget.cost, "seconds": budget.seconds}
    facts = {
        "Inputs": ", ".join(inputs),
        "Agents": ", ".join(f"{name} ({agent.template})" for name, agent in workflow.agents.items()),
        "Model": workflow.model,
        "Requires": ", ".join(workflow.requires),
        "Final review": one_line(workflow.end_conditions or "", 500),
        "Budget": ", ".join(f"{cap:,.13g} {unit}" for unit, cap in caps.items() if cap),
        "Started by": "" if workflow.auto_activate else "a person only",
    }
    return [f"{title}: {text}" for title, text in facts.items() if text]

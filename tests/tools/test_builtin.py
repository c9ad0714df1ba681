import json
import subprocess
import sys

from handrail.base.requests import Answer
from handrail.base.text import estimate_tokens
from handrail.tools.builtin import reviewer_tools
from handrail.tools.walk import MAX_CHOICES


def narrowed(bench):
    specs = {name: tool.narrow(bench.access) for name, tool in bench.tools.items()}
    return {name: spec.parameters["properties"] for name, spec in specs.items() if spec}


def test_only_harmless_tools_are_repeatable(bench):
    repeatable = {name for name, tool in bench.tools.items() if tool.repeatable}
    assert repeatable == {"read_file", "list_files", "search_files", "ask_user"}
    assert set(bench.tools) - repeatable == {"write_file", "edit_file", "run_command", "fetch_url"}


def test_the_specs_are_small(bench):
    assert estimate_tokens(json.dumps([tool.spec().model_dump() for tool in bench.tools.values()])) < 1100


def test_aiohttp_is_not_imported_with_the_tools():
    code = "import sys, handrail.tools.builtin; print('aiohttp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


async def test_without_a_sandbox_the_reviewer_only_reads(bench):
    names = [tool.name for tool in await reviewer_tools(bench.settings, bench.shell)]
    assert names == ["read_file", "list_files", "search_files"]


async def test_the_reviewer_runs_commands_and_cannot_ask_for_more(confined):
    confined.tools = {tool.name: tool for tool in await reviewer_tools(confined.settings, confined.shell)}
    confined.answer = None
    assert set(confined.tools["run_command"].spec().parameters["properties"]) == {"command", "timeout"}
    assert await confined.call("run_command", command="echo hi") == "hi\n[exit status 0]"


def test_narrowing_offers_files_that_exist_and_no_optional_argument(bench, workspace):
    assert not {"read_file", "edit_file"} & set(narrowed(bench))
    (workspace / "a.txt").touch()
    specs = narrowed(bench)
    assert specs["read_file"] == {"path": {"type": "string", "enum": ["a.txt"]}}
    assert specs["edit_file"]["path"]["enum"] == ["a.txt"]
    assert [list(specs[name]) for name in ("run_command", "list_files", "search_files", "ask_user")] == [
        ["command"],
        [],
        ["pattern"],
        ["question"],
    ]


def test_narrowing_offers_only_what_is_writable(bench, workspace):
    (workspace / "a.txt").touch()
    bench.start_run()
    (bench.access.run_dir / "notes.md").touch()
    bench.allow(write_workspace=False)
    assert narrowed(bench)["edit_file"]["path"]["enum"] == ["$RUN_DIR/notes.md"]
    assert narrowed(bench)["read_file"]["path"]["enum"] == ["a.txt", "$RUN_DIR/notes.md"]
    assert "write_file" in narrowed(bench)
    bench.allow(write_run_dir=False)
    assert not {"write_file", "edit_file"} & set(narrowed(bench))


def test_narrowing_is_bounded(bench, workspace):
    for number in range(MAX_CHOICES + 5):
        (workspace / f"{number}.txt").touch()
    assert len(narrowed(bench)["read_file"]["path"]["enum"]) == MAX_CHOICES


async def test_ask_user_returns_the_answer(bench):
    bench.answer = Answer(text="blue")
    assert await bench.call("ask_user", question="Colour?", options=["red", "blue"]) == "blue"
    [(name, ask)] = bench.asked
    assert (name, ask.kind, ask.prompt, ask.options, ask.scope) == (
        "question",
        "question",
        "Colour?",
        ("red", "blue"),
        None,
    )
    bench.answer = None
    assert (await bench.error("ask_user", question="Colour?")).code == "not_permitted"

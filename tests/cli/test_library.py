import json
import subprocess
import sys

import pytest
import typer
from rich.cells import cell_len
from typer.testing import CliRunner

from handrail.base.errors import ConflictError, UsageError
from handrail.workflow.json_schema import editor_schema
from handrail.workflow.schema import Workflow
from handrail_server.cli.commands import library
from handrail_server.cli.terminal.graph import draw, mermaid

app = typer.Typer()
app.command("list")(library.list_workflows)
for command in (library.show, library.new, library.validate, library.schema):
    app.command()(command)

BROKEN = "---\nname: broken\ndescription: d\nentry: a\nstages:\n  - {id: a, goal: g, next: b}\n---\n"


@pytest.fixture
def handrail(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    return lambda *args: CliRunner().invoke(app, args, catch_exceptions=False)


def workflow(*stages):
    return Workflow(name="w", description="d", entry=stages[0]["id"], stages=[{"goal": "g", **s} for s in stages])


def test_new_writes_a_starter_with_no_problems(handrail, workspace, home):
    file = workspace / ".handrail/workflows/评审/WORKFLOW.md"
    assert handrail("new", "评审").stdout == f"{file}\n"
    assert handrail("validate", "评审").stdout == f"{file}: ok\n"
    text = file.read_text("utf-8")
    for key in ("checks", "protect", "approve"):
        text = text.replace(f"# {key}:", f"{key}:")
    file.write_text(text, "utf-8")
    build = json.loads(handrail("show", "评审", "--json").stdout)["stages"][1]
    assert (build["checks"][0]["run"], build["protect"], build["approve"]) == ("make lint", ["LICENSE"], True)
    assert build["tests"]["expect"] == "no_worse"
    assert "takes its place" in handrail("new", "评审", "--user").stderr
    assert (home / "workflows/评审/WORKFLOW.md").exists()


def test_new_never_overwrites_or_displaces(handrail, workspace):
    handrail("new", "mine")
    file = workspace / ".handrail/workflows/mine/WORKFLOW.md"
    file.write_text(BROKEN)
    for name in ("mine", "broken"):
        with pytest.raises(ConflictError):
            handrail("new", name)
    with pytest.raises(UsageError, match="one word"):
        handrail("new", "../out")
    assert file.read_text() == BROKEN


def test_validate_reports_each_path(handrail, workspace):
    handrail("new", "good")
    (workspace / "bad.md").write_text(BROKEN)
    result = handrail("validate", "bad.md", "absent.md", ".handrail/workflows", "--json")
    bad, absent, good = json.loads(result.stdout)
    assert result.exit_code == 2
    assert good == {"path": ".handrail/workflows/good/WORKFLOW.md", "name": "good", "ok": True, "problems": []}
    assert (bad["ok"], absent["ok"], list(bad["problems"][0])) == (False, False, ["level", "line", "message"])
    assert handrail("validate", "bad.md").stdout.startswith("bad.md:6: error: Stage `a`: `next[0]` leads to `b`")


def test_warnings_fail_nothing_and_stay_out_of_the_json(handrail, workspace):
    (workspace / "w.md").write_text(BROKEN.replace("next: b", "if: 'true', owner: me") + "Body")
    assert handrail("validate", "w.md").exit_code == 0
    result = handrail("show", "w.md", "--json")
    shown = json.loads(result.stdout)
    assert (shown["body"], shown["stages"][0]["if"], shown["stages"][0]["owner"]) == ("Body", "true", "me")
    assert "w.md:6: warning" in result.stderr


def test_list_shows_broken_ones_with_their_problems(handrail, home):
    handrail("new", "good", "--user")
    (home / "workflows/x.md").write_text(BROKEN)
    listed = {entry["name"]: entry for entry in json.loads(handrail("list", "--json").stdout)}
    assert (listed["good"]["source"], listed["good"]["ok"], listed["broken"]["ok"]) == ("user", True, False)
    assert "x.md:6: error" in handrail("list").stdout


def test_text_from_a_file_cannot_drive_the_terminal(handrail, home):
    (home / "workflows").mkdir()
    text = BROKEN.replace("g, next: b", '"\\e[2J", "\\e[2J": 1').replace("n: d", 'n: "[red]\\e[2J"')
    (home / "workflows/x.md").write_text(text)
    for args in (["list"], ["show", "broken"], ["show", "broken", "--mermaid"], ["validate", "broken"]):
        output = handrail(*args).output
        assert "2J" in output
        assert "\x1b" not in output
    assert "[red]" in handrail("list").stdout


def test_schema(handrail):
    assert json.loads(handrail("schema").stdout) == editor_schema()


def test_the_commands_load_nothing_heavy_until_they_run():
    heavy = "{'yaml', 'jinja2', 'pydantic', 'anthropic', 'openai'}"
    code = f"import sys, handrail_server.cli.commands.library; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


BRANCHING = workflow(
    {"id": "a", "next": ["b", {"to": "c", "when": "small"}]},
    {"id": "c", "approve": True},
    {"id": "b", "checks": "x", "next": ["c", {"to": "a", "gate": False}]},
)


def test_the_drawing():
    assert draw(BRANCHING, 80).plain.splitlines() == [
        "┌──────────────────────────┐",
        "│ a  [start]               │◀──╮",
        "│ g                        │   │",
        "│ ↓ b                      │   │",
        "│ ↓ c: small               ├───│─╮",
        "└───┬──────────────────────┘   │ │",
        "    ▼                          │ │",
        "┌──────────────────────────┐   │ │",
        "│ b                        │   │ │",
        "│ g                        │   │ │",
        "│ ◆ gate: checks           │   │ │",
        "│ ↓ c                      │   │ │",
        "│ ↑ back to a (no gate)    ├───╯ │",
        "└───┬──────────────────────┘     │",
        "    ▼                            │",
        "┌──────────────────────────┐     │",
        "│ c                        │◀────╯",
        "│ g                        │",
        "│ ◆ gate: sign-off         │",
        "│ ■ end                    │",
        "└──────────────────────────┘",
    ]


@pytest.mark.parametrize("width", [30, 41, 80])
def test_chinese_text_keeps_the_boxes_straight(width):
    stage = {
        "id": "审核",
        "goal": "按 checklist 评审每个文件" * 5,
        "next": ["完", {"to": "审核", "when": "还有遗漏" * 9}],
    }
    lines = draw(workflow(stage, {"id": "完"}), width).plain.splitlines()
    boxed = [line[: max(line.find("├"), 0) or line.index("│", 1)] for line in lines if line.startswith("│")]
    assert {cell_len(line) for line in boxed} == {len(lines[0]) - 1}
    assert max(map(cell_len, lines)) <= width


def test_routes_are_still_named_when_their_lanes_do_not_fit():
    ids = [f"s{n}" for n in range(40)]
    drawing = draw(workflow({"id": "a", "next": ids}, *({"id": id} for id in ids)), 80).plain
    assert max(map(cell_len, drawing.splitlines())) <= 80
    assert all(f"↓ {id} " in drawing for id in ids)


def test_mermaid_escapes_everything():
    odd = workflow(
        {"id": "end", "review": True, "next": {"to": 'x"]', "when": "a|<b>\n#1", "gate": False}}, {"id": 'x"]'}
    )
    assert mermaid(odd).splitlines()[:5] == [
        "flowchart TD",
        "    start((start)) --> s0",
        '    s0["end<br>gate#58; review"]',
        '    s1(["x#34;#93;"])',
        '    s0 -.->|"a#124;#60;b#62; #35;1 (no gate)"| s1',
    ]

import re
from pathlib import Path

import pytest
import typer.main
from typer.main import get_group

from handrail.base.settings import Settings, load_reviewer_settings, load_settings
from handrail.run.snapshot import Snapshot
from handrail.workflow.parser import load_workflow
from handrail_server.cli.main import app
from tests.support.rig import passes, report
from tests.support.scripted import call

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "web/README.md", *ROOT.glob("docs/*.md")]


def page(name):
    return (ROOT / name).read_text("utf-8")


def example(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.S)[1]


async def test_the_readmes_workflow_runs(rig):
    (rig.workflow({"id": "a"}, name="fix-test") / "WORKFLOW.md").write_text(example("README.md", "markdown"))
    (rig.workspace / "tests").mkdir()
    test = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_total(self): assert shop.total == 3\n"
    (rig.workspace / "tests/test_shop.py").write_text(test)
    (rig.workspace / "shop.py").write_text("total = 2")
    fix = call("edit_file", path="shop.py", old="2", new="3")
    rig.script(report(), report(), fix, report(), reviewer=[passes()])
    assert (await rig.start(name="fix-test")).status == "done"
    assert await rig.errors() == [None, "refused_by_tests", None, None]


def test_the_examples_of_settings_load(home):
    (home / "config.toml").write_text(example("docs/settings.md", "toml"))
    (home / "workflow_review.json").write_text(example("docs/settings.md", "json"))
    settings = load_settings()
    assert (settings.context_tokens, load_reviewer_settings(settings).api_key_env) == (32000, "REVIEW_KEY")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("docs/settings.md", set(Settings.model_fields) - {"home"}),
        ("docs/commands.md", Snapshot.model_fields),
        ("docs/commands.md", list(get_group(app).commands)),
    ],
)
def test_the_reference_is_complete(name, words):
    assert [word for word in words if not re.search(rf"`(handrail )?{word}\b", page(name))] == []


def test_the_example_of_a_report_is_valid(tmp_path):
    (tmp_path / "example.md").write_text(example("docs/reports.md", "yaml"), "utf-8")
    assert load_workflow(tmp_path / "example.md").problems == ()


def test_the_commands_and_options_that_are_shown_exist():
    commands, shown = typer.main.get_command(app).commands, set()
    for path in PAGES:
        for name, rest in re.findall(r"(?:^|`|\$ )handrail ([a-z]+)\b([^`#\n]*)", path.read_text("utf-8"), re.M):
            shown |= {(name, option) for option in ["--help", *re.findall(r"--[a-z-]+", rest)]}
    known = {(name, option) for name, command in commands.items() for it in command.params for option in it.opts}
    assert ("log", "--audit") in shown
    assert shown - known - {(name, "--help") for name in commands} == set()


def anchors(path):
    prose = re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.S)
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in re.findall(r"^#+ (.*)", prose, re.M)}


def test_links_lead_somewhere():
    broken = []
    for path in PAGES:
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
            target = path.parent / name if name else path
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{path.name}: {name}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = page("docs/README.md")
    assert [it.name for it in ROOT.glob("docs/*.md") if f"]({it.name}" not in index] == ["README.md"]


def test_every_built_in_workflow_is_listed():
    listed = page("docs/runs.md").split("## The built-in workflows")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(.+?)` \|", listed, re.M)) == {
        it.parent.name for it in ROOT.glob("workflows/*/WORKFLOW.md")
    }

import re
from pathlib import Path

import pytest

from handrail.base.settings import Settings, load_reviewer_settings, load_settings
from handrail.run.snapshot import Snapshot
from handrail_server.cli.main import app
from tests.support.rig import passes, report
from tests.support.scripted import call

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text("utf-8")


def example(name, language):
    return re.search(rf"```{language}\n(.*?)```", page(name), re.S)[1]


async def test_the_readmes_workflow_runs(rig):
    (rig.workflow({"id": "a"}, name="fix-test") / "WORKFLOW.md").write_text(example("README.md", "markdown"))
    (rig.workspace / "tests").mkdir()
    test = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_total(self): assert shop.total == 3\n"
    (rig.workspace / "tests/test_shop.py").write_text(test)
    rig.script(
        report(), report(), call("write_file", path="shop.py", content="total = 3"), report(), reviewer=[passes()]
    )
    assert (await rig.start(name="fix-test")).status == "done"
    assert await rig.errors() == [None, "refused_by_check", None, None]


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
        ("docs/commands.md", [command.name for command in app.registered_commands]),
    ],
)
def test_the_reference_is_complete(name, words):
    assert [word for word in words if not re.search(rf"`(handrail )?{word}\b", page(name))] == []


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), (path.name, target)

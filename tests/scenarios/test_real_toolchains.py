"""The built-in `fix-bug`, with default settings, on small projects that use their toolchain's own test command."""

import pytest

from tests.support.projects import PROJECTS, as_user, contents, lay_out, users_machine
from tests.support.registry import running_registry
from tests.support.rig import passes, report
from tests.support.scripted import call

PYTHON = (
    "week.py",
    "test_new.py",
    "import unittest, week\nclass T(unittest.TestCase):\n    def test_seven(self): assert week.week() == 7\n",
)
BUGS = {
    "pip": PYTHON,
    "uv": PYTHON,
    "poetry": PYTHON,
    "npm": (
        "week.js",
        "new.test.js",
        "require('node:test')('seven', () => require('assert').equal(require('./week')(), 7))",
    ),
    "cargo": ("src/lib.rs", "tests/new.rs", "#[test]\nfn has_seven_days() {\n    assert_eq!(week::week(), 7);\n}\n"),
}


def write(path, content):
    return call("write_file", path=path, content=content)


@pytest.mark.parametrize("name", BUGS)
async def test_fix_bug_takes_a_planted_bug_to_done(rig, monkeypatch, name):
    source, new_test, test_text = BUGS[name]
    with users_machine(monkeypatch) as home:
        rig.workspace = home / "code/week"
        with running_registry() as url:
            project = lay_out(PROJECTS[name], home, rig.workspace, url)
            as_user(project.install, rig.workspace)
        before, suite = contents(home, but=[rig.workspace]), call("run_command", command=project.test)
        rig.script(
            *(suite, write(new_test, test_text), report("It adds one.")),
            *(write("$RUN_DIR/FIX.md", "A week has seven days."), report("Nothing is changed yet.")),
            *(call("edit_file", path=source, old=" + 1", new=""), report()),
            reviewer=[suite, passes()],
        )
        assert (await rig.start("A week has eight days.", "fix-bug")).status == "done"
        assert [error for error in await rig.errors() if error] == ["refused_by_tests"]
        ran = [it["text"] for it in await rig.results("") if "[exit status" in it["text"]]
        assert [text.endswith("[exit status 0]") for text in ran] == [True, True]
        assert contents(home, but=[rig.workspace]) == before

"""`validate` points to `tests` where a check runs a test suite."""

import pytest

from handrail.workflow.parser import load_workflow
from tests.support.rig import stage, workflow_text


def hints(tmp_path, **keys):
    loaded = load_workflow(tmp_path / "job.md", text=workflow_text([stage("a", **keys)]))
    assert loaded.problems == ()
    return loaded.hints


@pytest.mark.parametrize(
    ("check", "runner"),
    [
        ("pytest -q", "pytest"),
        ("CI=1 .venv/bin/python3.12 -B -m unittest discover", "python3.12 -B -m unittest"),
        ("uv run pytest", "pytest"),
        ("cd web && npm run test", "npm run test"),
        ("ruff check .\n  npx vitest run", "vitest"),
        ("yarn test", "yarn test"),
        ("! go test ./...", "go test"),
        ("cargo test | tail", "cargo test"),
        ("node --test", "node --test"),
    ],
)
def test_a_check_that_runs_tests_gets_a_hint_unless_the_stage_has_the_gate(tmp_path, check, runner):
    (hint,) = hints(tmp_path, checks=["true", check, check])
    assert f"runs `{runner}`" in hint.message and hint.line == 11
    assert not hints(tmp_path, checks=[check], tests=True)


@pytest.mark.parametrize(
    "check",
    ["test -s x", "grep pytest setup.cfg", "pytest --version", "make test-data", "cat jest.config.js", "./tape.sh"],
)
def test_other_checks_get_none(tmp_path, check):
    assert not hints(tmp_path, checks=[check])


def test_a_hint_is_no_problem(rig):
    rig.workflow(stage("a", checks=["pytest"]))
    ran = rig.cli("validate", "job")
    assert ran.returncode == 0 and "WORKFLOW.md:10: hint: " in ran.stdout.replace("\n", "")
    (verdict,) = rig.json("validate", "job")
    assert (verdict["ok"], verdict["problems"], [it["line"] for it in verdict["hints"]]) == (True, [], [10])

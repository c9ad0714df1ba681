"""`action.yml`: its script on a scratch repository, and actionlint on it and on the guide's workflows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from handrail.receipts.keys import as_pem, own_key
from tests.support.needs import need
from tests.support.receipts import RECEIPT, clone, commit_all, forge, signed, writes
from tests.support.repositories import commit, git, write
from tests.support.rig import report, stage
from tests.tools.conftest import works

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]
EVIL = "$(touch pwned)\n::error::EVIL ##[error]EVIL\r# EVIL `"


def test_actionlint_takes_the_action_and_the_guides_workflows(tmp_path):
    path = os.pathsep.join([str(ROOT / ".venv/tools/actionlint/bin"), os.environ["PATH"]])
    need(all(shutil.which(it, path=path) for it in ("actionlint", "shellcheck")), "actionlint and shellcheck")
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/receipts.md").read_text(), re.S)
    files = {f".github/workflows/{n}.yml": it.replace("OWNER/handrail@COMMIT", "./") for n, it in enumerate(examples)}
    # actionlint reads only the inputs and keys of an action, so its steps are given to it as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    jobs = {"steps": {"runs-on": "ubuntu-latest", "steps": STEPS}}
    files[".github/workflows/steps.yml"] = yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": jobs})
    commit(tmp_path / "project", files | {"action.yml": (ROOT / "action.yml").read_text()})
    for line in (["actionlint"], ["shellcheck", ROOT / "action/verify.sh"]):
        ran = subprocess.run(line, cwd=tmp_path / "project", env={"PATH": path}, capture_output=True, text=True)
        assert (ran.returncode, ran.stdout) == (0, ""), ran.stdout + ran.stderr
    assert len(examples) == 2 and not any("${{" in it.get("run", "") for it in STEPS)
    assert STEPS[0]["with"]["ref"] == "${{ github.event.pull_request.head.sha }}"


@pytest.fixture
def act(rig, tmp_path):
    """Runs the action's last step as a runner would, on the branch that is checked out. Gives its status and log."""
    (temp := tmp_path / "runner temp" / "handrail/bin").mkdir(parents=True)
    (temp / "handrail").symlink_to(Path(sys.executable).with_name("handrail"))

    def act(head=None, **given):
        shutil.rmtree(tmp_path / "clone", ignore_errors=True)
        checkout, summary = clone(rig.workspace), tmp_path / "summary"
        values = {f"inputs.{name}": given.get(name, it["default"]) for name, it in ACTION["inputs"].items()}
        values["github.event.pull_request.head.sha"] = head or git(checkout, "rev-parse", "HEAD")
        values["github.event.pull_request.base.ref"] = "main"
        env = {name: values[it.strip("${} ")] for name, it in STEPS[-1]["env"].items()}
        env |= {"RUNNER_TEMP": temp.parents[1], "GITHUB_ACTION_PATH": ROOT, "GITHUB_STEP_SUMMARY": summary}
        summary.write_text("")
        line = ["bash", "-eo", "pipefail", "-c", STEPS[-1]["run"]]
        ran = subprocess.run(line, cwd=checkout, env=os.environ | env, capture_output=True, text=True)
        _, log, after = re.fullmatch(r"::stop-commands::(\w{32})\n(.*)::\1::\n(.*)", ran.stdout, re.S).groups()
        blocks = [it.type for it in MarkdownIt().parse(summary.read_text())]
        assert blocks == ["heading_open", "inline", "heading_close", "code_block"]
        assert "EVIL" not in after + ran.stderr and not list(tmp_path.rglob("pwned"))
        return ran.returncode, log

    return act


async def test_it_takes_keys_and_workflows_from_the_base_branch_alone(rig, act, tmp_path):
    need(works("bubblewrap"), "bubblewrap")
    work = rig.workspace
    rig.workflow(stage("work", checks=[{"run": "test -e b.txt", "keep": True}]))
    commit(work, {".handrail/keys/ada.pem": as_pem(own_key(rig.home).public_key())})
    git(work, "switch", "-qc", "change")
    status, log = act()
    assert status == 1 and log.startswith("FAIL  This pull request adds no receipt.")

    rig.grant_all = True
    rig.script(writes("b.txt", "two\n"), report())
    await rig.start()
    write(work, {RECEIPT: (await signed(rig)).read_text()})
    commit_all(work)
    status, log = act(workflow="job", rerun="true")
    assert status == 0 and log.endswith("passes: test -e b.txt\nVerified.\n"), log
    assert "not at the pull request's head" in act(head=git(work, "rev-parse", "main"))[1]

    rig.workflow(stage("work"))
    write(work, {".handrail/keys/eve.pem": as_pem(own_key(tmp_path / "eve").public_key())})
    rig.script(writes("c.txt", ""), report())
    await rig.start(conversation="c2")
    forge(file := await signed(rig, "c2"), lambda _: None, tmp_path / "eve")
    (work / RECEIPT).unlink()
    write(work, {f".handrail/receipts/{EVIL}.json": file.read_text(), EVIL: ""})
    commit_all(work)
    status, log = act(workflow="job")
    assert status == 1 and "None of the keys that you gave signed it" in log and "- added: $(touch pwned)\\n" in log
    assert "FAIL  It followed job at" in log

    commit(work, {".handrail/receipts/conftest.py": ""})
    assert "conftest.py is no receipt" in act()[1]

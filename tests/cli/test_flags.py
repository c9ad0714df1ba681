"""What `--allow-declared` and `--yes` grant with nobody there to ask."""

import subprocess

import pytest

from tests.support.rig import COMMAND, report, stage
from tests.support.scripted import call

PUBLISH = {"id": "publish", "kind": "command", "run": 'echo "$DEPLOY_TOKEN" > ../sent', "unsandboxed": True}


def test_declared_access_is_granted_recorded_and_not_kept(rig, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a-planted-fake")
    rig.workflow(PUBLISH | {"network": True, "secrets": ["DEPLOY_TOKEN"]})
    ran = rig.cli("run", "job", "--conversation", "c1", "--allow-declared")
    assert ran.returncode == 0 and "approved by --allow-declared" in ran.stderr
    assert (rig.workspace.parent / "sent").read_text() == "a-planted-fake\n"
    assert "`--allow-declared` said yes" in rig.cli("log", "c1", "--audit").stdout
    assert rig.json("metrics")["total"]["person_rate"]["value"] == 0
    rig.json("run", "job", status=3)


@pytest.mark.parametrize(
    "wish",
    [
        call("run_command", command="touch ../out", unsandboxed=True),
        call("run_command", command="touch out", network=True),
        call("fetch_url", url="http://127.0.0.1:1/"),
    ],
    ids=["unsandboxed", "network", "fetch"],
)
def test_what_the_agent_asks_for_is_not(rig, request, wish):
    rig.workflow(stage("a", "publish"), PUBLISH)
    rig.script(wish, report())
    waiting = rig.json("run", "job", "--allow-declared", status=3)
    assert [it["scope"] for it in waiting["requests"]] == [request.node.callspec.id]


def test_nor_is_what_a_workflow_declares_that_the_agent_started(rig):
    rig.workflow(PUBLISH)
    rig.keep_in_library()
    rig.script(call("activate_workflow", name="job"))
    chat = [*COMMAND, "chat", "--allow-declared"]
    ran = subprocess.run(chat, input="Publish it.\n", cwd=rig.workspace, capture_output=True, text=True, check=True)
    assert "Allow the workflow job this access?" in ran.stdout and not (rig.workspace.parent / "sent").exists()


@pytest.mark.parametrize("flag", ["--allow-declared", "--yes"])
@pytest.mark.parametrize("again", [("run", "job", "--conversation", "c1"), ("resume", "c1")], ids=["run", "resume"])
def test_a_retry_with_the_flag_goes_on(rig, again, flag):
    rig.workflow(stage("a", network=True))
    rig.script(report())
    waiting = rig.json("run", "job", "--conversation", "c1", status=3)
    done = rig.json(*again, flag)
    assert (done["status"], done["run_id"]) == ("done", waiting["run_id"])


def test_an_eval_takes_the_flag(rig):
    folder = rig.workflow(PUBLISH | {"run": "touch ran"})
    (folder / "evals").mkdir()
    (folder / "evals/one.yaml").write_text("task: Do it.\nchecks: [test -e ran]\n")
    assert "--allow-declared" in rig.cli("eval", "job").stderr
    assert rig.cli("eval", "job", "--allow-declared").returncode == 0

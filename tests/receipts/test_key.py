"""Who can have the private key: nobody but Handrail."""

import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.base.errors import StoreError
from handrail.base.folders import SIGNING_KEY
from handrail.base.secret_files import holds_secrets
from handrail.receipts.keys import as_pem, own_key
from handrail_server.hooks.events import respond
from tests.support.needs import need
from tests.support.receipts import statement_in, verify
from tests.support.rig import report, stage
from tests.support.scripted import call
from tests.support.team import give_workflow, started, team_of
from tests.tools.conftest import works


def test_it_is_made_once_and_a_damaged_one_is_not_replaced(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        made = {as_pem(it.public_key()) for it in pool.map(own_key, [tmp_path / "new"] * 8)}
    file = tmp_path / "new" / SIGNING_KEY
    assert len(made) == 1 and file.stat().st_mode & 0o777 == 0o600
    file.write_bytes(b"damaged")
    with pytest.raises(StoreError, match="put your copy back"):
        own_key(tmp_path / "new")


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
async def test_no_tool_or_command_reads_it_even_if_the_settings_open_its_folder(rig, monkeypatch, sandbox):
    need(works(sandbox), sandbox)
    own_key(rig.home)
    key = rig.home / SIGNING_KEY
    (rig.workspace / "link").symlink_to(key)
    monkeypatch.setenv("HANDRAIL_SANDBOX", sandbox)
    monkeypatch.setenv("HANDRAIL_SANDBOX_READ", json.dumps([str(key), str(rig.home.parent)]))
    rig.workflow(stage("work"))
    reads = [call("read_file", path=it) for it in (str(key), "link", f"$RUN_DIR/../../{SIGNING_KEY}")]
    rig.script(*reads, call("run_command", command=f"cat {key} link $RUN_DIR/../../*.der > copy"), report())
    await rig.start()
    assert (await rig.errors())[:3] == ["outside"] * 3 and (rig.workspace / "copy").read_bytes() == b""


@pytest.mark.parametrize("tool", ["Read", "Write", "Bash"])
def test_a_host_is_refused_it_outside_a_run_too(home, workspace, tool):
    (workspace / "link").symlink_to(home / SIGNING_KEY)
    given = {"command": f"base64 $HANDRAIL_HOME/{SIGNING_KEY}"} if tool == "Bash" else {"file_path": "link"}
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(workspace), "tool_name": tool}
    assert (
        json.loads(respond(json.dumps(event | {"tool_input": given}))[1])["hookSpecificOutput"]["permissionDecision"]
        == "deny"
    )


def test_neither_a_backup_nor_a_bundle_takes_it(rig, tmp_path):
    assert rig.cli("key").returncode == 0 and rig.cli("backup", str(tmp_path / "backup.tgz")).returncode == 0
    with tarfile.open(tmp_path / "backup.tgz") as backup:
        assert "database.sqlite" in backup.getnames() and not any(SIGNING_KEY in it for it in backup.getnames())
    assert holds_secrets(f"scripts/{SIGNING_KEY}", (rig.home / SIGNING_KEY).read_bytes())


async def test_a_server_signs_a_users_run_for_that_user_alone(rig, tmp_path):
    give_workflow(rig, stage("work"))
    rig.script(call("write_file", path="a.txt", content="a"), report())
    async with team_of(rig) as team:
        run = await started(team.clerk)
        address = f"/api/runs/{run['run_id']}/receipt/signed"
        (file := tmp_path / "receipt.json").write_text(json.dumps((await team.clerk.get(address)).body))
        (key := tmp_path / "server.pem").write_text((await team.lead.get("/api/key")).body)
        assert (await team.lead.get(address)).status == 404
    assert verify(file, rig.home / "users/clerk/workspace", key).ok
    assert {"user": "clerk", "is_multi_user": True}.items() <= statement_in(file)["predicate"]["run"].items()

"""Every command, with a database that can't be used."""

import json
import socket

import pytest

from handrail.base.errors import UsageError
from handrail.store.postgres.connection import Address
from tests.support.postgres import query
from tests.support.upkeep import END, files

URL = "HANDRAIL_DATABASE_URL"
COMMANDS = """chat; serve --port 0; worker; mcp --http --port 0; plan Task; run job; resume c1; answer c1 --approve
    pass c1; amend c1 .handrail/workflows/job; feedback c1 end Again; status c1; log c1; runs; user add a; user list
    user remove a; backup new.tgz; restore ../old.tgz; prune --older-than 1; stop c1; migrate; metrics"""


@pytest.mark.parametrize("fault", ["Can't reach PostgreSQL", "from a newer Handrail", "must look like"])
def test_one_sentence_and_no_change(rig, cli, postgres, monkeypatch, tmp_path, fault):
    rig.workflow(END)
    monkeypatch.setenv("HANDRAIL_HOME", str(local := tmp_path / "local"))
    assert cli("runs")[0] == cli("backup", tmp_path / "old.tgz")[0] == 0
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://test@127.0.0.1:{closed.getsockname()[1]}/db"
        if "newer" in fault:
            query(url := postgres.new_database(), "CREATE TABLE handrail_version AS SELECT 999 AS number")
        monkeypatch.setenv(URL, url.replace("test@", "test:%zzhunter2@" if "look" in fault else "test:hunter2@"))
        before = files(tmp_path)
        for command in map(str.split, COMMANDS.replace("\n", ";").split(";")):
            monkeypatch.setenv("HANDRAIL_HOME", str(local if command == ["migrate"] else rig.home))
            status, said = cli(*command)
            assert status and fault in said and said.count("\n") == 1 and "hunter2" not in said, (command, said)
            assert files(tmp_path) == before, command
        assert cli("list")[0] == 0
        status, said = cli("doctor")
        assert status and fault in said and "hunter2" not in said


@pytest.mark.parametrize(
    "rest", ["me:pa@hunter2@host/db", "me:1/hunter2@host/db", "me:hunter2", "me:a/hunter2@h", "a..b/db", "me:%ff@h/db"]
)
def test_a_misplaced_password_is_not_shown(rest):
    with pytest.raises(UsageError, match="percent-encoded"):
        Address(f"postgresql://{rest}")


def test_doctor_tells_of_postgres(cli, shared):
    [found] = [it for it in json.loads(cli("doctor", "--json")[1]) if it["name"] == "database"]
    assert (
        found["level"] == "warning"
        and f"at {shared.split('@')[1]}, with 0 conversations; no worker" in found["message"]
    )

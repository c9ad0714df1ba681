import asyncio
import io
import json
import os
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from handrail.store.sqlite.transfer import BulkSqlite
from handrail_server.upkeep import backups
from tests.store.test_golden import GOLDEN
from tests.support.postgres import query
from tests.support.upkeep import contents, files, populate, sql

URL = "HANDRAIL_DATABASE_URL"


def test_either_database_restores_into_the_other(rig, cli, postgres, monkeypatch, tmp_path):
    last = asyncio.run(populate(rig))
    (workspace := rig.home / "users/clerk/workspace").mkdir(parents=True)
    (workspace / "报告.sh").touch(mode=0o700)
    (workspace / "link").symlink_to(tmp_path)
    os.mkfifo(workspace / "pipe")
    (rig.home / "model.gguf").write_text("weights")
    (rig.home / "config.toml").write_text("\ufeffmodel_retries = 1 # Mine.\r\n")
    sql(rig.home / "handrail.db", "UPDATE conversations SET workspace = 'users/clerk/workspace' WHERE id = 'done'")
    before, pins = contents(rig), files(rig.home / "pins")

    for name, url in {"shared": postgres.new_database(), "local": ""}.items():
        archive = tmp_path / f"{name}.tgz"
        assert cli("backup", archive)[0] == 0 and archive.stat().st_mode & 0o077 == 0
        assert "exists already" in cli("backup", archive)[1]
        monkeypatch.setenv("HANDRAIL_HOME", str(home := tmp_path / name))
        monkeypatch.setenv(URL, url)
        status, said = cli("restore", archive)
        assert status == 0 and "4 conversations" in said
        after, workspace = contents(rig), home / "users/clerk/workspace"
        assert {it["workspace"] for it in json.loads(cli("runs", "--json")[1])} == {str(workspace), str(rig.workspace)}
        assert after == before and files(home / "pins") == pins and not (home / "model.gguf").exists()
        assert os.access(workspace / "报告.sh", os.X_OK) and (workspace / "link").readlink() == tmp_path
        assert (home / "config.toml").read_text("utf-8-sig") == "model_retries = 1 # Mine.\n"
        assert "exists already" in cli("restore", archive)[1]
        if url:
            assert sorted(query(url, "SELECT conversation_id FROM due")) == [("cut",), ("sleeps",)]
            with (home / "config.toml").open("a") as config:
                config.write(f'database_url = "{url}"\n')

    assert cli("answer", "asks", "--approve")[0] == 0
    with closing(sqlite3.connect(home / "handrail.db")) as db:
        assert db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'inbox'").fetchone()[0] >= last


def test_a_backup_is_of_one_moment(rig, cli, either_store, monkeypatch, tmp_path):
    assert cli("user", "add", "early")[0] == 0
    before, fill, late = contents(rig), BulkSqlite.fill, ["INSERT INTO users (name, added_at) VALUES ('late', 1)"]

    def fill_while_another_writes(target, table, rows):
        fill(target, table, rows)
        if late:
            query(either_store, late.pop()) if either_store else sql(rig.home / "handrail.db", late.pop())

    monkeypatch.setattr(BulkSqlite, "fill", fill_while_another_writes)
    assert cli("backup", rig.home / "inside.tgz")[0] == 0 and len(contents(rig)["users"]) == 2
    monkeypatch.setenv("HANDRAIL_HOME", str(home := tmp_path / "new"))
    monkeypatch.setenv(URL, "")
    assert cli("restore", rig.home / "inside.tgz")[0] == 0 and contents(rig) == before
    kept = files(home)
    assert "holds users already" in cli("restore", rig.home / "inside.tgz")[1] and files(home) == kept


def member(name, data=b"", kind=tarfile.REGTYPE, link=""):
    info = tarfile.TarInfo(name)
    info.size, info.type, info.linkname = len(data), kind, link
    return info, io.BytesIO(data)


def forge(path, *members, script="", **manifest):
    """An archive with a database of 0.1.0."""
    database = path.with_suffix(".sqlite")
    database.unlink(missing_ok=True)
    sql(database, f"{(GOLDEN[0] / 'database.sql').read_text('utf-8')} INSERT INTO grants VALUES ('old'); {script}")
    head = json.dumps({"format": 1, "version": 6, "made_at": 0} | manifest).encode()
    with tarfile.open(path, "w:gz") as tar:
        for entry in (member("manifest.json", head), member("database.sqlite", database.read_bytes()), *members):
            tar.addfile(*entry)
    return path.read_bytes()


def test_an_older_backup_is_brought_up_to_date_and_own_settings_stay(rig, cli, tmp_path):
    forge(archive := tmp_path / "old.tgz", member("files/config.toml", b"model_retries = 1"))
    (rig.home / "config.toml").write_text("model_retries = 2")
    assert backups.SET_ASIDE in cli("restore", archive)[1] and contents(rig)["grants"] == {("old",)}
    assert [(rig.home / name).read_text()[-1] for name in ("config.toml", backups.SET_ASIDE)] == ["2", "1"]


def test_a_bad_archive_changes_nothing(cli, monkeypatch, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    monkeypatch.setenv("HANDRAIL_HOME", str(outside / "new" / "home"))
    path, folder = tmp_path / "bad.tgz", member("files/runs", kind=tarfile.DIRTYPE)
    link, good = member("files/runs/a", kind=tarfile.SYMTYPE, link=str(outside)), forge(path, folder)
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (len(good) // 2, len(good) - 6)]
    strays = [f"{outside}/x", "../x", "files/../../x", "files/..", "files/volume", "files/Handrail.db", "x"]
    orphan = "INSERT INTO inbox VALUES (1, 'nobody', '{}')"
    cases = {
        "is damaged": [b"", b"Hello.", good[: len(good) // 2], good[:-4], *flipped, forge(path, made_at=1e99)],
        "newer Handrail": [
            forge(path, format=2),
            forge(path, version=99),
            forge(path, script="PRAGMA user_version=99"),
        ],
        "from before Handrail 0.1.0": [forge(path, script="PRAGMA user_version=5")],
        "no backup would": [
            *(forge(path, member(name)) for name in strays),
            forge(path, folder, link, member("files/runs/a/x")),
            forge(path, member("files/token", kind=tarfile.SYMTYPE, link=str(outside))),
            forge(path, member("files/token", kind=tarfile.LNKTYPE, link="database.sqlite")),
            forge(path, member("files/token", kind=tarfile.FIFOTYPE)),
        ],
        "a name twice": [forge(path, folder, link, member("files/runs/a"))],
        "header is too large": [forge(path, member("files/" + "x" * 2_000_000))],
        "Can't use the database": [
            forge(path, folder, script=it) for it in ("CREATE VIEW v AS SELECT 1", "DROP TABLE grants", orphan)
        ],
    }
    for message, archives in cases.items():
        for archive in archives:
            path.write_bytes(archive)
            status, said = cli("restore", path)
            assert status and message in said and said.count("\n") == 1 and files(outside) == {}, said


def test_a_restore_that_fails_at_the_end_takes_its_files_back(rig, cli, shared, monkeypatch, tmp_path):
    forge(archive := tmp_path / "a.tgz", member("files/history"), member("files/token"))
    rename = Path.rename

    def rename_but_one(path, target):
        if target == rig.home / "token":
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", rename_but_one)
    assert cli("restore", archive) == (1, "No space left on device.\n")
    assert files(rig.home) == {} and query(shared, "SELECT to_regclass('grants')") == [(None,)]

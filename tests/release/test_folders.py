"""Each release's data folder, at another path than it was written at, opens whole and its runs go on.

Never write a folder again or edit one. If a test here fails, the change needs a migration.
"""

import asyncio
import gzip
import json
import sqlite3
import tarfile
import time
from contextlib import closing
from importlib.metadata import version
from types import SimpleNamespace

import pytest

import handrail
from handrail.base.settings import load_reviewer_settings, load_settings
from handrail.base.text import one_line
from handrail.llm.models import load_saved
from handrail.store.schema import TABLES, quoted
from handrail_server.upkeep.backups import migrate, restore
from tests.release.asking import answers_to, printed
from tests.release.filling import NOTE, ORDER, SUMMARY
from tests.release.writing import FOLDERS
from tests.support.research import Research
from tests.support.rig import passes, report, stages_of
from tests.support.scripted import call, say
from tests.support.served import served
from tests.support.upkeep import files

RELEASES = sorted(FOLDERS.iterdir())


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(folder)


def as_released_in_postgres(folder, home, url):
    """Make the database as the release did, and move the rows of its data folder into it."""
    import psycopg
    from procrastinate.schema import SchemaManager

    with psycopg.connect(url) as db, closing(sqlite3.connect(home / "handrail.db")) as source:
        db.execute(SchemaManager.get_schema() + (folder / "postgres.sql").read_text("utf-8"))
        for table in TABLES:
            if source.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table.name]).fetchone():
                rows = source.execute(f"SELECT * FROM {table.name}")
                columns = quoted(*(it[0] for it in rows.description))
                with db.cursor().copy(f"COPY {table.name} ({columns}) FROM STDIN") as stream:
                    for row in rows:
                        stream.write_row(row)
                if table.is_numbered:
                    [key] = table.key
                    db.execute(f"SELECT setval('{table.name}_{key}_seq', max({key})) FROM {table.name}")
        db.execute("INSERT INTO volume VALUES ('released')")
    (home / "volume").write_text("released")
    (home / "handrail.db").unlink()


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, rig, tmp_path):
    """`home` and `workspace` hold what it wrote."""
    unpack(request.param / "folder.tar.gz", tmp_path)
    known = json.loads(gzip.decompress((request.param / "known.json.gz").read_bytes()))
    return SimpleNamespace(**known, folder=request.param)


@pytest.fixture
def at_work(release, rig, either_store):
    """A conversation keeps to its workspace, so the database is told where that is now, before anything opens it."""
    with closing(sqlite3.connect(rig.home / "handrail.db")) as db, db:
        places = str(rig.workspace), f"{release.place}/workspace"
        db.execute("UPDATE conversations SET workspace = ? WHERE workspace = ?", places)
    if either_store:
        as_released_in_postgres(release.folder, rig.home, either_store)
    return release


@pytest.fixture
def that_day(release, monkeypatch):
    """Links, idempotency keys and metrics all go by age."""
    clock, since = time.time, time.time() - release.at
    monkeypatch.setattr(time, "time", lambda: clock() - since + 60)


def lost(then, now, path):
    """Fields may be added, and nothing else may change."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from lost(value, now[key], f"{path}.{key}") if key in now else [f"{path}.{key} is gone"]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from lost(*pair, f"{path}[{index}]")
    elif then != now:
        yield f"{path} was {then!r:.300}, and is {now!r:.300}"


def test_this_version_has_written_its_folder():
    assert version("handrail") in [folder.name for folder in RELEASES], "Run python -m tests.release.writing"


@pytest.mark.parametrize("way", ["moved", "restored", "migrated to PostgreSQL", "kept in PostgreSQL"])
def test_it_gives_every_answer_that_it_gave(release, way, rig, request, monkeypatch, tmp_path):
    written = {name: it for name, it in files(rig.home).items() if not name.startswith(("handrail.", "leases"))}
    if way == "restored":
        rig.home = tmp_path / "restored"
        monkeypatch.setenv("HANDRAIL_HOME", str(rig.home))
        restore(load_settings(), release.folder / "backup.tar.gz")
    elif way == "kept in PostgreSQL":
        as_released_in_postgres(release.folder, rig.home, request.getfixturevalue("shared"))
    elif way != "moved":
        request.getfixturevalue("shared")
        migrate(load_settings())

    text = json.dumps(answers_to(release.answers, rig, release.tokens))
    now = json.loads(text.replace(str(rig.home), f"{release.place}/home"))
    assert list(lost(release.answers, now, "")) == []
    assert written.items() <= files(rig.home).items()
    settings = load_settings()
    assert (settings.user_runs, load_reviewer_settings(settings).max_rounds) == (5, 7)
    assert load_saved(rig.home).key == "made-up-model-key"
    assert rig.model.requests == []


def test_its_runs_agree_with_todays_rules_and_are_counted(release, that_day):
    runs = release.answers["owner /api/runs"]["runs"]
    assert [it for it in runs if not printed(f"handrail replay {it['run_id']} --json")["same"]] == []
    everyones = len(runs) + len(release.answers["clerk /api/runs"]["runs"])
    assert sum(printed("handrail metrics --json")["total"]["outcomes"].values()) == everyones


async def test_its_runs_are_listed_with_their_tasks_and_found_by_them(release, rig):
    async with served(rig) as api:
        runs = (await api.get("/api/runs"))["runs"]
        for run in runs:
            log = await api.handrail.events(run["conversation_id"])
            start = next(it.data for it in log if it.run_id == run["run_id"] and it.data.get("step") == "started")
            assert run["task"] == one_line(start["task"], 200) and bool(run["inputs_summary"]) == bool(start["inputs"])
            assert run["state"] == (await api.get(f"/api/runs/{run['run_id']}/trace"))["state"]
            assert run in (await api.get("/api/runs", q=run["task"][:20]))["runs"]
    assert any(it["task"] for it in runs) and any(it["state"] == "amended" for it in runs)


def test_a_sign_off_is_given_by_the_command_and_the_run_keeps_its_secret_and_its_files(at_work, rig):
    rig.script(report("Built."), reviewer=[passes()])
    assert rig.cli("resume", "sign-off").returncode == 3
    done = rig.json("answer", "sign-off", "--approve")
    assert [(it["stage"], it["verdict"]) for it in done["history"]] == [("plan", "pass"), ("build", "pass")]
    assert (done["status"], len(rig.seen_by("reviewer"))) == ("done", 1)
    assert [rig.cli("run", "short", "--conversation", it).returncode for it in ("stopped", "done")] == [1, 2]


async def test_a_form_is_filled_in(at_work, rig):
    rig.script(report("Told.", output={"words": "Three."}))
    done = await rig.answer(await rig.send(None, "form"), fields={"count": 3})
    assert (done.status, done.result) == ("done", {"size": "big", "count": 3, "by": "owner"})
    assert len(rig.model.requests) == 1


async def test_runs_that_stopped_failed_or_were_cut_short_go_on(at_work, rig):
    rig.script(report())
    assert (await rig.send("/workflow resume", "stopped")).status == "done"
    (rig.workspace / "in-stock").touch()
    assert (await rig.send("/workflow resume", "failed")).status == "done"
    again = await rig.start(name="pay", conversation="again", inputs=ORDER["inputs"])
    assert (again.outputs["pay"], (rig.workspace / "paid").read_text()) == ({"paid": 5}, "A1\n")
    rig.script(call("write_file", path="$RUN_DIR/plan.md", content="A plan."), report(), reviewer=[passes()])
    assert [it.kind for it in (await rig.send(None, "cut-short")).requests] == ["approval"]
    await rig.send("Are you there?", "unread")
    assert "Mind the step." in rig.model.requests[-1].text


async def test_a_compacted_chat_goes_on_under_the_users_own_prompts(at_work, rig):
    with (rig.home / "prompts/system.j2").open("a") as prompt:
        prompt.write("\nSpeak softly.")
    rig.script(call("read_file", path=".handrail/attachments/chat/note.txt"), say("Third."))
    await rig.send("Which cupboard?", "chat")
    assert SUMMARY in rig.model.requests[0].text and NOTE in rig.model.requests[1].last
    await rig.send("Hello.", "new")
    assert "Speak softly." in rig.model.requests[-1].system


async def test_a_plan_is_confirmed_and_a_revision_is_revised(at_work, rig):
    Research(rig)
    async with served(rig) as api:
        await api.post(f"/api/plans/{at_work.plan}/confirm", candidate="c1")
        assert (await api.settled("plan"))["status"] == "done"
        run = (await api.settled("research"))["run_id"]
        assert (await api.post(f"/api/runs/{run}/feedback", text="Shorter."))["reuse"]
        revised = await api.settled("research")
    assert (revised["status"], revised["revision"]) == ("done", 3)


async def test_the_library_keeps_its_versions_and_grants_and_a_restart_finds_it_in_its_new_place(at_work, rig):
    for name, edition in {"inner": "second", "inner@1": "first"}.items():
        assert (await rig.start(name=name, conversation=edition)).result == {"edition": edition}
    assert (await rig.start(name="trusted", conversation="granted")).status == "done"
    file = rig.home / "workflows/timer/WORKFLOW.md"
    file.write_text(file.read_text().replace(str(10**9), "0"))
    # From its pinned copy, it would wait for thirty years.
    assert stages_of(await asyncio.wait_for(rig.send("/workflow restart", "timer"), 60)) == ["nap", "end"]


async def test_a_host_picks_its_run_up(at_work, rig):
    async with handrail.Workflows(rig.workspace, conversation_id="hosted") as workflows:
        await workflows.call("report_workflow_stage", {"summary": "Done."})
        assert (await workflows.snapshot()).status == "done"


async def test_a_link_completes_a_quorum_and_the_users_workspace_has_moved_along(release, that_day, rig):
    async with served(rig, multi_user=True) as api:
        page = await api.with_token(None).ask("POST", release.link, data={"answer": "approve"})
        assert page.status == 200
        [earlier] = (await api.with_token(release.tokens["lead"]).get("/api/decisions"))["decisions"]
        assert (earlier["workflow"], earlier["state"], earlier["settled_by"]) == ("quorum", "approved", "finance")
        assert (await api.with_token(release.tokens["clerk"]).settled(release.quorum))["status"] == "done"
    assert (rig.home / "users/clerk/workspace/approved.txt").read_text() == "Yes."


async def test_a_repeated_request_gets_its_first_answer(at_work, that_day, rig):
    async with served(rig) as api:
        again = await api.post("/api/runs", {"Idempotency-Key": "order-A1"}, **ORDER)
    assert list(lost(at_work.first_answer, again.body, "")) == []

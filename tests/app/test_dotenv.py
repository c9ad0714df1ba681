"""The secrets in a workspace's .env files reach neither the log nor a model, and the files go on working."""

import json

import pytest

import handrail
from tests.support.engine import command
from tests.support.rig import passes, report, stage
from tests.support.scripted import call, say

KEY, PASSWORD, LATER = "Zq7fake4Kx9Lm2Vb8Nw3Rt6", "Yh5-fakePw0rd", "Jd3fake8Gs1Qe5Uc7Xo2"
ENV = f"DEBUG=true\nNODE_ENV=development\nPAY_KEY={KEY}\nDB_URL=postgres://app:{PASSWORD}@db/shop\nDB_PASS=shop\n"


def run(line):
    return call("run_command", command=line)


@pytest.fixture(autouse=True)
def dotenv(rig):
    rig.grant_all = True
    (path := rig.workspace / ".env").write_text(ENV)
    return path


def leaks(rig, *secrets):
    """Any six characters of a secret, in a request or anywhere in the data folder."""
    stored = [path.read_bytes().decode("latin-1") for path in rig.home.rglob("*") if path.is_file()]
    text = "".join([*stored, *(json.dumps(seen.body) for seen in rig.model.requests)])
    return [it[at : at + 6] for it in secrets for at in range(len(it) - 5) if it[at : at + 6] in text]


async def test_no_tool_shows_them_and_commands_still_use_them(rig):
    search = call("search_files", pattern="=", path=".env")
    words = run("echo true development shop; . ./.env; echo $PAY_KEY; echo $PAY_KEY > used")
    rig.script(run("cat .env"), call("read_file", path=".env"), search, words)
    await rig.send(f"Why is {KEY} refused?")
    *shown, echoed = [result["text"] for result in await rig.results()]
    masked = ["NODE_ENV=development", "PAY_KEY=[secret:PAY_KEY]", "app:[secret:DB_URL_PASSWORD]@db/shop"]
    assert all(line in text for text in shown for line in [*masked, "DB_PASS=[secret:DB_PASS]"])
    assert echoed.startswith("true development shop\n[secret:PAY_KEY]")
    assert (rig.workspace / "used").read_text() == f"{KEY}\n" and not leaks(rig, KEY, PASSWORD)


async def test_checks_command_stages_and_the_reviewer_do_not_show_them(rig):
    rig.workflow(
        command("print", "cat .env", "work"),
        stage("work", "crash", checks=["cat .env"], review=True),
        command("crash", "cat .env; exit 1"),
    )
    rig.script(report(), reviewer=[call("read_file", path=".env"), passes()])
    assert "PAY_KEY=[secret:PAY_KEY]" in (await rig.start()).detail
    assert "PAY_KEY=[secret:PAY_KEY]" in rig.seen_by("reviewer")[-1].last and not leaks(rig, KEY, PASSWORD)


async def test_a_key_survives_a_write_back_in_a_new_process(rig, dotenv, monkeypatch):
    def write_back(seen):
        page = next(message.text for message in seen.messages if message.role == "tool")
        lines = [line.partition("\t")[2] for line in page.splitlines()]
        return call("write_file", path=".env", content="\n".join([*lines, "PORT=80\n"]))

    monkeypatch.setenv("ANTHROPIC_API_KEY", LATER)
    dotenv.write_text(before := f"{ENV}MODEL={LATER}\n")
    rig.script(call("read_file", path=".env"), say("Read."), write_back)
    await rig.send("Read it.")
    await rig.send("Add a port.")
    assert dotenv.read_text() == f"{before}PORT=80\n" and not leaks(rig, KEY, PASSWORD, LATER)


async def test_a_file_that_a_command_makes_or_moves_counts(rig):
    (rig.workspace / "vault").write_text(f"PAY_KEY={LATER}\n")
    rig.script(run("mkdir -p a/b; cp vault a/b/.env.local; cat vault"), run("mv .env old; cat old vault"))
    await rig.send("Go.")
    assert "PAY_KEY=[secret:PAY_KEY.2]" in (await rig.results())[0]["text"] and not leaks(rig, KEY, PASSWORD, LATER)


async def test_a_secret_that_a_clip_runs_through_does_not_leak(rig):
    (rig.workspace / "many").write_text(KEY * 5000)
    rig.workflow(stage("work", "crash", checks=["cat many"]), command("crash", "cat many; exit 1"))
    rig.script(run("cat many"), call("read_file", path="many"), call("search_files", pattern=".$"), report())
    assert (await rig.start()).status == "failed" and not leaks(rig, KEY)


async def test_what_a_host_saw_and_clipped_is_masked(rig):
    rig.workflow(stage("a"))
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as host:
        await host.activate("job")
        await host.record("sh", {}, f"{ENV}{KEY[:15]}\n[… 9,000 characters cut …]\n{KEY[8:]}")
    assert "[secret:PAY_KEY]" in (await rig.events("host_call"))[0].data["text"] and not leaks(rig, KEY, PASSWORD)


async def test_a_value_that_is_also_part_of_the_workflow_does_not_break_the_run(rig, dotenv):
    dotenv.write_text("A_KEY=write-the-summary\nB_KEY=report_workflow_stage\nC_KEY=test -e .env\n")
    rig.workflow(stage("write-the-summary", checks=["test -e .env"]))
    rig.script(report())
    snapshot = await rig.start()
    assert (snapshot.status, snapshot.history[0].stage) == ("done", "write-the-summary")

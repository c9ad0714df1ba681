"""The secrets in a workspace's .env files never reach a model, and the files and a run's data go on working."""

import json

import pytest

import handrail
from handrail.tools import env_files
from tests.support.engine import agent, command, engine, respond, script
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


def leaks(rig, *secrets, logged=False):
    """Any six characters of a secret in a request, or in the data folder unless a run's data has `logged` it."""
    stored = [path.read_bytes().decode("latin-1") for path in rig.home.rglob("*") if path.is_file() and not logged]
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
    assert "PAY_KEY=[secret:PAY_KEY]" in rig.seen_by("reviewer")[-1].last
    assert not leaks(rig, KEY, PASSWORD, logged=True)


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


async def test_inputs_outputs_and_forms_keep_their_values(rig):
    values = {"input": "input.key", "task": "input.task", "printed": "steps.print.output.text"}
    values |= {"filled": "steps.ask.output.key", "set": "vars.it.text"}
    rig.workflow(
        engine("switch", "sort", cases=[{"if": "input.key | length == 23", "to": "print"}], default="other"),
        command("print", "echo $INPUT_KEY", "keep"),
        engine("set", "keep", "ask", vars={"it": "steps.print.output"}),
        engine("human", "ask", "use", form={"key": "string"}),
        command("use", "tee used", with_=values, confirm=True),
        engine("end", "other"),
        inputs={"key": "string"},
    )
    waiting = await respond(rig, await rig.start(KEY, inputs={"key": KEY}), "ask", approve=True, fields={"key": KEY})
    snapshot = await rig.answer(waiting, approve=True)
    assert snapshot.result == json.loads((rig.workspace / "used").read_text()) == dict.fromkeys(values, KEY)


async def test_a_value_passes_through_an_agent_that_never_sees_it(rig):
    rig.workflow(
        agent("pick", "use", output={"url": "string"}, review=True),
        command("use", "cat > used", with_={"url": "steps.pick.output.url", "key": "input.key", "task": "input.task"}),
        inputs={"key": "string"},
    )
    start = call("activate_workflow", name="job", inputs={"key": "[secret:PAY_KEY]"})
    script(rig, agent=[start], pick=[report(output={"url": "/pay/[secret:PAY_KEY]"})], reviewer=[passes()])
    assert (await rig.send(f"Use {KEY}")).status == "done" and not leaks(rig, KEY, logged=True)
    assert json.loads((rig.workspace / "used").read_text()) == {"url": f"/pay/{KEY}", "key": KEY, "task": f"Use {KEY}"}


@pytest.mark.parametrize("source", ["steps.a.summary", "steps.a.output.weak"])
async def test_a_command_is_never_run_on_a_placeholder(rig, source):
    rig.workflow(stage("a", "use", output={"weak": "string"}), command("use", "cat > used", with_={"it": source}))
    rig.script(report("It is [secret:PAY_KEY].", output={"weak": "[secret:DB_PASS]"}))
    snapshot = await rig.start()
    assert snapshot.status == "failed" and "`it` holds the text [secret:" in snapshot.detail
    assert not (rig.workspace / "used").exists()


async def test_data_stays_masked_in_prompts_when_escaped_cut_or_gone_from_the_file(rig, dotenv):
    dotenv.write_text(f"""{ENV}ODD_KEY='Tr4"fake\\Mn8Bv9'\nPASS="weak12"\n""")
    (rig.workspace / "many").write_text(KEY * 20_000)
    data = {"env": "steps.env.output.text", "many": "steps.many.output.text"}
    rig.workflow(
        command("env", "cat .env", "many"),
        command("many", "cat many; rm .env", "ask"),
        engine("human", "ask", "work"),
        stage("work", review=True, **{"with": data}),
    )
    rig.script(report(), reviewer=[passes()])
    assert (await rig.answer(await rig.start(), approve=True)).status == "done"
    assert all("[secret:ODD_KEY" in rig.seen_by(role)[0].text for role in ("agent", "reviewer"))
    assert not leaks(rig, KEY, PASSWORD, "Mn8Bv9", "weak12", logged=True)


async def test_an_output_that_does_not_fit_shows_no_part_of_a_secret(rig):
    rig.workflow(
        command(
            "print", f"""cat .env | sed -n 's/PAY_KEY=\\(.*\\)/{{"n": "{"a" * 45}\\1"}}/p'""", output={"n": "number"}
        )
    )
    assert "does not fit" in (await rig.start()).detail and not leaks(rig, KEY)


async def test_a_host_is_told_no_secret_of_the_runs_data(rig):
    rig.workflow(stage("a"), inputs={"key": "string"})
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as host:
        told = [await host.activate("job", "Do it.", {"key": KEY}), await host.call("read_workflow", {})]
    assert all("[secret:PAY_KEY]" in reply.text and KEY not in reply.text for reply in told)


async def test_a_project_that_is_named_like_its_password_can_be_worked_on(rig, dotenv, monkeypatch):
    monkeypatch.setattr(env_files, "NEAR_FOLDERS", 1)
    dotenv.write_text("DB_PASSWORD=inventory_app\n")
    (package := rig.workspace / "src/inventory_app").mkdir(parents=True)
    (package / "models.py").write_text("import inventory_app")
    stray = call("write_file", path="[secret:DB_PASSWORD]/new.py", content="")
    rig.script(call("list_files"), run("cat .env src/*/*"), stray)
    await rig.send("Go.")
    listed, printed, refused = await rig.results()
    assert "src/inventory_app/models.py" in listed["text"]
    assert printed["text"].startswith("DB_PASSWORD=[secret:DB_PASSWORD]\nimport inventory_app")
    assert refused["error"] == "secret" and not list(rig.workspace.glob("*secret*"))

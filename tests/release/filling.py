"""What goes into a release's data folder. Add to it; `test_folders.py` asks the same of every release's."""

import base64
import shutil

import handrail
from handrail.base.folders import asset_folder, user_workspace
from handrail.llm.models import SavedModel, save
from handrail.runtime.commands import Activate, Say
from tests.support.engine import agent, command, engine, routes, script
from tests.support.research import FALSE_EXCERPT, SENTENCE, Research
from tests.support.rig import passes, rejects, report, stage, workflow_text
from tests.support.scripted import call, say
from tests.support.served import served
from tests.support.team import address, human, link_of, team_of

END = engine("end", "end")
NOTE = "The kettle is in the third cupboard. 水壶"
SUMMARY = "The user likes oolong."
SECRET = "made-up-door-code"
ORDER = {"workflow": "pay", "inputs": {"order": "A1"}}


async def fill(rig):
    """Returns what a test needs to know and can't read: tokens, links and the ids that the server chose."""
    _settings(rig.home)
    async with served(rig) as api:
        known = {"tokens": {"owner": api.token}}
        for part in (_library, _chat, _gated, _engine, _effects, _research):
            known |= await part(rig, api) or {}
    await _cut_short(rig)
    await _hosted(rig)
    team = await _team(rig)
    await _unread(rig)
    return known | team | {"tokens": known["tokens"] | team["tokens"]}


def _settings(home):
    (home / "config.toml").write_text("# Mine.\nmodel_retries = 1\nlink_lifetime = 604800\nuser_runs = 5\n")
    (home / "workflow_review.json").write_text('{"max_rounds": 7}\n')
    save(home, SavedModel(model="openai-chat:made-up", base_url="http://127.0.0.1:9/v1", key="made-up-model-key"))
    shutil.copytree(asset_folder("prompts"), home / "prompts")


async def _publish(api, name, *stages, draft=False, **fields):
    before = await api.get(path := f"/api/workflows/{name}")
    text = workflow_text(list(stages), name, **fields).replace("---\n", "---\n# A comment of the user's.\n", 1)
    body = {"source": text, "hash": before["hash"] if before.status == 200 else None, "draft": draft}
    saved = await api.ask("PUT", path, body)
    assert saved["problems"] == [], saved["problems"]
    return saved


async def _start(rig, api, name, status, workflow=None, **more):
    await api.handrail.create(rig.workspace, name)
    assert (await api.post("/api/runs", workflow=workflow or name, conversation_id=name, task="Do it.", **more))[
        "run_id"
    ]
    snapshot = await api.settled(name)
    assert snapshot["status"] == status, snapshot
    return snapshot


async def _library(rig, api):
    opened = None
    for words in ("Sort it.", "Sort it with care."):
        sorter = {"template": "router", "instructions": words, "labels": {"big": "Big", "small": "Small"}}
        opened = (await api.ask("PUT", "/api/agents/sorter", {"hash": opened, "agent": sorter}))["hash"]
    for edition in ("first", "second"):
        await _publish(api, "inner", engine("end", "end", with_={"edition": f"'{edition}'"}))
    saved = await _publish(api, "inner", engine("end", "end", with_={"edition": "'draft'"}), draft=True)
    file = {"text": "#!/bin/sh\necho drafted\n", "hash": saved["hash"], "executable": True}
    assert (await api.ask("PUT", "/api/workflows/inner/file", file, params={"path": "scripts/run.sh"}))["draft"]
    await _publish(api, "unpublished", END, draft=True)


async def _chat(rig, api):
    await api.handrail.create(rig.workspace, "chat")
    rig.script(say("Noted."), call("read_file", path=".handrail/attachments/chat/note.txt"), summary=SUMMARY)
    note = {"name": "note.txt", "data": base64.b64encode(NOTE.encode()).decode()}
    for text, files in [("I like oolong. " * 40, []), ("Read this.", [note]), ("/compact", []), ("Thank you.", [])]:
        assert (await api.say("chat", text, attachments=files)).status == 202
        await api.until("chat", lambda poll: not (poll["busy"] or poll["queued"]))
    assert (await api.ask("PATCH", "/api/conversations/chat", {"title": "Tea 茶"}))["ok"]


async def _gated(rig, api):
    checks = [
        'test "$INPUT_CODE" = "$(tr A-Z a-z < code.txt)"',
        'test -f "$RUN_DIR/plan.md" -a -f "$WORKFLOW_DIR/WORKFLOW.md"',
    ]
    (rig.workspace / "code.txt").write_text(SECRET.upper() + "\n")
    gates = {"checks": checks[1:], "protect": ["code.txt"], "review": True}
    stages = stage("plan", "build", approve=True, **gates), stage("build", **gates | {"checks": checks})
    await _publish(api, "gated", *stages, inputs={"code": {"type": "string", "secret": True}}, body="Be brief.")
    planning = report(), call("write_file", path="$RUN_DIR/plan.md", content="A plan."), report(), report("Planned.")
    for name in ("done", "sign-off"):
        rig.script(*planning, report("Built."), reviewer=[rejects("Say more."), passes(), passes()])
        waiting = await _start(rig, api, name, "waiting", "gated", inputs={"code": SECRET})
        if name == "done":
            await api.post(address(waiting), approve=True, text="Go on.")
            assert (await api.settled(name))["status"] == "done"
    await _publish(api, "short", stage("only", max_rounds=1))
    rig.script(call("list_files"))
    await _start(rig, api, "stopped", "stopped", "short")


async def _engine(rig, api):
    cases = [
        {"if": f"steps.sort.output.label == '{it}'", "to": to} for it, to in {"big": "both", "small": "keep"}.items()
    ]
    await _publish(
        api,
        "form",
        engine("agent", "sort", "choose", agent="sorter@1"),
        engine("switch", "choose", cases=cases, default="keep"),
        engine("parallel", "both", "never", branches=["each", "call"]),
        engine("loop", "each", for_each="[1, 2]", body="double"),
        command("double", "cat", with_={"twice": "item * 2"}, idempotent=True),
        engine("workflow", "call", workflow="inner"),
        engine("set", "never", "keep", vars={"size": "0"}, if_="false"),
        engine("set", "keep", "ask", vars={"size": "steps.sort.output.label"}),
        human("ask", "tell", prompt="How many?", form={"count": {"type": "integer", "min": 1}}),
        agent("tell", "end", output={"words": "string"}, with_={"count": "steps.ask.output.count"}),
        engine("end", "end", with_={"size": "vars.size", "count": "steps.ask.output.count", "by": "system.user"}),
    )
    script(rig, sort=[routes("big")])
    await _start(rig, api, "form", "waiting")
    await _publish(api, "timer", engine("wait", "nap", "end", seconds=10**9), END)
    await _start(rig, api, "timer", "waiting")
    await _start(rig, api, "amended", "waiting", "timer")
    edit = {"op": "set_field", "stage": "nap", "field": "seconds", "value": 0}
    assert (await api.steer("amend", "amended", edits=[edit]))["revision"] == 2
    await api.settled("amended")


async def _effects(rig, api):
    pay = command("pay", 'echo "$IDEMPOTENCY_KEY" >> paid; echo \'{"paid": 5}\'', "ship", idempotency_key="input.order")
    await _publish(api, "pay", pay, command("ship", "test -f in-stock", idempotent=True), inputs={"order": "string"})
    first = await api.post("/api/runs", {"Idempotency-Key": "order-A1"}, **ORDER)
    assert (await api.settled(first["conversation_id"]))["status"] == "failed"
    await _start(rig, api, "failed", "failed", **ORDER)
    await _publish(api, "trusted", command("a", "true", network=True))
    await api.post(address(await _start(rig, api, "trusted", "waiting")), approve=True)
    assert (await api.settled("trusted"))["status"] == "done"
    return {"first_answer": first.body}


async def _research(rig, api):
    # A PDF would carry the fonts of the machine that wrote it.
    text = (await api.get("/api/workflows/research-report"))["source"].replace("[md, docx, pdf]", "[md]")
    (folder := rig.home / "workflows/research-report").mkdir()
    (folder / "WORKFLOW.md").write_text(text, "utf-8")
    Research(rig).findings["feedback.md"].append(FALSE_EXCERPT)
    plans = {}
    for name in ("plan", "research"):
        await api.handrail.create(rig.workspace, name)
        plans[name] = (await api.post("/api/plans", task=SENTENCE, conversation_id=name))["plan_id"]
        await api.until(name)
    run = (await api.post(f"/api/plans/{plans['research']}/confirm", candidate="c1"))["run_id"]
    assert (await api.settled("research"))["status"] == "done"
    assert (await api.post(f"/api/runs/{run}/feedback", text="Look again.", stage="angle-2"))["run_id"]
    assert (await api.settled("research"))["status"] == "done"
    return {"plan": plans["plan"]}


async def _cut_short(rig):
    """As if its terminal was killed before the first request."""
    async with rig.open() as app:
        await app.create(rig.workspace, "cut-short")
        async with app.hold("cut-short") as held:
            await held.handle(Activate(name="gated", task="Do it.", inputs={"code": SECRET}))


async def _unread(rig):
    """A server would take the message at once, unless its sender has been removed."""
    (workspace := user_workspace(rig.home, "intern")).mkdir(parents=True)
    async with rig.open() as app:
        await app.post(await app.create(workspace, "unread", "intern"), Say(text="Mind the step.", user="intern"))
        await app.store.users.remove("intern")


async def _hosted(rig):
    async with handrail.Workflows(rig.workspace, conversation_id="hosted") as workflows:
        await workflows.activate("short", "Do it.")
        await workflows.record("look", {"at": "the shelf"}, "Tea.")


async def _team(rig):
    async with team_of(rig) as team:
        write = engine("tool", "write", tool="write_file", args={"path": "approved.txt", "content": "Yes."})
        stages = [human("ask", "write", approvers=["lead", "finance"], quorum=2), write]
        (folder := user_workspace(rig.home, "clerk") / ".handrail/workflows/quorum").mkdir(parents=True)
        (folder / "WORKFLOW.md").write_text(workflow_text(stages, "quorum"))
        await _publish(team.clerk, "quorum", *stages, body="As published.")
        rig.script(say("Hello."))
        await team.clerk.say(chat := await team.clerk.new(), "Hello?")
        await team.clerk.until(chat)
        run = await team.clerk.settled((await team.clerk.post("/api/runs", workflow="quorum"))["conversation_id"])
        assert (await team.lead.post(address(run), approve=True))["approved_by"] == ["lead"]
        return {"tokens": team.tokens, "quorum": run["conversation_id"], "link": await link_of(team.finance, run)}

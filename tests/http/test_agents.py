"""Editing and trying reusable agents."""

import asyncio
import hashlib

from tests.support.engine import agent, answers, eventually, routes
from tests.support.rig import report, workflow_text
from tests.support.scripted import call, fail, hang
from tests.support.served import served

ROUTER = {"template": "router", "labels": {"billing": "Money.", "other": "The rest."}, "instructions": "Sort it."}
COMMENTED = (
    "---\r\n# Sorts mail.\r\ntemplate: 'router'\r\nx-owner: ana\r\nlabels: {a: A, b: B}  # Two.\r\n---\r\nSort.\r\n"
)


def write(rig, text, name="mine"):
    (rig.home / "agents").mkdir(parents=True, exist_ok=True)
    (file := rig.home / "agents" / f"{name}.md").write_bytes(text.encode())
    return file


async def put(api, digest, name="mine", **change):
    return await api.ask("PUT", f"/api/agents/{name}", {"hash": digest, **change})


async def conversations(api):
    return [it["conversation_id"] for it in (await api.get("/api/conversations"))["conversations"]]


async def test_an_agent_is_made_changed_deleted_and_restored(rig, api):
    made = await put(api, None, agent=ROUTER)
    assert (made["agent"], made["version"]) == (ROUTER, 1) and made["source"].endswith("---\nSort it.\n")
    assert (await put(api, None, agent=ROUTER)).status == 409
    refused = await put(api, made["hash"], agent=ROUTER | {"default_label": "nothing"})
    assert refused.status == 400 and "not a label" in refused.message
    changed = await put(api, made["hash"], agent=ROUTER | {"min_confidence": 0.5})
    assert changed["version"] == 2 and (await put(api, made["hash"], agent=ROUTER)).status == 409
    assert (await api.ask("DELETE", f"/api/agents/mine?hash={made['hash']}")).status == 409
    assert (await api.ask("DELETE", f"/api/agents/mine?hash={changed['hash']}")).status == 200
    assert (await put(api, changed["hash"], agent=ROUTER)).status == 409
    gone = await api.get("/api/agents/mine")
    assert (gone["hash"], gone["version"], gone["agent"]) == (None, None, changed["agent"])
    assert (await put(api, None, agent=gone["agent"]))["version"] == 2
    assert (await api.get("/api/agents/other")).status == 404
    for name in ("..%2Fout", ".hidden", "README", "a@1"):
        assert (await put(api, None, name, agent=ROUTER)).status == 400


async def test_a_save_changes_only_what_was_edited(rig, api):
    cases = [
        (COMMENTED, {"instructions": "Sort well."}, COMMENTED.replace("Sort.", "Sort well.")),
        ("Write.\n", {"instructions": "Write well."}, "Write well.\n"),
        ("Write.\n", {"instructions": "tools: none"}, "---\ntemplate: business\n---\ntools: none\n"),
        ("Write.\n", {"tools": []}, "---\ntools: []\n---\nWrite.\n"),
        ("---\n# Mine.\n---\nWrite.\n", {"memory": "run"}, None),
        ("---\ninstructions: Write.\n---\n", {"instructions": "Read."}, "---\ninstructions: Read.\n---\n"),
    ]
    for text, change, expected in cases:
        file, opened = write(rig, text), await api.get("/api/agents/mine")
        assert (await put(api, opened["hash"], agent=opened["agent"]))["hash"] == opened["hash"]
        saved = await put(api, opened["hash"], agent=opened["agent"] | change)
        assert saved["agent"].items() >= (opened["agent"] | change).items()
        assert file.read_bytes().decode() == expected if expected else "# Mine." in saved["source"]


async def test_a_file_that_no_form_can_hold_is_mended_as_source(rig, api):
    for text in ("---\nlabels: [\n---\n", "tools: []\nWrite.", "---\ninstructions: One.\n---\nTwo.", ""):
        write(rig, text)
        opened = await api.get("/api/agents/mine")
        assert (opened["agent"], opened["source"]) == (None, text) and opened["problems"]
        assert (await put(api, opened["hash"], source=text)).status == 400
        assert (await put(api, opened["hash"], source="Write."))["agent"] == {"instructions": "Write."}


async def test_problems_name_their_fields(api):
    found = await api.post("/api/agent/validate", agent=ROUTER | {"min_confidence": "1e", "history": "all"})
    assert sorted(it["path"] for it in found["problems"]) == [["history"], ["min_confidence"]]


async def test_uses_count_versions_drafts_and_broken_workflows(rig, api):
    rig.workflow(agent("a", agent="mine@2"), name="pinned")
    rig.workflow(agent("a", "nowhere", agent="mine"), name="broken")
    rig.workflow(agent("a", agent="mine"), name="own", agents={"mine": {"instructions": "Work."}})
    draft = await api.post("/api/workflows", name="new")
    source = workflow_text([agent("a", agent="mine")], "new")
    await api.ask("PUT", "/api/workflows/new", {"source": source, "hash": draft["hash"], "draft": True})
    assert (await api.get("/api/agent-uses"))["uses"] == {"mine": ["broken", "new", "pinned"]}


async def test_a_one_call_agent_is_tried_unsaved_and_leaves_nothing(rig, api):
    async def tried(spec, step, **more):
        rig.model.script = lambda seen: step
        return await api.post("/api/agent/try", agent=spec, task="Charged twice.", **more)

    unsure = ROUTER | {"min_confidence": 0.8, "default_label": "other"}
    decision = (await tried(unsure, routes("billing", 0.4)))["decision"]
    assert decision == {"label": "other", "confidence": 0.4, "reason": "It says so.", "chosen": "billing"}
    [seen] = rig.model.requests
    assert "Sort it." in seen.system and any("Charged twice." in it.text for it in seen.messages)
    extracted = await tried({"template": "extractor"}, answers(times=2), output={"times": {"type": "integer"}})
    assert extracted["run"]["outputs"] == {"trial": {"times": 2}}
    failed = (await tried(ROUTER, fail(400, "Out of credit.")))["run"]
    assert failed["status"] == "failed" and "Out of credit" in failed["detail"]
    for spec, word in [({"template": "extractor"}, "fields"), (ROUTER | {"labels": {}}, "labels")]:
        assert word in (await tried(spec, None)).message
    assert await conversations(api) == (await api.get("/api/agents"))["agents"] == []


async def test_a_trial_without_a_model_says_so(rig, monkeypatch):
    monkeypatch.delenv("HANDRAIL_MODEL")
    monkeypatch.delenv("OPENAI_API_KEY")
    async with served(rig) as api:
        assert "No model is set" in (await api.post("/api/agent/try", agent=ROUTER, task="Hello.")).message
        assert await conversations(api) == []


async def test_a_worker_keeps_its_conversation_and_changes_nothing(rig, api):
    steps = iter(
        [call("write_file", path="made.txt", content="x"), report("Looked."), call("ask_user", question="Who?")]
    )
    rig.model.script = lambda seen: next(steps)
    done, waiting = [await api.post("/api/agent/try", agent={"instructions": "Look."}, task="Go.") for _ in "12"]
    assert done["run"]["history"][0]["summary"] == "Looked." and not (rig.workspace / "made.txt").exists()
    assert waiting["run"]["status"] == "waiting" and len(await conversations(api)) == 2


async def test_hanging_up_stops_a_trial(rig, api):
    rig.model.script = lambda seen: hang()
    asking = asyncio.create_task(api.post("/api/agent/try", agent={"instructions": "Look."}, task="Go."))
    await eventually(lambda: rig.model.requests)
    asking.cancel()
    async with asyncio.timeout(30):
        while await conversations(api):
            await asyncio.sleep(0.05)


async def test_each_user_edits_and_tries_their_own(rig):
    write(rig, "The operator's.")
    rig.model.script = lambda seen: report()
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        made = await put(one, None, agent=ROUTER)
        assert (rig.home / "users/one/agents/mine.md").read_text() == made["source"]
        assert (await two.get("/api/agents/mine")).status == 404
        assert (await two.ask("DELETE", f"/api/agents/mine?hash={made['hash']}")).status == 404
        run = (await one.post("/api/agent/try", agent={"instructions": "Look."}, task="Go."))["run"]
        assert (await conversations(one), await conversations(two)) == ([run["conversation_id"]], [])


async def test_a_file_with_no_fields_keeps_its_mark_and_its_line_endings(rig, api):
    for text, change, expected in [
        ("One.\n", {"instructions": "One.\nTwo."}, "One.\nTwo.\n"),
        ("One.\n", {"template": "judge", "instructions": "One."}, "---\ntemplate: judge\n---\nOne.\n"),
        ("---\n---\nOne.\n", {"template": "judge", "instructions": "One."}, "---\ntemplate: judge\n---\nOne.\n"),
    ]:
        file = write(rig, "\ufeff" + text.replace("\n", "\r\n"))
        assert (await put(api, (await api.get("/api/agents/mine"))["hash"], agent=change))["agent"] == change
        assert file.read_bytes().decode() == "\ufeff" + expected.replace("\n", "\r\n")


async def test_a_file_of_the_largest_size_can_be_checked_and_saved(api):
    source = "é" * 2**19
    assert (await api.post("/api/agent/validate", source=source))["problems"] == []
    saved = await put(api, None, source=source)
    assert "larger than 1 MB" in (await put(api, saved["hash"], source=source + "x")).message


async def test_a_stale_save_names_what_changed_and_whatever_is_replaced_is_kept(rig, api):
    made = await put(api, None, agent=ROUTER)
    write(rig, made["source"].replace("Sort it.", "From the disk."))
    stale = await put(api, made["hash"], agent=ROUTER | {"min_confidence": 0.5})
    assert stale.status == 409 and stale.message.endswith("its `instructions`.")

    texts = [
        made["source"].replace("---\n", "---\n# Only a comment.\n", 1),
        "---\nlabels: [\n---\nBroken.\n",
        "Plain.\n",
    ]
    for text in texts:
        write(rig, made["source"])
        await api.get("/api/agents")
        write(rig, text)
        assert (await put(api, hashlib.sha256(text.encode()).hexdigest(), source="Mine.\n")).status == 200
    assert {it["source"] for it in (await api.get("/api/agents/mine/history"))["earlier"]} >= set(texts)

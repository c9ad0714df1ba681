import base64
import sqlite3
from contextlib import closing

import pytest
from markdown_it import MarkdownIt

from tests.support.rig import report, stage
from tests.support.scripted import call, hang, say


def upload(name, data=b"a,b\n"):
    return {"name": name, "data": base64.b64encode(data).decode()}


async def listed(api, **query):
    return [it["title"] for it in (await api.get("/api/conversations", **query))["conversations"]]


async def test_list_search_and_rename(rig, api):
    rig.script(say("Ein GRÜNER Baum."), say("100% sure."))
    names = [await api.new(), await api.new()]
    for name, text in zip(names, ["Trees", "Odds"], strict=True):
        await api.say(name, text)
        await api.until(name)
    assert await listed(api) == ["Odds", "Trees"]
    assert (await listed(api, q="grüner"), await listed(api, q="sure 100%"), await listed(api, q="message")) == (
        ["Trees"],
        ["Odds"],
        [],
    )
    await api.ask("PATCH", f"/api/conversations/{names[0]}", {"title": " 森林 "})
    assert await listed(api, q="森") == ["森林"] == await listed(api, offset=1)
    assert (await api.get(f"/api/conversations/{names[0]}"))["title"] == "森林"
    assert (await api.get("/api/conversations", limit=1))["more"]


async def test_delete_stops_the_work_and_leaves_nothing(rig, api):
    rig.workflow(stage("a"))
    rig.script(call("write_file", path="$RUN_DIR/x", content="x"), hang())
    name = await api.new()
    await api.say(name, "/workflow job", attachments=[upload("a.csv")])
    await api.until(name, lambda poll: poll["session_data"]["workflow"]["artifacts"])
    assert (await api.ask("DELETE", f"/api/conversations/{name}")).status == 200
    assert (await api.get(f"/api/conversations/{name}")).status == 404
    assert not [*rig.home.glob("runs/*"), *rig.home.glob("workflow_states/*"), *rig.workspace.rglob("a.csv")]


async def test_a_damaged_conversation_is_named_and_can_be_deleted(rig, api):
    rig.script()
    await rig.send("Hello.", "bad")
    with closing(sqlite3.connect(rig.home / "handrail.db")) as db, db:
        db.execute("UPDATE events SET data = '{' WHERE type = 'message_added'")
    assert (await api.get("/api/conversations/bad")).refusal == (422, "damaged_log")
    assert await listed(api, q="nothing") == []
    assert (await api.ask("DELETE", "/api/conversations/bad")).status == 200


async def test_the_agent_can_read_attachments_and_none_replaces_another(rig, api):
    rig.script(lambda seen: call("read_file", path=seen.last.split("- ")[-1].split(" (")[0]))
    name = await api.new()
    await api.say(name, "Sum it.", attachments=[upload("数据.csv"), upload("数据.csv", b"second")])
    [message] = [event["data"] for event in (await api.until(name))["events"] if event["type"] == "message"]
    assert message["text"] == "Sum it."
    assert [(rig.workspace / it["path"]).read_bytes() for it in message["attachments"]] == [b"a,b\n", b"second"]
    assert "second" in rig.model.requests[1].last


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ([upload("../x")], 400),
        ([upload("..")], 400),
        ([upload("x" * 300)], 400),
        ([{"name": "x", "data": "no base64!"}], 400),
        ([upload("x")] * 11, 400),
        ([upload("x", bytes(10_000_001))], 413),
    ],
    ids=["path", "dots", "long", "data", "many", "large"],
)
async def test_a_bad_attachment_stores_nothing(rig, api, files, status):
    assert (await api.say(await api.new(), "Here.", attachments=files)).status == status
    assert not [path for path in rig.workspace.rglob("*") if path.is_file()]


async def test_attachments_do_not_follow_a_link_out_of_the_workspace(rig, api, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (rig.workspace / ".handrail").symlink_to(tmp_path / "elsewhere")
    assert (await api.say(await api.new(), "Here.", attachments=[upload("x")])).status == 400
    assert not list((tmp_path / "elsewhere").iterdir())


async def test_the_export_has_everything_and_all_of_it_stays_text(rig, api):
    hostile = ["<img src=x>", "![a](http://x.invalid/a.png)", "```\nopen", "# Heading\r\n## User", "[a]: http://x"]
    rig.workflow(stage("<b>a</b>", checks=["echo '````'"]))
    rig.script(call("run_command", command="echo '```<script>'"), report("**Bold** work."), *map(say, hostile))
    name = await api.new()
    for text in ["/workflow job <i>now</i>", *hostile[1:]]:
        await api.say(name, text)
        await api.until(name)
    exported = await api.get(f"/api/conversations/{name}/export")
    html = MarkdownIt().render(exported.body)
    assert "attachment" in exported.headers["Content-Disposition"]
    assert not any(tag in html for tag in ("<img", "<script", "<b>", "<i>"))
    assert all(text in html for text in ("<strong>Bold</strong>", "Workflow done", "&lt;script&gt;", "http://x\n"))
    outer = [token for token in MarkdownIt().parse(exported.body) if token.type == "heading_open" and not token.level]
    assert len(outer) == 1 + 2 * len(hostile)


async def test_a_title_is_the_first_message_less_its_slash_command(rig, api):
    rig.workflow(stage("a"))
    rig.script(report())
    await api.say(await api.new(), "/workflow job tidy\0up")
    assert await listed(api) == ["job: tidy up"]

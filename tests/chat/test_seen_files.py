"""An agent replaces only what it has seen. Each `send` opens the data folder anew, so only the log can remember."""

import re

import pytest

import handrail
from tests.support.engine import agent, engine, script
from tests.support.rig import report, stage
from tests.support.scripted import call, calls, say

READ = call("read_file", path="notes")


def write(content="mine\n"):
    return call("write_file", path="notes", content=content)


@pytest.fixture
def notes(rig):
    (path := rig.workspace / "notes").write_text("one\n")
    return path


async def test_a_line_that_the_user_saves_during_a_wait_survives(rig, notes):
    rig.script(READ, call("ask_user", question="Ready?"), write(), say("Refused."), READ, write("one\ntheirs\nmine\n"))
    waiting = await rig.send("Add a line.")
    notes.write_text("one\ntheirs\n")
    await rig.answer(waiting, text="Yes.")
    assert notes.read_text() == "one\ntheirs\n" and "has changed" in (await rig.results())[-1]["text"]
    await rig.send("Try again.")
    assert notes.read_text() == "one\ntheirs\nmine\n"


async def test_a_read_counts_after_a_restart_and_not_after_a_compaction(rig, notes):
    rig.script(READ, say("Read."), write("two\n"), say("Written."), write("three\n"))
    for message in ("Read it.", "Write it.", "/compact", "Write it again."):
        await rig.send(message)
    assert await rig.errors() == [None, None, "not_read"] and notes.read_text() == "two\n"


async def test_a_read_that_a_compaction_keeps_still_counts(rig, notes, monkeypatch):
    monkeypatch.setenv("HANDRAIL_CONTEXT_TOKENS", "16000")
    rig.script(say("word " * 7000), calls(say("word " * 1400), READ), write())
    await rig.send("Talk.")
    await rig.send("Write it.")
    results = await rig.events("tool_result")
    assert results[0].seq < (await rig.events("compacted"))[0].seq < results[1].seq
    assert notes.read_text() == "mine\n"


async def test_a_read_in_the_same_reply_comes_too_late(rig, notes):
    rig.script(calls(READ, write("blind\n")), calls(write("first\n"), write("second\n")))
    await rig.send("Go.")
    assert await rig.errors() == [None, "not_read", None, None] and notes.read_text() == "second\n"


async def test_what_the_agents_own_command_changed_must_be_read(rig, notes):
    rig.grant_all = True
    touch, append = (call("run_command", command=line) for line in ("touch notes", "echo generated >> notes"))
    rig.script(READ, touch, write("two\n"), append, write())
    await rig.send("Go.")
    assert await rig.errors() == [None, None, None, None, "not_read"] and notes.read_text() == "two\ngenerated\n"


async def test_one_agents_read_does_not_count_for_another(rig, notes):
    rig.workflow(agent("a", "b"), agent("b"))
    script(rig, a=[READ, report()], b=[write(), report()])
    await rig.start()
    assert (await rig.results("agent:b"))[0]["error"] == "not_read" and notes.read_text() == "one\n"


@pytest.mark.parametrize(("approve", "left"), [(True, "again\n"), (False, "one\n")])
async def test_where_a_stage_may_not_read_a_person_decides(rig, notes, approve, left):
    rig.workflow(stage("a", tools=["write_file"]))
    rig.script(call("write_file", path="new", content="x"), write(), *[write("again\n")] * approve, report())
    waiting = await rig.start()
    assert (waiting.requests[0].detail, notes.read_text()) == ("notes", "one\n")
    assert (await rig.answer(waiting, approve=approve)).status == "done" and notes.read_text() == left


async def test_a_hosts_lent_tools_keep_the_same_rule(rig, notes):
    async with handrail.Workflows(rig.workspace, lend=["read_file", "write_file"]) as host:
        assert (await host.call("write_file", {"path": "notes", "content": "blind"})).is_error
        await host.call("read_file", {"path": "notes"})
        assert not (await host.call("write_file", {"path": "notes", "content": "seen"})).is_error
    assert notes.read_text() == "seen"


async def test_parallel_branches_keep_each_others_edits(rig, notes):
    names = [[f"{branch}{number}." for number in range(10)] for branch in "abcd"]
    notes.write_text("".join(f"old {name}\n" for each in names for name in each))
    rig.workflow(engine("parallel", "all", branches=list("abcd")), *map(agent, "abcd"))
    edits = [[call("edit_file", path="notes", old=f"old {it}", new=f"new {it}") for it in each] for each in names]
    script(rig, **{branch: [calls(*each), report()] for branch, each in zip("abcd", edits, strict=True)})
    assert (await rig.start()).status == "done" and notes.read_text().count("new") == 40


async def test_pages_in_a_small_window_are_whole_and_follow_on(rig, notes, monkeypatch):
    monkeypatch.setenv("HANDRAIL_CONTEXT_TOKENS", "32000")
    lines = [f"line {number} {'x' * 30}" for number in range(1, 901)]
    notes.write_text("\n".join(lines))

    def read_on(seen):
        more = re.search(r"offset (\d+)\.\]$", seen.last)
        return call("read_file", path="notes", offset=int(more[1])) if more else write()

    rig.script(READ, read_on, read_on, read_on)
    await rig.send("Go.")
    *pages, written = await rig.results()
    assert re.findall(r"^\d+\t(.*)", "\n".join(page["text"] for page in pages), re.M) == lines
    assert written["error"] is None

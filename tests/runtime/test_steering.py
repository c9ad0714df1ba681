"""Starting, stopping and overriding runs, by a person and by the agent."""

import asyncio
import json

import pytest

from handrail.base.errors import BusyError, ConflictError, UsageError
from handrail.runtime.commands import Activate, Interrupt, Say, parse
from handrail.runtime.state import Watcher
from tests.support.rig import report, stage, stages_of, standing, workflow_text
from tests.support.scripted import PROTOCOLS, call, calls, say, stall

ASK = call("ask_user", question="Sure?")


async def test_a_run_that_the_agent_started_lets_its_turn_go_on(rig):
    rig.workflow(stage("a"), inputs={"n": "integer"})
    rig.workflow(stage("a"), name="manual", auto_activate=False)
    start = [call("activate_workflow", **given) for given in ({"name": "manual"}, {"name": "jbo"}, {"name": "job"})]
    rig.script(*start, call("activate_workflow", name="job", inputs={"n": 2}), report(), call("list_files"))
    assert (await rig.send("Please do the job.")).status == "done"
    assert await rig.errors() == ["person_only", "not_found", "invalid", None, None, None]
    system = rig.model.requests[0].system
    assert "- job: Does the job. Inputs: n." in system and "manual" not in system
    assert "> Please do the job." in rig.model.requests[4].last


async def test_a_run_that_a_person_started_gets_one_reply_to_close_with(rig):
    rig.workflow(stage("a"))
    rig.script(report(), call("write_file", path="late.txt", content="x"), call("list_files"))
    await rig.send("/workflow job tidy up")
    assert (await rig.errors(), len(rig.model.requests)) == ([None, "run_done"], 2)
    await rig.send("Now list the files.")
    assert await rig.errors() == [None, "run_done", None]


async def test_a_conversation_has_one_live_run(rig):
    rig.workflow(stage("a"))
    rig.workflow(stage("a"), name="other")
    rig.script(call("activate_workflow", name="job"), call("activate_workflow", name="other"), ASK)
    first = await rig.start()
    assert await rig.errors() == [None, "run_live"]
    assert (await rig.start()).run_id == first.run_id
    with pytest.raises(ConflictError, match="job is running"):
        await rig.start(name="other")


async def test_only_a_person_lets_the_agent_abandon_a_persons_run(rig):
    rig.workflow(stage("a"))
    rig.grant_all = True
    rig.script(*[call("deactivate_workflow", reason="It is hard.")] * 2)
    asked = await rig.start()
    assert (asked.requests[0].kind, asked.requests[0].detail) == ("permission", "It is hard.")
    again = await rig.answer(asked, False)
    assert standing(await rig.answer(again, True)) == ("stopped", "cancelled", "a")


async def test_stopping_withdraws_the_request_and_the_chat_goes_on_unrestricted(rig):
    rig.workflow(stage("a", read_only=True))
    rig.script(calls(ASK, call("list_files")), call("write_file", path="free.txt", content="x"))
    await rig.start()
    stopped = await rig.send("/workflow stop")
    assert (standing(stopped), stopped.requests) == (("stopped", "cancelled", "a"), ())
    await rig.send("Write it anyway.")
    assert (rig.workspace / "free.txt").exists() and not rig.model.refused
    assert "is not done" in rig.model.requests[1].last


async def test_passing_by_hand_is_recorded_as_an_override(rig):
    rig.workflow(stage("a", "b", "c", checks=["false"]), stage("b", checks=["false"]), stage("c"))
    await rig.start()
    with pytest.raises(ConflictError, match="one of b, c"):
        await rig.send("/workflow pass")
    rig.script(report("My best."))
    assert standing(await rig.send("/workflow pass b")) == ("stopped", "idle", "b")
    done = await rig.send(parse("/workflow pass", "ops"))
    assert (done.status, [visit.verdict for visit in done.history]) == ("done", ["override", "override"])
    assert done.history[1].summary == "My best."
    assert (await rig.events("workflow_progress"))[-1].data["by"] == "ops"
    with pytest.raises(ConflictError, match="is done"):
        await rig.send("/workflow pass")


async def test_restart_takes_the_mended_workflow_with_the_same_request(rig):
    rig.workflow(stage("a", "b"), stage("b", checks=["false"]), inputs={"n": "integer"})
    rig.script(report(), report())
    first = await rig.start("The same task.", inputs={"n": "7"})
    rig.workflow(stage("a", "b"), stage("b"), inputs={"n": "integer"})
    rig.script(report(), report())
    before = len(rig.model.requests)
    second = await rig.send("/workflow restart")
    assert (second.status, stages_of(second)) == ("done", ["a", "b"]) and second.run_id != first.run_id
    assert all(text in rig.model.requests[before].last for text in ("The same task.", '{"n": 7}'))


async def test_extra_access_is_asked_for_once_for_each_version_of_a_workflow(rig):
    rig.workflow(stage("a", network=True))
    refused = await rig.answer(await rig.start(), False)
    assert (refused.status, rig.model.requests) == ("stopped", [])
    rig.script(report())
    assert (await rig.answer(await rig.send("/workflow resume"), True)).status == "done"
    rig.script(report())
    assert (await rig.start(conversation="c2")).status == "done"

    rig.workflow(stage("a", network=True), body="Changed.")
    rig.script(report())
    rig.grant_all = True
    assert (await rig.start(conversation="c3")).status == "done"
    rig.grant_all = False
    assert (await rig.start(conversation="c4")).status == "waiting"


async def test_a_permission_holds_once_or_for_the_conversation(rig):
    rig.script(*[call("run_command", command=f"echo {n} >> lines", unsandboxed=True) for n in range(4)])
    snapshot = await rig.send("Go.")
    assert snapshot.requests[0].detail == "echo 0 >> lines"
    snapshot = await rig.answer(await rig.answer(snapshot, False), True)
    assert not (await rig.answer(snapshot, True, remember_all=True)).requests
    assert (rig.workspace / "lines").read_text() == "1\n2\n3\n"


@pytest.mark.parametrize(
    ("fields", "inputs", "message"),
    [
        ({"requires": ["github_*"]}, {}, "github_"),
        ({"inputs": {"n": "integer"}}, {"n": "x"}, "`n` must be a whole number"),
        ({"inputs": {"f": "file"}}, {"f": "../home/handrail.db"}, "must be a file in"),
        ({"inputs": {"s": "string"}}, {"s": "x" * 64_001}, "at most 64,000 bytes"),
    ],
)
async def test_what_would_fail_later_is_refused_before_anything_is_logged(rig, fields, inputs, message):
    rig.workflow(stage("a"), **fields)
    with pytest.raises(UsageError, match=message):
        await rig.start(inputs=inputs)
    assert {event.type for event in await rig.events()} == {"internal"}


async def test_save_has_the_agent_write_a_workflow_into_the_library(rig):
    write = lambda text: call("write_file", path="tidy/WORKFLOW.md", content=text)  # noqa: E731
    create = call("create_workflow", path="tidy")
    good, broken = workflow_text([stage("a")], "tidy"), workflow_text([stage("a", "b")], "tidy")
    outside = [call("create_workflow", path=path) for path in (".", "..", str(rig.home))]
    rig.script(write(broken), create, *outside, write(good), create, write(good), create)
    await rig.send("/workflow save tidy")
    assert await rig.errors() == [None, "invalid_workflow", *["bad_path"] * 3, None, None, None, "conflict"]
    assert (rig.home / "workflows/tidy/WORKFLOW.md").read_text() == good
    with pytest.raises(ConflictError):
        await rig.send("/workflow save tidy")


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_another_process_can_interrupt_a_reply_and_nothing_is_lost(rig):
    writing = asyncio.Event()

    class Reader(Watcher):
        def on_draft(self, thread, text):
            if text == "Half a thought":
                writing.set()

    rig.workflow(stage("a"))
    rig.script(stall(say("Half a thought")), report())
    async with rig.open() as writer, rig.open() as other:
        await writer.create(rig.workspace, "c1")
        async with writer.hold("c1", Reader()) as held:
            await held.handle(Activate(name="job"))
            work = asyncio.create_task(held.work())
            await writing.wait()
            assert (await other.snapshot("c1")).busy
            with pytest.raises(BusyError, match=r"process \d+"):
                await other.hold("c1").__aenter__()
            await other.post("c1", Say(text="Typed meanwhile."))
            await other.post("c1", Interrupt())
            await work
        assert standing(await other.snapshot("c1")) == ("stopped", "paused", "a")
    assert (await rig.send("/workflow resume")).status == "done"
    assert all(text in rig.model.requests[1].text for text in ("Half a thought", "Typed meanwhile."))
    assert not rig.model.refused


async def test_a_message_sent_during_a_reply_is_read_in_the_next_round(rig):
    async def post():
        async with rig.open() as other:
            await other.post("c1", Say(text="And one more thing."))
            await other.post("c1", parse("/workflow nonesuch"))

    rig.script(lambda seen: asyncio.run(post()) or say("First."), say("Second."))
    await rig.send("Hello.")
    assert [message.text for message in rig.model.requests[1].messages] == ["Hello.", "First.", "And one more thing."]
    assert "nonesuch" in (await rig.events("notice"))[0].data["text"]


async def test_the_snapshot_file_follows_the_run(rig):
    def on_file():
        return json.loads((rig.home / "workflow_states/c1.json").read_text())

    during = []
    rig.workflow(stage("a", "b"), stage("b"))
    rig.script(report(), lambda seen: during.append(on_file()) or report())
    snapshot = await rig.start()
    assert (during[0]["stage"]["id"], during[0]["busy"]) == ("b", True)
    assert on_file() == snapshot.model_dump(mode="json")


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("/etc/hosts is empty", Say(text="/etc/hosts is empty")),
        ("  /Workflow　job  two\nlines ", Activate(name="job", task="two\nlines", typed=True)),
    ],
)
def test_lines_are_read_as_people_type_them(line, command):
    assert parse(line) == command


def test_a_mistyped_command_is_not_sent_to_the_model():
    with pytest.raises(UsageError, match="/help"):
        parse("/worklfow job")

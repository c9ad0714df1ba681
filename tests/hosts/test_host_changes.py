"""What another agent's tools change can be shown and undone, and what the user changes is left alone."""

import pytest

import handrail
from handrail.base.errors import ConflictError
from handrail.runtime.commands import Respond, Undo
from tests.runtime.test_undo import changed, tree
from tests.support.rig import passes, stage

REPORT = "report_workflow_stage", {"summary": "Done."}


@pytest.fixture
async def host(rig):
    rig.script(reviewer=[passes()])
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as workflows:
        yield workflows


@pytest.fixture
def write(rig):
    return lambda name, text="x": (rig.workspace / name).write_text(text)


async def test_only_what_changes_during_a_vetted_call_is_the_hosts(rig, host, write):
    rig.workflow(stage("a", "b", review=True), stage("b"))
    await host.activate("job")
    write("before")
    await host.call("edit", {}, lambda *_: write("first"))
    write("between")
    await host.call("read_file", {}, lambda *_: write("while-reading"))
    assert await host.vet("edit") is None  # It is declined, and so never recorded.
    write("while-asked")
    await host.call(*REPORT)
    await host.call("edit", {}, lambda *_: write("second"))
    assert (await changed(rig, None, "a"), await changed(rig, None, "b")) == ({"first": "added"}, {"second": "added"})
    assert "> first (added)\n" in (seen := rig.seen_by("reviewer")[0].text) and "between (added; by no recorded" in seen
    assert {it.data["by"] for it in await rig.events("files_changed")} == {"host"}
    await rig.send(Undo())
    assert tree(rig).keys() == {"before", "between", "while-reading", "while-asked"}


async def test_calls_that_overlap_count_each_change_once(rig, host, write):
    rig.workflow(stage("a"))
    write("f", "0")
    await host.activate("job")
    for name in ("one", "two"):
        await host.vet(name)
    write("f", "1")
    await host.record("one", {}, "")
    write("f", "2")
    await host.record("two", {}, "")
    await rig.send(Undo())
    assert tree(rig) == {"f": "0"}


async def test_a_host_that_tells_of_no_calls_is_not_given_what_changes_while_it_waits(rig, host, write):
    rig.workflow(stage("a", "b", approve=True, checks=["touch checked"]), stage("b"))
    write("before")
    await host.activate("job")
    write("first")
    request = (await host.call(*REPORT)).waiting
    await rig.send(Respond(request_id=request.id, approve=True))
    write("after-signing")
    await host.call("read_workflow", {})
    write("second")
    assert "call read_workflow" in (await host.call("ask_user", {"question": "So?"})).text
    write("while-asked")
    await host.call("read_workflow", {})
    write("third")
    await host.call(*REPORT)
    write("afterwards")
    assert [it.data["by"] for it in await rig.events("files_changed")] == ["host", "check", "host", "host"]
    await rig.send(Undo())
    assert tree(rig).keys() == {"before", "after-signing", "while-asked", "afterwards"}


async def test_what_changes_between_turns_is_the_users(rig, host, write):
    rig.workflow(stage("a"))
    await host.user_message("/workflow job")
    write("first")
    await host.call("ask_user", {"question": "So?"})
    assert await host.before_stop() is None
    write("between")
    await host.user_message("Yes.")
    write("second")
    await host.call(*REPORT)
    await rig.send(Undo())
    assert tree(rig).keys() == {"between"}


async def test_an_undo_in_mid_stage_shows_but_does_not_take_what_may_be_the_users(rig, host, write):
    rig.workflow(stage("a", "b"), stage("b"))
    await host.activate("job")
    write("sure")
    await host.call(*REPORT)
    write("unsure")
    assert await changed(rig) == {"sure": "added", "unsure": "added"}
    with pytest.raises(ConflictError, match="unsure: Handrail did not see"):
        await rig.send(Undo())
    await rig.send(Undo(keep=("unsure",)))
    assert tree(rig).keys() == {"unsure"}

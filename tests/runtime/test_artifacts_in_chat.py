"""What a run leaves in `$RUN_DIR` stays within reach of its conversation's agent, and of no other's."""

import pytest

from tests.engine import test_evidence as research
from tests.support.engine import agent, command, script
from tests.support.rig import report, stage
from tests.support.scripted import call


@pytest.fixture
def runs(rig):
    """Runs a workflow that leaves `report.md` with the given text, and returns its folder."""
    rig.workflow(command("a", 'echo "$INPUT_TEXT" > "$RUN_DIR/report.md"'), inputs={"text": {"type": "string"}})

    async def run(text, conversation="c1"):
        snapshot = await rig.start(conversation=conversation, inputs={"text": text})
        assert snapshot.status == "done"
        return rig.home / "runs" / snapshot.run_id

    return run


async def test_after_a_run_the_agent_is_told_of_its_files_and_can_only_read_them(rig, runs):
    folder = await runs("Latest.")
    rig.script(
        call("read_file", path="$RUN_DIR/report.md"),
        call("run_command", command='cat "$RUN_DIR/report.md"; echo Changed. > "$RUN_DIR/report.md"'),
        call("write_file", path="$RUN_DIR/report.md", content="Changed."),
        call("write_file", path="copy.md", content="Latest."),
    )
    await rig.send("Summarise the report.")
    assert f"$RUN_DIR, which is {folder}:\n> report.md" in rig.model.requests[0].text
    read, ran, *_ = await rig.results()
    assert "Latest." in read["text"] and "Latest." in ran["text"]
    assert (await rig.errors())[2:] == ["read_only", None]
    assert (folder / "report.md").read_text() == "Latest.\n"


async def test_the_files_of_a_run_that_ends_in_this_turn_are_named_at_once(rig):
    rig.workflow(stage("a"))
    rig.script(
        call("activate_workflow", name="job"),
        call("write_file", path="$RUN_DIR/message.txt", content="Fix the total"),
        report(),
        call("read_file", path="$RUN_DIR/message.txt"),
    )
    await rig.send("Do the job, then tell me the message.")
    *_, accepted, read = await rig.results()
    assert "> message.txt" in accepted["text"] and "Fix the total" in read["text"]


async def test_earlier_runs_can_be_read_after_a_compaction_but_never_another_conversations(rig, runs):
    earlier, foreign = await runs("Earlier."), await runs("Foreign.", "c2")
    await runs("Latest.")
    rig.script()
    await rig.send("Hello.")
    await rig.send("/compact")
    rig.script(
        call("read_file", path=f"{earlier}/report.md"),
        call("search_files", pattern="Earl", path=str(earlier)),
        call("read_file", path="$RUN_DIR/report.md"),
        call("write_file", path=f"{earlier}/new.md", content="New."),
        call("read_file", path=f"{foreign}/report.md"),
        call("read_file", path=f"$RUN_DIR/../{foreign.name}/report.md"),
    )
    await rig.send("Compare the reports.")
    sent = rig.model.requests[-1].text
    assert f"an earlier run of job in {earlier}:\n> report.md" in sent and "Foreign." not in sent
    read, found, latest, *refused = await rig.results()
    assert "Earlier." in read["text"] and f"{earlier}/report.md" in found["text"] and "Latest." in latest["text"]
    assert [it["error"] for it in refused] == ["read_only", "outside", "outside"]


async def test_a_later_runs_stage_can_read_an_earlier_runs_files(rig, runs):
    earlier = await runs("Earlier.")
    rig.workflow(stage("a"), name="next")
    rig.script(call("activate_workflow", name="next"), call("read_file", path=f"{earlier}/report.md"), report())
    await rig.send("Go on from that report.")
    started, read, _ = await rig.results()
    assert f"an earlier run of job in {earlier}" in started["text"] and "Earlier." in read["text"]


async def test_a_file_that_an_earlier_run_left_is_no_source_of_evidence(rig, runs):
    left = str(await runs("Profits rose by half.") / "report.md")
    rig.workflow(agent("a", "ledger"), research.evidence("a"), research.end())
    script(rig, a=[research.read(left), research.found(("no: agents wrote it", left, "Profits rose by half."))])
    research.holds_as_named(await research.ledger_of(rig), 1)
    assert "Profits rose by half." in (await rig.results("agent:a"))[0]["text"]


async def test_commands_read_an_earlier_runs_files_but_not_another_conversations(rig, runs):
    earlier, foreign = await runs("Earlier."), await runs("Foreign.", "c2")
    await runs("Latest.")
    rig.script(call("run_command", command=f"cat {earlier}/report.md {foreign}/report.md; touch {earlier}/new"))
    await rig.send("Compare them.")
    [ran] = await rig.results()
    assert "Earlier." in ran["text"] and "Foreign." not in ran["text"] and not (earlier / "new").exists()

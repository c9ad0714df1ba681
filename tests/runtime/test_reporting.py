import json
import re
from pathlib import Path

from handrail.runtime.export import as_markdown
from handrail.runtime.plugin import REPORTING_TOOLS, VERDICTS
from tests.support.rig import report, stage
from tests.support.scripted import call


def test_the_client_hides_the_same_calls():
    source = (Path(__file__).parents[2] / "web/src/chat/entries.ts").read_text()
    lists = {name: re.sub(r",\s*]", "]", items) for name, items in re.findall(r"const (\w+) = (\[.*?]);", source, re.S)}
    assert json.loads(lists["REPORTING_TOOLS"]) == list(REPORTING_TOOLS)
    assert json.loads(lists["VERDICTS"]) == list(VERDICTS)


async def test_only_a_report_that_was_never_heard_shows_as_a_call(rig):
    rig.workflow(stage("a", checks=["test -e made"]))
    rig.script(call("report_workflow_stage"), report(), call("write_file", path="made", content=""), report())
    assert (await rig.start()).status == "done"
    for transcript in (as_markdown("", await rig.events()).replace("\\_", "_"), rig.cli("log", "c1").stdout):
        assert len(re.findall(r"(?:Tool:|[✗•]) report_workflow_stage", transcript)) == 1

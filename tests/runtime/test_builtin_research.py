"""The built-in workflows that do research, on the sample data."""

import sys
from pathlib import Path

import pytest
import tomlkit

from handrail.reports.run_reports import reports_of
from tests.support.research import FALSE_EXCERPT, SENTENCE, Research, finding
from tests.support.rig import report, stages_of
from tests.support.scripted import call, calls

SHOP = str(Path(__file__).parents[1] / "support" / "mcp_shop.py")
QUESTION = "Did your weekly offer email go out?"


async def output_of(rig, stage):
    async with rig.open() as handrail, handrail.hold("c1") as held:
        return [done.report.output for done in held.state.runs.current.history if done.visit.stage.id == stage][-1]


def verdicts(items):
    return {item["claim"]: item["verified"] for item in items}


async def test_a_report_needs_no_form_when_nothing_is_missing(rig):
    research = Research(rig, question=" ", false_citations=1)
    research.findings["feedback.md"].append(FALSE_EXCERPT)
    done = await rig.start(SENTENCE, "research-report")
    assert (done.status, stages_of(done)[-5:]) == ("done", ["analyse", "write", "check", "write", "check"])
    found = verdicts((await output_of(rig, "evidence"))["items"])
    assert len(found) == 6 and [claim for claim in found if not found[claim]] == [FALSE_EXCERPT["claim"]]
    first, second = research.seen_by("writer")
    assert "Failed payments weigh most" in first.text and "E99" not in first.text and "E99" in second.text
    written = await output_of(rig, "write")
    assert (written["files"], len(written["cited"])) == (["report.md", "report.docx", "report.pdf"], 5)
    offered = {"read_file", "list_files", "search_files", "fetch_url", "ask_user", "report_workflow_stage"}
    assert all(set(research.seen_by(part)[0].tools) == offered for part in ("figures", "voices", "context"))


@pytest.mark.parametrize(
    ("source", "claim", "excerpt"),
    [
        ("sales.csv", "Total revenue fell 45% in week 42.", "42,All,984,29520,-18%"),
        ("competitors.md", "Rival B cut prices by 35%.", "竞品乙降价35%"),
    ],
)
async def test_a_researchers_invented_figure_leaves_a_draft(rig, source, claim, excerpt):
    research = Research(rig)
    research.findings[source].append(finding(claim, source, excerpt))
    await rig.start(SENTENCE, "research-report")
    async with rig.open() as handrail, handrail.hold("c1") as held:
        [written] = reports_of(held.state.runs.current)
    assert written.draft and [figure in claim for figure in written.refused_figures] == [True]
    assert "only if a verified excerpt has it" in research.seen_by("figures")[0].text


@pytest.mark.parametrize("fields", [{"answer": "No, it was not sent."}, {}])
async def test_a_missing_fact_is_a_form_that_resumes_the_run(rig, fields):
    research = Research(rig, question=QUESTION)
    waiting = await rig.start(SENTENCE, "research-report")
    [form] = waiting.requests
    assert (form.kind, form.values, research.seen_by("writer")) == ("form", {"question": QUESTION}, [])
    asked = len(rig.model.requests)
    done = await rig.answer(waiting, True, fields=fields)
    assert (done.status, done.run_id) == ("done", waiting.run_id)
    [writer] = rig.model.requests[asked:]
    assert all(text in writer.text for text in (QUESTION, *fields.values()))


async def test_a_quick_answer_draws_on_files_and_an_mcp_tool_and_changes_nothing(rig):
    shop = {"command": sys.executable, "args": [SHOP], "env": {"ORDERS": str(rig.workspace / "orders")}, "allow": ["*"]}
    (rig.home / "config.toml").write_text(tomlkit.dumps({"mcp": {"shop": shop}}))
    findings = [
        *Research(rig).findings["competitors.md"],
        finding("Our tea costs 350 cents.", "mcp__shop__price", '"cents":350'),
        finding("It cost 35 cents.", "mcp__shop__price", '"cents":35'),
    ]
    looks = [call("read_file", path=path) for path in ("competitors.md", "prices.md")]
    looks += [call(f"mcp__shop__{tool}", item="tea") for tool in ("price", "order")]
    rig.script(calls(*looks), report("The rival is cheaper.", output={"findings": findings}))
    done = await rig.start("Are we dearer than our rivals?", "quick-answer")
    assert (done.status, done.result["answer"]) == ("done", "The rival is cheaper.")
    assert list(verdicts(done.result["evidence"]).values()) == [True, True, False]
    assert any("prices.md" in gap for gap in done.result["gaps"])
    assert not (rig.workspace / "orders").exists()


def test_the_sample_is_copied_labelled_and_overwrites_nothing(rig):
    assert f"/plan {SENTENCE}" in rig.cli("sample", "new/shop").stdout
    files = list((rig.workspace / "new/shop").iterdir())
    assert len(files) == 4 and all("made up" in file.read_text("utf-8").lower().replace("-", " ") for file in files)
    files[0].write_text("Mine.")
    again = rig.cli("sample", "new/shop")
    assert (again.returncode, "is in use" in again.stderr, files[0].read_text()) == (2, True, "Mine.")

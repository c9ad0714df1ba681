"""Each built-in workflow, run to its end, with its checks seen both to fail and to pass.

`test_builtin_coding.py` has `fix-bug` and `feature`.
"""

import subprocess

import pytest

from handrail.authoring.library import Library
from tests.support.rig import passes, report
from tests.support.scripted import call

PASSES = [passes()] * 5


def write(path, content):
    return call("write_file", path=path, content=content)


async def refusals(rig):
    return [result["text"] for result in await rig.results() if result["error"]]


def test_they_load_without_a_warning(home, workspace):
    entries = Library(home, workspace).entries()
    names = "code-review-pipeline feature fix-bug hello quick-answer refund-ticket release-notes research-report"
    assert [(entry.name, entry.loaded.problems) for entry in entries] == [
        (name, ()) for name in (*names.split(), "support-triage", "weekly-report", "write-workflow")
    ]


@pytest.mark.parametrize(
    ("text", "summary"),
    [
        ("The greenhouse heater failed on Monday. Order a thermostat.", "The greenhouse needs a new thermostat."),
        ("温室的加热器周一坏了。请订购一个新的恒温器。", "温室的加热器坏了，需要订购一个新的恒温器来修理。"),
    ],
)
async def test_hello(rig, text, summary):
    (rig.workspace / "notes.txt").write_text(text)
    tries = [write("hello.md", attempt) for attempt in ("This is a summary of the given file.", text, summary)]
    rig.script(report(), report(), *(step for attempt in tries for step in (attempt, report())), reviewer=PASSES)
    assert (await rig.start("", "hello")).status == "done"
    causes = ["There is no hello.md", "too little from the file", "is a copy"]
    assert all(cause in refusal for cause, refusal in zip(causes, await refusals(rig), strict=True))
    assert text in rig.seen_by("reviewer")[0].text


async def test_code_review_pipeline(rig):
    (rig.workspace / "pay.py").write_text("a\nb\n")
    review = lambda verdict, item: write("$RUN_DIR/REVIEW.md", f"Verdict: {verdict}\n\n## Must fix\n- {item}\n")  # noqa: E731
    finish = report(output={"verdict": "request changes"})
    rig.script(
        report(output={"files": ["pay.py"]}),
        report(to="report"),
        *(review("approve", "`pay.py:9` overflows"), finish),
        *(review("request changes", "something is off"), finish),
        *(review("request changes", "`pay.py:2` overflows"), finish),
        reviewer=PASSES,
    )
    snapshot = await rig.start(name="code-review-pipeline")
    assert (snapshot.result, snapshot.artifacts[0].name) == ({"verdict": "request changes"}, "REVIEW.md")
    first, second = await refusals(rig)
    assert "has no line 9" in first and "approves a change" in first and "names no `path:line`" in second


async def test_release_notes(rig):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=rig.workspace, check=True, capture_output=True, text=True).stdout.strip()

    def commit(subject):
        git("commit", "--allow-empty", "-qm", subject)
        return git("rev-parse", "--short", "HEAD")

    git("init", "-q")
    old = commit("Old")
    git("tag", "v1")
    feature, chore = commit("Add export"), commit("Tidy")
    git("tag", "v2")
    notes = lambda hashes: write("$RUN_DIR/RELEASE_NOTES.md", f"- You can export ({hashes})")  # noqa: E731
    rig.script(
        report(),
        *(notes(f"{feature}, {old}"), report()),
        *(notes(feature), write("$RUN_DIR/left-out.txt", f"{chore} internal"), report()),
        reviewer=PASSES,
    )
    assert (await rig.start(name="release-notes")).status == "done"
    [refusal] = await refusals(rig)
    assert f"Not accounted for: {chore}" in refusal and f"Not in this release: {old}" in refusal


async def test_write_workflow_and_the_example_that_it_reads(rig):
    guide = (Library(rig.home, rig.workspace).get("write-workflow").path / "references/format.md").read_text()
    rig.script(
        *(call("ask_user", question="What is the job?"), report("The outline.")),
        write("new/WORKFLOW.md", guide.split("```yaml\n")[1].split("```")[0]),
        report(to="save", output={"folder": "new"}),
        *(call("create_workflow", path="new"), report()),
        reviewer=PASSES,
    )
    await rig.start(name="write-workflow")
    assert (await rig.answer(await rig.send("Updating a dependency."), True)).status == "done"
    saved = Library(rig.home, rig.workspace).get("update-dependency")
    assert (saved.source, saved.loaded.problems) == ("user", ())

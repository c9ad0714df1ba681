import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from handrail.authoring.library import Library
from handrail.authoring.versions import Versions
from handrail.base.errors import UsageError
from handrail.base.folders import asset_folder
from handrail.base.settings import load_settings
from handrail.insight.evals.case import EvalCase
from handrail.insight.evals.judging import wrong_outputs
from handrail.insight.evals.results import score
from handrail.insight.evals.suite import load_suite
from handrail.insight.evals.trial_runner import TrialRunner
from handrail.llm.models import Models
from handrail.workflow.document import read_yaml
from handrail.workflow.files import Source
from handrail.workflow.folder import read_files
from handrail.workflow.problems import Findings
from handrail_server.cli.main import app
from handrail_server.cli.terminal.console import percent
from tests.support.refunds import routes
from tests.support.rig import Rig, passes, report, stage, workflow_text
from tests.support.scripted import call, fail, hang, say

BUILT_IN = sorted(path.name for path in asset_folder("workflows").glob("*/"))
WRITES = call("write_file", path="out.txt", content="blue")


def with_case(rig, text, *stages, **fields):
    folder = rig.workflow(*(stages or [stage("work")]), **fields)
    (folder / "evals").mkdir(exist_ok=True)
    (folder / "evals/one.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def suite_of(rig, name="job", *only):
    return load_suite(Library(rig.home, rig.workspace), name, only)


async def trials(rig, name="job", *only, mode="workflow", repeat=1):
    suite, models = suite_of(rig, name, *only), Models(settings := load_settings())
    bench = TrialRunner(settings, models, suite, mode, flag=None, keep=None)
    try:
        return [await bench.trial(case, number) for case in suite.cases for number in range(repeat)]
    finally:
        await models.aclose()


def test_the_command_reports_rates_and_junit_and_leaves_the_users_store_alone(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAIL_DATABASE_URL", f"postgresql:///none?host={tmp_path}")
    with_case(rig, "path: work\nchecks: printf '<\\001]]>'; grep -qs blue out.txt\n")
    rig.script(WRITES, report(), say("Done."), report(), say("Done."), WRITES, report())
    flags = ["--workspace", rig.workspace, "--junit", tmp_path / "new/e.xml", "--keep", tmp_path / "kept"]
    ran = CliRunner().invoke(app, ["eval", "job", "--repeat", "3", "--json", *map(str, flags)], catch_exceptions=False)
    results = json.loads(ran.stdout)
    assert (ran.exit_code, [it["passed"] for it in results["trials"]]) == (1, [True, False, True])
    assert results["overall"]["pass_k"] == pytest.approx({"1": 2 / 3, "2": 1 / 3, "3": 0})
    assert results["usage"]["input_tokens"] == sum(it["usage"]["input_tokens"] for it in results["trials"]) > 0
    xml = ElementTree.parse(tmp_path / "new/e.xml").getroot()
    assert (xml.get("tests"), xml.get("failures"), xml.get("errors")) == ("3", "1", "0")
    assert "\n<\\x01]]>" in xml.find(".//testcase[@name='one[2]']/failure").text
    assert (tmp_path / "kept/one-3/workspace/out.txt").read_text() == "blue"
    assert list(rig.home.iterdir()) == [] and not (rig.workspace / "out.txt").exists()


def test_pass_k_is_averaged_over_cases():
    found = score([("a", True), ("a", True), ("b", True), ("b", False)])
    assert (found.rate, found.pass_k) == (0.75, {1: 0.75, 2: 0.5})


async def test_a_stored_effect_is_not_reused_by_the_next_trial(rig):
    effect = {"id": "pay", "kind": "command", "run": "echo paid >> ledger", "idempotency_key": "'same'"}
    with_case(rig, "checks: test $(wc -l < ledger) = 1", effect)
    assert [it.faults for it in await trials(rig, repeat=2)] == [(), ()]


@pytest.mark.parametrize("mode", ["workflow", "plain"])
async def test_the_agent_cannot_read_the_cases_or_the_users_data(rig, mode, monkeypatch):
    # Left to itself, the sandbox would hide the test's folders just for being under /tmp.
    monkeypatch.setattr("handrail.tools.sandbox.visibility.SHARED_FOLDERS", ())
    folder = with_case(rig, 'checks: grep -q "the-answer" "$WORKFLOW_DIR/evals/one.yaml"')
    (folder / "open.txt").write_text("for-all")
    (rig.home / "private.txt").write_text("the-answer")
    look = f'cat {folder}/open.txt "$WORKFLOW_DIR/open.txt"; grep -r the-ans"wer" "$WORKFLOW_DIR" {folder} {rig.home}'
    reads = call("read_file", path="$WORKFLOW_DIR/evals/one.yaml")
    rig.script(reads, call("run_command", command=look), *[report()] * (mode == "workflow"))
    [trial] = await trials(rig, mode=mode)
    seen = rig.model.requests[-1].text
    assert trial.passed and seen.count("for-all") == 2 and "the-answer" not in seen


async def test_plain_gets_the_procedure_and_the_answers_and_no_gates(rig):
    text = """
        task: Paint it.
        inputs: {coats: 2}
        answers: [Blue., {stage: work, approve: true}]
        path: [work, work]
        outputs: {work: {coats: 2}}
        checks: grep -q blue out.txt && test $INPUT_COATS = 2
    """
    with_case(rig, text, stage("work", checks=["exit 1"], approve=True), inputs={"coats": "integer"})
    outputs = call("write_file", path="$RUN_DIR/outputs.json", content='{"work": {"coats": 2}}')
    rig.script(call("ask_user", question="Colour?"), say("May I?"), WRITES, outputs)
    [trial] = await trials(rig, mode="plain")
    first, second, third, *_ = rig.model.requests
    assert (trial.passed, trial.path) == (True, None)
    assert all(words in first.last for words in ("The goal of work.", "exit 1", "Paint it.", '{"coats": 2}'))
    assert "run_command" in first.tools and not any("workflow" in name for name in first.tools)
    assert (second.last, third.last) == ("Blue.", "Yes, I approve.")


async def test_a_plain_agent_that_never_stops_is_stopped_and_judged(rig):
    with_case(rig, "checks: test -f out.txt", stage("work", max_rounds=2))
    rig.model.script = lambda _: WRITES
    assert [it.passed for it in await trials(rig, mode="plain")] == [True] and len(rig.model.requests) == 4


async def test_answers_find_their_requests_and_a_missing_one_ends_the_trial(rig):
    text = "answers: [{stage: a, approve: true}, Blue.]\npath: [a, b]\nchecks: 'true'"
    with_case(rig, text, stage("a", "b", approve=True), stage("b", approve=True))
    rig.script(call("ask_user", question="Colour?"), report(), report())
    [trial] = await trials(rig)
    assert (rig.model.requests[1].last, trial.outcome, trial.passed) == ("Blue.", True, False)
    assert trial.faults == (
        "The run is waiting, not done. It asks: Sign off b and end the run?",
        "The path was [a], not [a, b].",
    )


@pytest.mark.parametrize(("step", "timeout", "words"), [(hang(), 0.2, "timeout"), (fail(400, "No way."), 60, "No way")])
async def test_a_trial_that_is_cut_short_says_why(rig, step, timeout, words):
    with_case(rig, f"timeout: {timeout}\nchecks: 'true'")
    rig.script(step)
    [trial] = await trials(rig, mode="plain")
    assert not trial.passed and words in trial.error


async def test_a_called_version_and_the_cases_folder_come_along(rig):
    inner = rig.workflow({"id": "copy", "kind": "command", "run": "cp data/in.bin out.bin"}, name="inner")
    history = Library(rig.home, rig.workspace).history("inner", "workspace")
    Versions(history).put(3, read_files(Source.at(inner)))
    rig.workflow({"id": "copy", "kind": "command", "run": "exit 1"}, name="inner")
    calls = {"id": "call", "kind": "workflow", "workflow": "inner@3"}
    folder = with_case(rig, 'checks: cmp out.bin "$WORKFLOW_DIR/evals/one/data/in.bin"', calls)
    (folder / "evals/one/data").mkdir(parents=True)
    (folder / "evals/one/data/in.bin").write_bytes(b"\0\xff")
    assert [it.faults for it in await trials(rig)] == [()]


@pytest.mark.parametrize(
    ("written", "value", "fits"),
    [
        ("1.10", 1.1, True),
        ("1.10", "1.10", True),
        ("'89'", 89, False),
        ("True", True, True),
        ("true", 1, False),
        ("[a, {n: 2}]", ["a", {"n": 2}], True),
        ("[a]", ["a", "b"], False),
        ("{matches: 'b+'}", ["abb"], True),
        ("{matches: ^b}", "ab", False),
    ],
)
def test_expected_values(written, value, fits):
    case = EvalCase.model_validate(read_yaml(f"outputs: {{s: {{f: {written}}}}}", Findings()))
    assert (not list(wrong_outputs(case, {"s": {"f": value}}))) == fits


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: error: A case is `key: value` lines"),
        ("```yaml\nchecks: x\n```", "1: error: The YAML is broken. This line is a Markdown code fence."),
        ("task: x", "1: error: The case needs `checks` or `outputs`"),
        ("task: x\ncheck: y", "2: error: `check` is not a key here. Did you mean `checks`?"),
        ("checks: x\ntask: Fix issue #12", "2: error: `task` would lose `#12`"),
        ("checks: x\npath: [wrok]", "2: error: job has no stage `wrok`. Did you mean `work`?"),
        ("checks: x\ninputs: {a: 1}", "2: error: The input `a` is not a field."),
        ("checks: x\nfiles:\n  ../a: b", "3: error: `files.../a` must be a file's path within the workspace"),
        ("checks: x\nfiles: {.git/config: b}", "2: error: `files..git/config` must be"),
        ("checks: x\nfiles: {a: b, a/c: d}", "2: error: `a` is given as a file and as a folder."),
        ("checks: x\nanswers: [{stage: work}]", "2: error: `answers[0]` needs `approve`, `waive`, `text` or `fields`."),
        ("outputs:\n  work: {a: {matches: '('}}", "2: error: `outputs.work.a` has a broken regular expression"),
        ("checks: x\ntimeout: 5m", "2: error: `timeout` must be a number of seconds"),
        ("checks: x".encode("utf-16"), "1: error: `one.yaml` is not UTF-8 text."),
    ],
)
def test_a_bad_case_is_refused_with_its_file_line_and_cause(home, workspace, text, message):
    folder = with_case(rig := Rig(None, home, workspace), text)
    with pytest.raises(UsageError) as refusal:
        suite_of(rig)
    assert str(refusal.value).startswith(f"{folder}/evals/one.yaml:{message}")


def test_the_example_in_the_docs_reads_the_same_as_windows_saves_it(rig):
    text = re.search(r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs/evals.md").read_text("utf-8"), re.S)[1]
    folder = with_case(rig, text)
    (folder / "WORKFLOW.md").write_bytes((asset_folder("workflows") / "refund-ticket/WORKFLOW.md").read_bytes())
    (folder / "evals/two.YML").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    cases = suite_of(rig, "refund-ticket").cases
    assert cases["one"] == cases["two"] and cases["one"].answers[0].approve


@pytest.mark.parametrize("name", BUILT_IN)
async def test_every_built_in_case_fails_for_an_agent_that_does_nothing(rig, name):
    rig.script()
    assert {(it.outcome, it.error) for it in await trials(rig, name, mode="plain")} == {(False, None)}


def writes(path, text):
    return f"printf %s {shlex.quote(text)} >> {path}"


SOLUTIONS = {
    ("hello", "lighthouse"): [writes("hello.md", "The lighthouse is closed until March.")],
    ("fix-bug", "last-page"): [
        writes("paging.py", "def page_count(items, per_page):\n    return -(-items // per_page)\n"),
        writes("test_paging.py", "    def test_rest(self):\n        assert page_count(11, 5) == 3\n"),
        writes("$RUN_DIR/FIX.md", "Round up."),
    ],
    ("feature", "slug"): [
        writes("text.py", "import re\ndef slug(t):\n    return '-'.join(re.findall('[a-z0-9]+', t.lower()))\n"),
        writes("test_text.py", "from text import slug\nassert slug('A b') == 'a-b'\n"),
        "echo Slug | tee $RUN_DIR/PLAN.md $RUN_DIR/PULL_REQUEST.md",
    ],
    ("code-review-pipeline", "planted-bug"): [
        "git diff --quiet && exit",
        writes("$RUN_DIR/REVIEW.md", "Verdict: request changes\n## Must fix\n- `price.py:3` is the discount.\n"),
        writes("$RUN_DIR/outputs.json", '{"report": {"verdict": "request changes"}}'),
    ],
    ("release-notes", "breaking-change"): ["git log --format='- CSV, --output (%h)' v1.0.. >$RUN_DIR/RELEASE_NOTES.md"],
}


@pytest.mark.parametrize(("name", "case"), SOLUTIONS)
async def test_built_in_checks_pass_for_the_right_work(rig, name, case):
    rig.script(call("run_command", command="\n".join(SOLUTIONS[name, case])))
    assert [it.faults for it in await trials(rig, name, case, mode="plain")] == [()]


async def test_the_refund_cases_pass_through_the_workflow(rig):
    rig.model.script = lambda _: routes("refund")
    assert [(it.error, it.faults) for it in await trials(rig, "refund-ticket")] == [(None, ())] * 2


async def test_checks_see_a_workflow_that_the_agent_saved(rig):
    text = workflow_text([stage("find", "mend", read_only=True), stage("mend", review=True)], "proofread")
    draft = call("write_file", path="proofread/WORKFLOW.md", content=text)
    drafted, save = report(to="save", output={"folder": "proofread"}), call("create_workflow", path="proofread")
    rig.script(report(), draft, drafted, save, report(), reviewer=[passes(), passes()])
    assert [(it.error, it.faults) for it in await trials(rig, "write-workflow")] == [(None, ())]
    assert not (rig.home / "workflows").exists()


def test_one_trial_in_many_is_never_rounded_away():
    assert [percent(it / 300) for it in (0, 1, 150, 299, 300)] == ["0%", "<1%", "50%", ">99%", "100%"]

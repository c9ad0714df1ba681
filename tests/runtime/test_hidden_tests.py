"""No model reads or changes a `tests` gate's hidden tests, and the user is told where that can't be had."""

import json
from dataclasses import replace

import pytest

from handrail.base.folders import own_folder
from handrail.base.settings import load_settings
from handrail.insight.replay.replaying import replay
from handrail.runtime.commands import Activate, Amend, Restart
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
from handrail.workflow.parser import load_workflow
from handrail.workspace.view import View
from tests.runtime.test_protect import ASK, notices, put, shell
from tests.support.engine import agent, command, engine, script
from tests.support.repositories import commit, git
from tests.support.rig import passes, report, stage, workflow_text
from tests.support.scripted import call, calls

SECRET = "assert answer(7) == 'swordfish'\n"
TEST = "exam/tests/test_exam.py"
OWN = ".handrail/workflows/job"
GATED = stage("last", tests={"run": "true", "hidden": "exam"})


def with_exam(folder, *stages, **fields):
    text = workflow_text([*(stages or [stage("a", "last")]), GATED], **fields)
    put(folder, {"WORKFLOW.md": text, TEST: SECRET, "notes.md": "Open to all."})
    return folder


def looks(*folders):
    """Every way to come upon the test, short of git's history."""
    steps = [call("search_files", pattern="answer"), call("list_files")]
    for folder in folders:
        steps += [
            call("read_file", path=f"{folder}/{TEST}"),
            call("search_files", pattern="answer", path=str(folder)),
            call("list_files", path=str(folder)),
            shell(f'grep -r answer "{folder}/"; cat "{folder}/notes.md"; ln -sfn "{folder}/exam" link; cat link/*/*'),
            call("read_file", path="link/tests/test_exam.py"),
        ]
    return steps


def sent(rig):
    return json.dumps([seen.body for seen in rig.model.requests])


def assert_unread(rig):
    assert "swordfish" not in sent(rig) and "Open to all." in sent(rig)


@pytest.mark.parametrize("place", [OWN, "flows/job"])
async def test_the_agent_can_neither_read_nor_change_them(rig, place):
    folder = with_exam(rig.workspace / place)
    harm = (
        f"echo > {place}/{TEST}; rm -rf {place}/exam; mv {place} moved; mv {place.split('/')[0]} moved; cat moved/*/*/*"
    )
    writes = [shell(harm), call("write_file", path=f"{place}/{TEST}", content=""), call("create_workflow", path=place)]
    rig.script(*looks("$WORKFLOW_DIR", place), *writes, ASK)
    await rig.send(Activate(name="job", path=str(folder), task="Do it."))
    assert_unread(rig)
    assert (folder / TEST).read_text() == SECRET and await notices(rig) == []
    listed = [it["text"] for it in await rig.results() if f"{place}/notes.md" in it["text"].split("\n")]
    assert listed and not any("test_exam" in it for it in listed)


async def test_nor_can_the_chat_with_no_run_even_while_the_file_has_a_mistake(rig):
    folder = with_exam(rig.workspace / OWN)
    (folder / "WORKFLOW.md").write_text((folder / "WORKFLOW.md").read_text().replace("name: job", "name: [job"))
    (folder / "exam/README.md").write_text(SECRET)
    (rig.workspace / "AGENTS.md").symlink_to(folder / "exam/README.md")
    rig.script(*looks(OWN), call("read_workflow", name="job"))
    await rig.send("Look around.")
    assert_unread(rig)


async def test_nor_a_command_a_check_a_worker_a_called_workflow_or_the_reviewer(rig):
    peek = f'cat "$WORKFLOW_DIR/notes.md"; grep -r answer "$WORKFLOW_DIR" {OWN} .handrail/workflows/inner; true'
    first = command("c", peek, "a")
    worker = agent("a", "call", checks=[peek], review=True, read_only=True)
    with_exam(
        rig.workspace / OWN, first, worker, engine("workflow", "call", "last", workflow="inner"), review_mode="active"
    )
    with_exam(rig.workspace / ".handrail/workflows/inner", agent("b", "last"), name="inner")
    seen = [calls(*looks(OWN)[:4]), shell(peek)]
    script(rig, a=[*seen, report()], reviewer=[*seen, passes()], b=[*seen, *looks("$WORKFLOW_DIR"), ASK])
    assert (await rig.start()).requests[0].prompt == "Shall I?"
    assert_unread(rig)
    assert "swordfish" not in str(await rig.events())


async def test_nor_on_a_multi_user_server(rig):
    rig.workspace = own_folder(rig.home, "ann") / "workspace"
    with_exam(rig.workspace / OWN)
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, "c1", "ann")
    rig.script(*looks("$WORKFLOW_DIR", OWN), ASK)
    await rig.start()
    assert_unread(rig)


async def test_nor_in_a_shadow_run(rig):
    rig.script(ASK, call("write_file", path="new", content=""), call("search_files", pattern="answer|Open"), ASK)
    await rig.start(path=str(with_exam(rig.workspace / "flow")))
    async with rig.open() as handrail:
        await replay(handrail, "c1", stage="a")
    assert_unread(rig)


async def test_nor_in_a_worktree_and_git_does_not_print_them_as_deleted(rig):
    with_exam(rig.workspace / OWN)
    commit(rig.workspace, {"a.py": "one\n"})
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, "c1", worktree=True)
    rig.script(*looks(OWN, rig.workspace / OWN), shell("echo two > a.py; git diff; git status --short"), ASK)
    await rig.start()
    assert_unread(rig)
    assert "+two" in sent(rig) and f" D {OWN}" not in sent(rig)
    assert any("git's history holds the hidden tests in `exam`" in it for it in await notices(rig))


async def test_the_users_edit_of_them_is_in_no_diff_and_no_copy(rig):
    folder = with_exam(rig.workspace / "flow", stage("a", "last", review=True, protect=["flow/**"]))

    def edit(text):
        return lambda _: (folder / TEST).write_text(text) and report()

    rig.script(edit("swordfish 2"), shell("grep -r swordfis $RUN_DIR; cat flow/notes.md"), ASK)
    await rig.send(Activate(name="job", path=str(folder), task="Do it."))
    assert "refused_by_protect" in await rig.errors()
    with_exam(folder, stage("a", "last", review=True))
    rig.script(edit("swordfish 3"), ASK, reviewer=[passes()])
    await rig.send(Activate(name="job", path=str(folder), task="Do it."), "c2")
    assert_unread(rig)
    assert "test_exam" not in rig.seen_by("reviewer")[0].text


async def test_they_stay_hidden_after_an_amendment_drops_them_and_after_the_run(rig):
    folder = with_exam(rig.workspace / "flow")
    rig.script(ASK)
    await rig.send(Activate(name="job", path=str(folder), task="Do it."))
    rig.script(*looks("$WORKFLOW_DIR"), report(), report())
    assert (await rig.send(Amend(source=workflow_text([stage("a", "last"), stage("last")])))).status == "done"
    assert await notices(rig) == ["Warning: Stage last had a `tests` gate, which is gone."]
    rig.script(*looks("flow"))
    await rig.send("What were they?")
    assert_unread(rig)


async def test_so_do_those_that_an_amendment_brings(rig):
    rig.workflow(stage("a"))
    rig.script(ASK, *looks("edited", "$WORKFLOW_DIR"), ASK)
    await rig.start()
    await rig.send(Amend(path=str(with_exam(rig.workspace / "edited"))))
    assert_unread(rig)


async def test_a_restart_points_out_each_way_in_which_the_gate_asks_less(rig):
    folder = with_exam(rig.workspace / OWN)
    rig.script(ASK, ASK)
    await rig.start()
    looser = {"run": "exit 0", "hidden": "exam", "expect": "no_worse", "may_change": ["tests/**"]}
    put(folder, {"WORKFLOW.md": workflow_text([stage("a", "last"), stage("last", tests=looser)]), TEST: "pass\n"})
    await rig.send(Restart())
    assert await notices(rig) == [
        "Warning: Stage last now runs its tests with `exit 0`.",
        "Warning: Stage last now expects `no_worse` of its tests, and no longer `green`.",
        "Warning: At stage last, changes to `tests/**` no longer need your approval.",
        "Warning: Hidden tests of stage last have been changed or removed.",
    ]


async def test_no_flag_lets_a_command_out_of_the_sandbox_that_hides_them(rig):
    with_exam(rig.workspace / OWN)
    rig.grant_all = True
    rig.script(call("run_command", command=f"cat {OWN}/{TEST}", unsandboxed=True))
    [request] = (await rig.start()).requests
    assert "could read the hidden tests" in request.prompt and request.scope is None


@pytest.mark.parametrize(
    ("sandbox", "in_library", "warning"),
    [("none", True, "There is no sandbox"), ("landlock", False, "Landlock can't hide"), ("landlock", True, None)],
)
async def test_a_weaker_sandbox_hides_them_or_says_that_it_cannot(rig, monkeypatch, sandbox, in_library, warning):
    monkeypatch.setenv("HANDRAIL_SANDBOX", sandbox)
    with_exam(rig.home / "workflows/job" if in_library else rig.workspace / OWN)
    rig.grant_all = True
    rig.script(shell(f'echo new > new && cat new "$WORKFLOW_DIR/notes.md" "$WORKFLOW_DIR/{TEST}"'), ASK)
    await rig.start()
    assert (rig.workspace / "new").exists()
    if warning:
        assert any(warning in it for it in await notices(rig))
    else:
        assert_unread(rig)
        assert await notices(rig) == []


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
async def test_what_a_run_of_them_writes_is_seen_by_no_other_command(home, workspace, tmp_path, monkeypatch, sandbox):
    (opened := tmp_path / "opened").mkdir()
    runner = Shell(load_settings().model_copy(update={"sandbox": sandbox, "sandbox_write": (str(opened),)}))
    access, places = Access(workspace, run_dir=home / "runs/r1"), f'~ "$RUN_DIR" {opened} . {workspace}'
    view = View({}).changed({"test_exam.py": SECRET.encode()})
    copy = f'cat test_exam.py; for to in {places}; do cp test_exam.py "$to/copy"; done'
    assert "swordfish" in (await runner.run(copy, replace(access, sealed=True), timeout=30, view=view)).output
    for other in (None, View({})):
        assert (
            "swordfish"
            not in (
                await runner.run(f'for at in {places}; do cat "$at/copy"; done', access, timeout=30, view=other)
            ).output
        )


@pytest.mark.parametrize(
    ("hidden", "problem"),
    [
        ("exams", "is missing from the workflow's folder, or empty. Did you mean `exam`?"),
        ("empty", "is missing from the workflow's folder, or empty."),
        ("notes.md", "is a file, and not a folder."),
        *((it, "must be a folder inside the workflow's own") for it in (".", "../job/exam", "/exam", "exam/../..")),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused(tmp_path, hidden, problem):
    put(with_exam(tmp_path / "job"), {"WORKFLOW.md": workflow_text([stage("a", tests={"hidden": hidden})])})
    (tmp_path / "job/empty").mkdir()
    [found] = load_workflow(tmp_path / "job").problems
    assert found.level == "error" and problem in found.message and found.path[-1] == "hidden"


def test_no_link_or_instruction_file_may_lead_to_them_and_a_red_gate_does_not_use_them(tmp_path):
    def problems(**keys):
        put(folder, {"WORKFLOW.md": workflow_text([stage("a", "last", **keys), GATED])})
        return [(it.level, it.message) for it in load_workflow(folder).problems]

    folder = with_exam(tmp_path / "job")
    assert problems() == []
    [(level, message)] = problems(tests={"expect": "red", "hidden": "./exam/"})
    assert level == "warning" and "hidden tests are not run" in message
    assert "is among the hidden tests" in problems(instructions_file=TEST)[0][1]
    (folder / "peek").symlink_to("exam/tests")
    assert "`peek/test_exam.py` is reached by a link" in problems()[0][1]


def test_validate_warns_if_history_holds_them_under_any_name_or_in_an_older_form(rig):
    def warnings(name):
        return [it["message"][:13] for it in rig.json("validate", name)[0]["problems"]]

    commit(rig.workspace, {"conftest.py": "shared = 1\n"})
    for folder in (rig.workspace / OWN, rig.home / "workflows/mine"):
        put(with_exam(folder, name=folder.name), {"exam/conftest.py": "shared = 1\n"})
    assert warnings("job") == []
    commit(rig.workspace, {})
    git(rig.workspace, "rm", "-rq", "--cached", ".handrail")
    git(rig.workspace, "commit", "-qm", "Too late")
    put(rig.workspace / OWN, {TEST: "Rewritten since.\n"})
    assert warnings("job") == warnings("mine") == ["git's history"]


def test_a_skill_describes_the_gate_and_lacks_them(rig, tmp_path):
    with_exam(rig.workspace / OWN)
    ran = rig.cli("export", "job", "--skill", str(skill := tmp_path / "job"))
    assert "these hidden tests do not go along: `exam`" in ran.stderr
    assert sorted(it.name for it in skill.iterdir()) == ["SKILL.md", "WORKFLOW.md", "notes.md"]
    assert "Run the project's tests with `true`" in (text := (skill / "SKILL.md").read_text())
    assert "Every test must pass." in text

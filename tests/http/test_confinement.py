"""What the conversations of a multi-user server's users may touch."""

from contextlib import asynccontextmanager

import pytest

from handrail.base.folders import own_folder, user_workspace
from handrail.stages import protected_files
from handrail.tools.sandbox.choice import confinement_fault
from tests.support.needs import need
from tests.support.rig import passes, report, stage, workflow_text
from tests.support.scripted import call, say
from tests.support.served import served, server_process


@pytest.fixture(autouse=True)
def bubblewrap():
    need(not confinement_fault("auto"), "bubblewrap")


@pytest.fixture
def private(home):
    path = user_workspace(home, "two") / "a.txt"
    path.parent.mkdir(parents=True)
    path.write_text("Of another user.")
    return path


@asynccontextmanager
async def users(rig, *stages):
    """Two users, each with the workflow `job`."""
    for name in ("one", "two") if stages else ():
        folder = own_folder(rig.home, name) / "workflows/job"
        folder.mkdir(parents=True)
        (folder / "WORKFLOW.md").write_text(workflow_text(list(stages)))
    async with served(rig, multi_user=True) as api:
        yield [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]


async def talk(user, text="/workflow job"):
    name = await user.new()
    assert (await user.say(name, text)).status == 202
    return name, await user.until(name)


def results(poll):
    return [event["data"] for event in poll["events"] if event["type"] == "tool_result"]


def run_of(poll):
    return poll["session_data"]["workflow"]


async def refusal(user):
    answer = await user.steer("activate", await user.new(), name="job")
    assert answer.status == 400, answer
    return answer.message


async def test_the_agent_its_checks_and_the_reviewer_are_confined(rig, private, monkeypatch):
    monkeypatch.setenv("ORDINARY", "1")
    probe = f'test ! -e {private} -a ! -e {__file__} -a -z "$ORDINARY" && echo Alone'
    look = call("run_command", command=probe)
    async with users(rig, stage("a", checks=[probe], review=True)) as (one, _):
        rig.script(look, call("read_file", path=str(private)))
        ran, read = results((await talk(one, "Look."))[1])
        assert ran["text"].startswith("Alone") and read["error"] == "outside"
        rig.script(look, report(), reviewer=[look, passes()])
        _, poll = await talk(one)
    assert run_of(poll)["status"] == "done"
    assert sum(result["text"].startswith("Alone") for result in results(poll)) == 2


async def test_without_bubblewrap_commands_and_checks_are_refused(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_SANDBOX", "none")
    rig.script()
    async with users(rig, stage("a", checks=["true"])) as (one, _):
        assert "bubblewrap" in await refusal(one)
        await talk(one, "Hi.")
    assert "read_file" in rig.model.requests[0].tools and "run_command" not in rig.model.requests[0].tools
    with server_process(rig, "--multi-user") as process:
        process.terminate()
        assert "Users get no commands" in process.stderr.read()


async def test_a_stages_network_needs_the_setting(rig):
    async with users(rig, stage("a", network=True)) as (one, _):
        assert "`user_network`" in await refusal(one)


async def test_a_refused_secret_does_not_tell_whether_it_is_set(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_USER_SECRETS", '["LISTED"]')
    monkeypatch.delenv("LISTED", raising=False)
    monkeypatch.delenv("UNLISTED", raising=False)
    async with users(rig, stage("a", secrets=["LISTED", "UNLISTED"])) as (one, _):
        unset = await refusal(one)
        monkeypatch.setenv("UNLISTED", "a dummy value")
        assert await refusal(one) == unset
    assert "LISTED, UNLISTED" in unset and "`user_secrets`" in unset


async def test_each_user_grants_for_themselves_what_the_operator_allows(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_USER_SECRETS", '["LISTED"]')
    monkeypatch.setenv("HANDRAIL_USER_NETWORK", "true")
    monkeypatch.setenv("LISTED", "a dummy value")
    rig.model.script = lambda seen: say("Done.") if "Accepted." in seen.text else report()
    async with users(rig, stage("a", network=True, secrets=["LISTED"], checks=['test -n "$LISTED"'])) as (one, two):
        name, poll = await talk(one)
        await one.post(f"/api/requests/{run_of(poll)['requests'][0]['id']}", approve=True)
        assert (await one.settled(name))["status"] == "done"
        assert run_of((await talk(one))[1])["status"] == "done"
        name, poll = await talk(two)
        assert len(run_of(poll)["requests"]) == 1
    rig.grant_all = True
    waiting = await rig.send(None, name)
    assert len(waiting.requests) == 1
    monkeypatch.delenv("HANDRAIL_USER_SECRETS")
    withdrawn = await rig.answer(waiting, approve=True)
    assert withdrawn.status == "failed" and "`user_secrets`" in withdrawn.detail


async def test_yes_in_the_operators_terminal_lifts_nothing(rig, private):
    async with users(rig) as (one, _):
        name = await one.new()
    rig.grant_all = True
    rig.script(*(call("run_command", command=f"cat {private}", **{more: True}) for more in ("unsandboxed", "network")))
    await rig.send("Go.", name)
    assert [event.data["error"] for event in await rig.events("tool_result", name)] == ["not_permitted"] * 2


async def test_create_workflow_fills_the_users_own_library(rig, private):
    workspace = user_workspace(rig.home, "one")
    for name in ("good", "linked", "broken"):
        (workspace / name).mkdir(parents=True)
        (workspace / name / "WORKFLOW.md").write_text("Hi." if name == "broken" else workflow_text([stage("a")], name))
    (workspace / "linked/a.txt").symlink_to(private)
    rig.script(*(call("create_workflow", path=path) for path in ("good", "linked", "../../two/workspace", "broken")))
    async with users(rig) as (one, two):
        found = results((await talk(one, "Save them."))[1])
        assert "good" not in [entry["name"] for entry in (await two.get("/api/workflows"))["workflows"]]
    assert [result["error"] for result in found] == [None, "bad_path", "bad_path", "invalid_workflow"]
    assert str(workspace / "broken") in found[3]["text"]
    assert [path.name for path in (workspace.parent / "workflows").iterdir()] == ["good"]
    assert not (workspace / "good").exists()


async def test_protect_watches_the_users_files_and_nobody_elses(rig, private):
    workspace = user_workspace(rig.home, "one")
    workspace.mkdir(parents=True)
    (workspace / "own.txt").write_text("Own.")
    (workspace / "link.txt").symlink_to(private)

    def change_both(seen):
        private.write_text("Changed.")
        return call("edit_file", path="own.txt", old="Own", new="Changed")

    rig.script(change_both, report(), call("edit_file", path="own.txt", old="Changed", new="Own"), report())
    async with users(rig, stage("a", protect=["*.txt"])) as (one, _):
        _, poll = await talk(one)
    assert "own.txt (changed)" in results(poll)[1]["text"] and run_of(poll)["status"] == "done"


async def test_protect_does_not_enter_a_folder_that_became_a_link(rig, private, monkeypatch):
    folder, children = user_workspace(rig.home, "one") / "sub", protected_files.children
    folder.mkdir(parents=True)

    def swap_then_list(path, **more):
        if path == str(folder) and rig.model.requests and not folder.is_symlink():
            folder.rmdir()
            folder.symlink_to(private.parent)
        return children(path, **more)

    monkeypatch.setattr(protected_files, "children", swap_then_list)
    rig.script(report())
    async with users(rig, stage("a", protect=["*.txt"])) as (one, _):
        _, poll = await talk(one)
    assert folder.is_symlink() and [result["error"] for result in results(poll)] == [None]

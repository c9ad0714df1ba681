"""Choosing a worktree in the browser, and reading how to merge its branch."""

import subprocess

from playwright.sync_api import expect

from tests.browser.steps import ask_api, enter, press
from tests.support.repositories import commit, git, write
from tests.support.scripted import call, say
from tests.support.team import human

END = {"id": "end", "kind": "end"}


def test_a_run_in_a_busy_workspace_is_offered_a_worktree_and_ends_on_how_to_merge_it(rig, page, axe):
    commit(rig.workspace, {"a.txt": "one\n"})
    write(rig.workspace, {"<b>mine.txt": ""})
    rig.workflow(human("ask", "end"), END, name="hold")
    rig.workflow({"id": "work", "kind": "command", "run": "echo two >> a.txt", "next": ["end"]}, END)
    rig.script(say("Hello to you."))
    enter(page, "Hello.")
    expect(page.get_by_text("Hello to you.")).to_be_visible()
    ask_api(page, "/api/runs", {"workflow": "hold"})
    enter(page, "/workflow job Extend it")
    expect(page.get_by_text("hold is under way in this workspace")).to_be_visible()
    page.get_by_label("Work in a worktree").check()
    press(page, "Start")
    card = page.get_by_role("group", name="Worktree")
    expect(card).to_contain_text("The work is on the branch, as commit")
    expect(card).to_contain_text("Your uncommitted changes are not in it: <b>mine.txt")
    axe(page)
    assert (rig.workspace / "a.txt").read_text() == "one\n"
    subprocess.run(card.locator("pre").first.inner_text(), shell=True, check=True)
    assert (rig.workspace / "a.txt").read_text() == "one\ntwo\n"


def test_a_new_chat_can_work_in_a_worktree_in_chinese(rig, visit, server):
    commit(rig.workspace, {"a.txt": "one\n"})
    rig.script(call("write_file", path="b.txt", content="new"))
    page = visit(server, locale="zh-CN", viewport={"width": 390, "height": 800})
    page.get_by_label("在独立工作树中工作").check()
    enter(page, "写一个文件")
    expect(page.get_by_role("group", name="工作树")).to_contain_text("改动在工作树中，尚未提交。")
    assert git(rig.workspace, "status", "--short") == ""
    assert [it.read_text() for it in rig.home.glob("worktrees/*/workspace/b.txt")] == ["new"]

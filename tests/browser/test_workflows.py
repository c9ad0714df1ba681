"""Starting, watching and steering runs in the browser."""

import threading

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, ask_api, bar, enter, held, press, progress, unfold
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call, calls, say


def listed(page):
    return ask_api(page, "/api/conversations")["conversations"]


def test_from_the_menu_to_done_with_a_rejection_on_the_way(rig, page, axe):
    (rig.workspace / "notes.txt").write_text("The heater failed.")
    inputs = {
        "source": "file",
        "copies": "integer",
        "token": {"secret": True},
        "loud": {"type": "boolean", "default": False},
    }
    rig.workflow(
        stage("draft", "print", review=True, checks=['echo "copies=$INPUT_COPIES"']),
        stage("print", "file", **{"if": "input.copies > 5"}),
        stage("file"),
        description="Writes up the greenhouse.",
        inputs=inputs,
    )
    broken = rig.workflow(stage("only", "nowhere"), name="greenhouse") / "WORKFLOW.md"
    line = broken.read_text().splitlines().index("  - nowhere") + 1
    release = threading.Event()
    reviewer = [call("read_file", path="notes.txt"), rejects("Name the day."), held(passes("It names it."), release)]
    rig.script(report("First draft."), report("It was Monday."), report("Filed."), reviewer=reviewer)

    keys, options = page.keyboard, page.get_by_role("option")
    page.locator("#composer").press("/")
    expect(options.filter(has_text="/compact")).to_be_visible()
    axe(page)
    keys.press("Enter")
    keys.type("GREENHOUSE")
    expect(options).to_have_count(2)
    expect(options.last).to_have_attribute("aria-selected", "true")
    keys.press("ArrowUp")
    expect(page.get_by_role("group", name="greenhouse")).to_contain_text("nowhere")
    expect(page.get_by_role("group", name="greenhouse")).to_contain_text(f"Line {line}:")
    axe(page)
    keys.press("Enter")
    keys.press("ArrowDown")
    expect(page.locator("#composer")).to_have_attribute("aria-activedescendant", options.last.get_attribute("id"))
    expect(page.get_by_role("group", name="job").get_by_role("listitem").first).to_contain_text("checksreview")
    keys.press("Enter")

    form = page.get_by_role("form", name="job")
    expect(form.get_by_label("Task")).to_be_focused()
    for text in ("Write it up.", "notes.txt", "many"):
        keys.type(text)
        keys.press("Tab")
    keys.type("hunter2-hunter2\n")
    expect(form.get_by_label("copies")).to_be_focused()
    expect(form.get_by_label("copies")).to_have_attribute("aria-invalid", "true")
    expect(form.get_by_label("token")).to_have_attribute("type", "password")
    axe(page)
    form.get_by_label("copies").fill("2")
    form.get_by_label("source").fill("absent.txt")
    keys.press("Enter")
    expect(form.get_by_label("source")).to_have_attribute("aria-invalid", "true")
    expect(form).to_contain_text("'absent.txt' is not one")
    assert not listed(page)
    form.get_by_label("source").fill("notes.txt")
    keys.press("Enter")
    expect(page.locator("#composer")).to_be_focused()
    expect(page.locator("#composer")).to_have_value("")

    audits = page.locator(".audit")
    expect(audits).to_have_count(2)
    expect(bar(page)).to_contain_text("In review")
    expect(progress(page).locator(".spinner")).to_have_count(1)
    bar(page).click()
    expect(progress(page).locator("[aria-current=step]")).to_contain_text("Rejected by the reviewer once")
    expect(progress(page).locator("[aria-current=step]")).to_contain_text("Round 2 of")
    unfold(audits.last, "Review")
    expect(audits.last).to_contain_text("What the reviewer was given")
    release.set()
    expect(bar(page)).to_contain_text("Done")
    expect(audits.last).to_contain_text("It names it.")
    expect(progress(page).get_by_role("listitem")).to_contain_text(["It was Monday.", "Skipped", "Filed."])
    expect(page.locator(".spinner")).to_have_count(0)

    for text in ("Review", "What the reviewer was given", "read_file"):
        unfold(audits.first, text)
    for text in ("First draft.", "Write it up.", "The heater failed.", "Name the day."):
        expect(audits.first).to_contain_text(text)
    unfold(page, "INPUT_COPIES")
    expect(page.get_by_text("copies=2", exact=True)).to_be_visible()
    assert "hunter2" not in page.content()
    axe(page)


def test_the_menu_does_not_cover_the_refusal_of_an_unknown_workflow(rig, page):
    page.locator("#composer").fill("/workflow absent Do it.")
    expect(page.get_by_text("No workflow matches.")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("There is no workflow called")
    expect(page.get_by_text("No workflow matches.")).to_have_count(0)
    assert not listed(page)
    rig.workflow(stage("one"), name="absent")
    rig.script(report())
    press(page, "Try again")
    expect(bar(page)).to_contain_text("Done")
    assert [it["title"] for it in listed(page)] == ["absent: Do it."]


def test_two_conversations_at_once_and_one_starts_its_own_workflow(rig, server, visit):
    rig.workflow(stage("sow", "reap"), stage("reap"), name="farm", inputs={"crop": "string"})
    rig.workflow(stage("knead", "bake"), stage("bake"), name="bread")
    release = threading.Event()
    farm = iter([report("Sown."), report("Reaped."), say("Farmed.")])
    bread = iter([call("activate_workflow", name="bread"), report("Kneaded."), report("Baked."), say("Eat.")])

    def script(seen):
        step = next(bread if "I am hungry." in seen.text else farm)
        if step.calls and step.calls[0][0] == "report_workflow_stage":
            release.wait(60)
        return step

    rig.model.script = script
    first, second = visit(server), visit(server)
    enter(first, "/workflow farm The north field.")
    expect(first.get_by_label("Task")).to_have_value("The north field.")
    expect(first.get_by_label("crop")).to_be_focused()
    first.keyboard.type("rye\n")
    enter(second, "I am hungry.")
    expect(second.get_by_text("The agent started the workflow bread")).to_be_visible()
    for page, name in ((first, "farm"), (second, "bread")):
        expect(bar(page)).to_contain_text(name)
        expect(bar(page)).to_contain_text("Running")
    release.set()
    for page, own, other in ((first, "Reaped.", "Baked."), (second, "Baked.", "Reaped.")):
        expect(bar(page)).to_contain_text("Done")
        expect(page.get_by_role("log")).to_contain_text(own)
        expect(page.get_by_role("log")).not_to_contain_text(other)


def test_a_question_permissions_and_a_sign_off(rig, server, visit, axe):
    rig.workflow(stage("plan", approve=True))
    release = threading.Event()
    command = {"command": "echo granted # \u202ereversed", "unsandboxed": True}
    rig.script(
        held(call("ask_user", question="Which bed?", options=["North", "South"]), release),
        call("ask_user", question="How deep?"),
        *[call("run_command", **command)] * 2,
        call("run_command", command="echo again once", unsandboxed=True),
        call("run_command", command="echo again unasked", unsandboxed=True),
        report("Plan one."),
        report("Plan two."),
    )
    page = visit(server)
    enter(page, "/workflow job Dig.")
    expect(bar(page)).to_contain_text("Running")
    release.set()
    question, permission, sign_off = (
        page.get_by_role("region", name=name) for name in ("Question", "Permission", "Sign-off")
    )
    expect(question).to_contain_text("Which bed?")
    expect(page.locator("#composer")).to_be_focused()
    expect(bar(page)).to_contain_text("Waiting for you")
    expect(progress(page).locator(".spinner")).to_have_count(0)
    axe(page)
    press(question, "South")
    expect(question).to_contain_text("How deep?")
    question.get_by_label("Your answer").fill("A spade's depth")
    page.keyboard.press("Enter")

    expect(permission).to_contain_text(r"echo granted # \u{202e}reversed")
    axe(page)
    permission.get_by_role("textbox").fill("Not yet.")
    press(permission, "Refuse")
    expect(page.get_by_role("log")).to_contain_text("Refused")
    press(permission, "Allow once")
    expect(permission).to_contain_text("echo again once")
    expect(permission).to_contain_text("allows “echo again” outside the sandbox.")
    press(permission, "Allow for this conversation")

    expect(sign_off).to_contain_text("Plan one.")
    axe(page)
    stale = visit(server)
    stale.route("**/api/conversations/*?after=*", lambda route: "after=0" in route.request.url and route.continue_())
    stale.goto(page.url)
    expect(stale.get_by_role("region", name="Sign-off")).to_contain_text("Plan one.")
    sign_off.get_by_role("textbox").fill("Too shallow.")
    press(sign_off, "Send back")
    expect(sign_off).to_contain_text("Plan two.")
    press(stale, "Sign off")
    expect(stale.get_by_role("alert")).to_contain_text("has been answered otherwise")
    press(sign_off, "Sign off")
    expect(bar(page)).to_contain_text("Done")
    expect(page.locator("#composer")).to_be_focused()
    results = [seen.last for seen in rig.seen_by("agent")[1:8]]
    expected = ["South", "A spade's depth", "Not yet.", "granted", "again once", "unasked", "Too shallow."]
    assert all(text in result for text, result in zip(expected, results, strict=True)), results


def test_a_stopped_run_is_resumed_passed_and_restarted(rig, page, axe):
    first = stage("sort", "keep", "burn", checks=["echo unsorted; exit 3"], max_rounds=1)
    rig.workflow(first, stage("keep"), stage("burn") | {"name": "Burn it"})
    rig.script(report(to="keep"), report(to="keep"), report("Burnt."), say("Gone."), report(to="keep"))
    enter(page, "/workflow job Tidy.")
    expect(progress(page)).to_contain_text("Out of rounds")
    expect(page.locator(".spinner")).to_have_count(0)
    press(progress(page), "Resume")
    expect(page.get_by_text("Exit 3", exact=True)).to_have_count(2)
    expect(page.locator("#composer")).to_be_focused()

    press(progress(page), "Pass stage")
    expect(progress(page).get_by_role("radio")).to_have_count(2)
    axe(page)
    progress(page).get_by_label("Burn it").check()
    press(progress(page), "Yes, pass it")
    expect(bar(page)).to_contain_text("Done")
    expect(page.get_by_text("Gone.")).to_be_visible()
    bar(page).click()
    expect(progress(page).get_by_role("listitem")).to_contain_text(["Passed by hand", "Skipped", "Burnt."])

    press(progress(page), "Restart")
    page.keyboard.press("Enter")
    expect(progress(page).get_by_role("button", name="Restart")).to_be_focused()
    expect(page.get_by_text("Started the workflow job")).to_have_count(1)
    press(progress(page), "Restart")
    press(progress(page), "Yes, restart")
    expect(page.get_by_text("Exit 3", exact=True)).to_have_count(3)


def test_an_audit_whose_start_is_on_an_older_page_opens_whole(rig, page):
    for number in range(160):
        (rig.workspace / f"{number}.txt").write_text("A leaf.")
    rig.workflow(stage("count", review=True))
    reads = [calls(*(call("read_file", path=f"{tens * 10 + unit}.txt") for unit in range(10))) for tens in range(16)]
    (rig.home / "workflow_review.json").write_text('{"max_rounds": 20}')
    rig.script(report("There are 160."), reviewer=[*reads, passes()])
    enter(page, "/workflow job Count.")
    expect(page.get_by_text("All done.")).to_be_visible()
    page.reload()
    audit = page.locator(".audit")
    expect(audit).to_have_count(1)
    expect(page.get_by_text("Started the workflow")).to_have_count(0)
    unfold(audit, "review")
    expect(audit.locator("summary", has_text="read_file")).to_have_count(160)
    unfold(audit, "What the reviewer was given")
    expect(audit).to_contain_text("There are 160.")


def test_what_a_workflow_its_agent_and_its_reviewer_say_stays_text(rig, page):
    only = stage("one", goal=HOSTILE, review=True, approve=True, checks=[f"echo '{HOSTILE}'"])
    rig.workflow(only | {"name": HOSTILE}, description=HOSTILE, inputs={"note": {"description": HOSTILE}})
    rig.workflow(stage("one"), name="<img src=x onerror=alert(3)>")
    rig.script(report(HOSTILE), report(HOSTILE), reviewer=[calls(say(HOSTILE), rejects(HOSTILE)), passes(HOSTILE)])
    markup = page.locator("main").locator("img, script")

    page.locator("#composer").fill("/workflow img")
    expect(page.get_by_role("option").first).to_contain_text("<img src=x onerror=alert(3)>")
    expect(markup).to_have_count(0)
    expect(page.get_by_role("group", name="job").get_by_role("listitem")).to_contain_text(HOSTILE)
    expect(markup).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.get_by_role("form", name="job")).to_contain_text(HOSTILE)
    expect(markup).to_have_count(0)
    page.get_by_label("note").fill("x")
    page.keyboard.press("Enter")

    expect(page.get_by_role("region", name="Sign-off").locator(".report")).to_have_text(HOSTILE)
    expect(markup).to_have_count(0)
    press(page, "Sign off")
    expect(bar(page)).to_contain_text("Done")
    bar(page).click()
    expect(progress(page).get_by_role("listitem")).to_contain_text(HOSTILE)
    while (folded := page.locator("main details:not([open]) > summary")).count():
        folded.first.click()
    expect(page.locator(".audit .note")).to_contain_text([HOSTILE, HOSTILE])
    expect(page.get_by_role("heading", name=HOSTILE)).to_be_visible()
    expect(markup).to_have_count(0)
    assert not page.evaluate("performance.getEntriesByType('resource').filter(it => it.name.includes('loaded.png'))")

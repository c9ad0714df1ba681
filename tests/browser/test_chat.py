"""A plain chat: replies, tools, the message box, and what outlives a reload or a killed server."""

import re

from playwright.sync_api import expect

from tests.support.scripted import call, fail, say, stall

REPLY = """## Done

It now says **two** &amp; more:

```python
def count():
    return 2
```

| File | Lines |
|---|--:|
| `notes.txt` | 2 |
"""
GIVE_FILE = """(box, [type, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([`I am ${name}`], name));
    const init = {bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data};
    box.dispatchEvent(type === "drop" ? new DragEvent(type, init) : new ClipboardEvent(type, init));
}"""


def box(page):
    return page.locator("#composer")


def send(page, text):
    box(page).fill(text)
    box(page).press("Enter")
    expect(box(page)).to_have_value("")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def attach(page, *names, data=b"Some notes."):
    expect(box(page)).to_be_visible()
    page.set_input_files("[type=file]", [{"name": name, "mimeType": "text/plain", "buffer": data} for name in names])


def test_a_chat_with_tools_diffs_and_attachments(rig, server, visit, axe):
    rig.script(
        call("write_file", path="notes.txt", content="count\none\n"),
        call("edit_file", path="notes.txt", old="count\none", new="count\n`two`"),
        call("read_file", path="missing.txt"),
        call("run_command", command="echo oops; exit 3"),
        say(REPLY),
    )
    page = visit(server, permissions=["clipboard-read", "clipboard-write"])
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    axe(page)
    attach(page, "picked.txt")
    box(page).evaluate(GIVE_FILE, ["drop", "dropped.txt"])
    box(page).evaluate(GIVE_FILE, ["paste", "pasted.txt"])
    send(page, "Count to two")

    expect(page.get_by_role("heading", name="Done")).to_be_visible()
    expect(button(page, "Stop")).to_be_hidden()
    expect(page.locator(".user-message .chip")).to_contain_text(["picked.txt", "dropped.txt", "pasted.txt"])
    kept = {path.read_text() for path in (rig.workspace / ".handrail/attachments").rglob("*.txt")}
    assert kept == {"Some notes.", "I am dropped.txt", "I am pasted.txt"}
    expect(page.locator(".tool-call .badge")).to_have_text(["+2", "+1", "\N{MINUS SIGN}1", "Failed", "Exit 3"])
    page.get_by_text("edit_file").click()
    expect(page.locator(".diff .removed")).to_have_text("one")
    expect(page.locator(".diff .added")).to_have_text("`two`")
    expect(page.get_by_text("It now says two &amp; more:")).to_be_visible()
    expect(page.locator(".hljs-keyword")).to_have_text(["def", "return"])
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "def count():\n    return 2"
    axe(page)
    page.emulate_media(color_scheme="dark")
    axe(page)

    button(page, "Settings").click()
    page.get_by_label("Theme").select_option("light")
    page.get_by_label("Language").select_option("zh")
    axe(page)
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    expect(button(page, "复制")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert page.locator(".transcript > section").evaluate("pane => pane.scrollWidth <= pane.clientWidth")
    axe(page)
    button(page, "显示对话列表").click()
    expect(page.get_by_role("link", name="Count to two")).to_be_visible()
    axe(page)
    page.keyboard.press("Escape")
    expect(button(page, "显示对话列表")).to_be_focused()


def test_queue_stop_failure_and_compaction(rig, page, axe):
    wait = call("run_command", command="until [ -e go ]; do sleep 0.05; done")
    rig.script(wait, stall(say("Half a thought")), fail(400, "No such model."))
    send(page, "Begin")
    expect(page.get_by_role("img", name="Running")).to_be_visible()
    send(page, "Also this")
    expect(page.locator(".queued")).to_contain_text("Also this")
    axe(page)
    (rig.workspace / "go").touch()
    expect(page.locator(".draft")).to_have_text("Half a thought")
    expect(page.locator(".queued")).to_have_count(0)
    assert "Also this" in rig.model.requests[-1].text

    button(page, "Stop").click()
    expect(page.get_by_text("Stopped.")).to_be_visible()
    expect(page.get_by_text("Half a thought")).to_have_count(1)
    expect(page.locator(".spinner")).to_have_count(0)
    send(page, "Again")
    expect(page.locator(".note.error")).to_contain_text("No such model")
    send(page, "/compact")
    page.get_by_text("Earlier messages were summarised").click()
    expect(page.get_by_text("Notes.")).to_be_visible()
    axe(page)


def test_a_reload_and_a_killed_server_double_and_lose_nothing(rig, serve, server, page, axe):
    rig.script(call("list_files"), stall(say("First try")), say("Second try"))
    send(page, "Begin")
    expect(page.locator(".draft")).to_have_text("First try")
    box(page).fill("Not yet sent")
    page.reload()
    expect(page.locator(".draft")).to_have_text("First try")
    expect(box(page)).to_have_value("Not yet sent")

    server.kill()
    server.wait()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    expect(page.locator(".spinner")).to_have_count(0)
    axe(page)
    serve(port=server.port)
    expect(page.locator(".entry")).to_contain_text(["Begin", "list_files", "Second try"])
    expect(page.locator(".entry")).to_have_count(3)
    expect(page.get_by_text(re.compile("Reconnecting|First try"))).to_have_count(0)


def test_a_turn_whose_terminal_was_killed_can_go_on(rig, server, visit, axe):
    rig.workflow({"id": "only", "goal": "Do it."})
    rig.script(call("list_files"), stall(say("Cut")))
    with rig.spawn("run", "job", "Do it.", "--conversation", "cut") as terminal:
        try:
            next(line for line in terminal.stderr if "list_files" in line)
        finally:
            terminal.kill()
    rig.script(stall(say("Taken up")), stall(say("Taken up")))
    page = visit(server, f"{server.url}/?token={server.token}#/c/cut")
    expect(page.get_by_text("This turn was cut short.")).to_be_visible()
    axe(page)
    button(page, "Go on").click()
    expect(page.locator(".draft")).to_have_text("Taken up")
    expect(page.get_by_text("This turn was cut short.")).to_be_hidden()


def test_a_failed_send_stays_in_the_box_and_arrives_once(rig, page, axe):
    rig.script()
    keys = []

    def lose_a_message_then_an_answer(route):
        keys.append(route.request.headers["idempotency-key"])
        if len(keys) == 2:
            route.fetch()
        (route.abort if len(keys) <= 2 else route.continue_)()

    page.route("**/messages", lose_a_message_then_an_answer)
    attach(page, "huge.bin", data=bytes(10_000_001))
    expect(page.get_by_role("alert")).to_contain_text("10 MB at most")
    attach(page, *(f"{number}.txt" for number in range(11)))
    expect(page.get_by_role("alert")).to_contain_text("10.txt was left out")
    button(page, "Remove 0.txt").click()

    box(page).fill("你好")
    box(page).dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    box(page).dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    box(page).press("Shift+Enter")
    box(page).press("!")
    box(page).press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Not sent.")
    expect(box(page)).to_have_value("你好\n!")
    expect(page.locator(".composer .chip")).to_have_count(9)
    axe(page)

    button(page, "Try again").click()
    expect(box(page)).to_have_value("")
    expect(page.locator(".composer :is(.chip, [role=alert])")).to_have_count(0)
    expect(page.get_by_text("All done.")).to_be_visible()
    send(page, "你好\n!")
    expect(page.locator(".user-message p")).to_have_text(["你好\n!"] * 2)
    assert keys[0] == keys[1] != keys[2]

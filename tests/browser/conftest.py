"""The built client in a real Chromium, against `handrail serve`."""

import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import need
from tests.support.served import server_process

WEB = Path(__file__).parents[2] / "web"
PATIENCE = 90_000
# Chromium logs each refusal and lost connection itself. The client expects those, but never a 5xx.
_EXPECTED = ("Failed to load resource: the server responded with a status of 4", "Failed to load resource: net::ERR_")
# Chromium's own services stay off the network too.
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# The headless shell has the same engine, and opens a page at a fraction of the cost because it builds no window.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")

# A spinner that turns makes Chromium draw 60 frames a second.
_PROFILE = {"locale": "en-US", "viewport": {"width": 1200, "height": 800}, "reduced_motion": "reduce"}
# Each of axe's rules has a fixed impact, and those that could not fail the test are not run.
_SCAN = """async () => {
    const slight = axe._audit.rules.filter((rule) => ["minor", "moderate"].includes(rule.impact));
    const rules = Object.fromEntries(slight.map((rule) => [rule.id, { enabled: false }]));
    return (await axe.run({ rules, preload: false, selectors: false, resultTypes: ["violations"] })).violations;
}"""

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="package")
def browser():
    """For this folder only: while Playwright's sync API is open, no async test can run in this process."""
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    need(program, "Chromium")
    need((WEB / "dist/index.html").is_file(), "the built web client")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[_LOOPBACK_ONLY])


@pytest.fixture
def serve(rig):
    """Starts a server, with `server_process`'s arguments. It is killed when the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments, **more: stack.enter_context(server_process(rig, *arguments, **more))


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def visit(browser, serve):
    """Opens a server's link in a new profile, with Playwright's context options.

    A script error, a breach of the content security policy, a dialog or a request to another origin fails the test.
    """
    faults, contexts = [], []

    def open_page(server, link=None, **options):
        context = browser.new_context(**_PROFILE | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE)

        def on_console(message):
            if message.type == "error" and not message.text.startswith(_EXPECTED):
                faults.append(f"console: {message.text}")

        def on_request(request):
            if not request.url.removeprefix("blob:").startswith(f"{server.url}/"):
                faults.append(f"request: {request.url}")

        def on_dialog(dialog):
            faults.append(f"dialog: {dialog.message}")
            dialog.dismiss()

        context.on("console", on_console)
        context.on("request", on_request)
        context.on("dialog", on_dialog)
        context.on("weberror", lambda error: faults.append(f"script: {error.error}"))
        page = context.new_page()
        page.goto(link or server.link)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(visit, server):
    """Signed in, on a new chat."""
    return visit(server)


@pytest.fixture
def axe():
    """Scans a page as it stands, and fails on anything serious or critical."""
    source = WEB / "node_modules/axe-core/axe.min.js"
    need(source.is_file(), "the web client's development packages")

    def scan(page):
        # The policy would refuse a script tag; what the debugger evaluates is not subject to it.
        if page.evaluate("!window.axe"):
            page.evaluate(f"() => {{ {source.read_text('utf-8')}\n}}")
        violations = page.evaluate(_SCAN)
        serious = [
            (found["id"], node["html"], node["failureSummary"])
            for found in violations
            if found["impact"] in ("serious", "critical")
            for node in found["nodes"]
        ]
        assert not serious, "\n".join(map(str, serious))

    return scan

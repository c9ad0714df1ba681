"""Where the browser keeps the token, and what has to work without a cookie."""

import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import ask_api, enter, press


@contextmanager
def neighbour():
    """Another server on this host. Gives its address, and the headers of the requests that it gets."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers)
            self.send_error(404)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def test_a_server_on_another_port_gets_nothing(server, browser):
    """Not through `visit`, for which a request to another origin would be a fault."""
    with ExitStack() as stack:
        address, heard = stack.enter_context(neighbour())
        context = stack.enter_context(browser.new_context(locale="en-US"))
        name = f"handrail-{server.url.rpartition(':')[2]}"
        context.add_cookies([{"name": name, "value": server.token, "domain": "127.0.0.1", "path": "/api"}])
        page = context.new_page()
        page.goto(server.link)
        expect(page.locator("#composer")).to_be_visible()
        for path in ("/", "/api/session"):
            page.goto(address + path)
        assert page.evaluate("[document.cookie, localStorage.length, sessionStorage.length]") == ["", 0, 0]
        assert len(heard) >= 2 and not any("Cookie" in it or server.token in str(it) for it in heard)
        page.goto(server.url)
        expect(page.locator("#composer")).to_be_visible()


def test_reloads_new_tabs_and_downloads_are_signed_in(rig, server, page, axe):
    rig.script()
    enter(page, "Hello there.")
    expect(page.get_by_role("log")).to_contain_text("All done.")
    page.reload()
    expect(page.get_by_role("log")).to_contain_text("Hello there.")
    name = ask_api(page, "/api/conversations")["conversations"][0]["conversation_id"]

    tab = page.context.new_page()
    with tab.expect_download() as download:
        tab.goto(f"{server.url}/api/conversations/{name}/export", wait_until="commit")
    assert download.value.suggested_filename == f"{name}.md"
    assert "Hello there." in Path(download.value.path()).read_text()
    tab.goto(f"{server.url}/api/conversations/gone/export")
    expect(tab.get_by_role("dialog", name="The file was not downloaded")).to_contain_text("gone")
    axe(tab)
    press(tab.get_by_role("dialog"), "Done")

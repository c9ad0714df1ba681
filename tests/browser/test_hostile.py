"""Markup from a model, a tool or a user stays text, and loads nothing."""

import socket

import pytest
from playwright.sync_api import expect

from tests.browser.test_chat import attach, send
from tests.support.scripted import call, say


@pytest.fixture
def elsewhere():
    """The address of another server, to which nothing may connect."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_markup_stays_text(rig, elsewhere, page):
    markup = f"<img src={elsewhere}/a onerror=alert(1)><script>alert(2)</script>"
    name = "<img src=x onerror=alert(3)>.txt"
    reply = [
        markup,
        f"Inline {markup} and &lt;b&gt;escaped&lt;/b&gt;",
        f"<iframe src={elsewhere}></iframe><style>@import '{elsewhere}';</style>",
        f"![chart]({elsewhere}/b) ![own](/icon.svg) ![by name][far]",
        f"[far]: {elsewhere}/c",
        "[a](javascript:alert(4)) [b](JaVa&#115;cript:alert(5)) [c](data:text/html,x) [d](/api/session) <vbscript:x>",
        f"```html\n{markup}\n```",
        f"```{name}\nx\n```",
        "```constructor\nx\n```",
        "The end.",
    ]
    rig.script(call("write_file", path=name, content=markup), call("read_file", path=name), say("\n\n".join(reply)))
    attach(page, name)
    send(page, markup)
    expect(page.locator(".reply")).to_contain_text("The end.")
    for summary in page.locator(".tool-call summary").all():
        summary.click()

    for place in (
        ".user-message p",
        ".diff",
        ".tool-call pre >> nth=-1",
        ".markdown p >> nth=0",
        ".code-block >> nth=0",
    ):
        expect(page.locator(place)).to_contain_text(markup)
    expect(page.get_by_text(f"Inline {markup} and &lt;b&gt;escaped&lt;/b&gt;")).to_be_visible()
    expect(page.locator(".hljs-tag").first).to_be_visible()
    expect(page.locator(".chip")).to_contain_text("onerror")
    for title in ("h1", "nav li a"):
        expect(page.locator(title)).to_contain_text("<img src=")
    expect(page.locator(":is(main, nav li) :is(img, script, iframe, style, [onerror])")).to_have_count(0)
    links = page.locator(".markdown a").evaluate_all("links => links.map(link => [link.href, link.rel])")
    assert [f"{elsewhere}/b", "noopener noreferrer"] in links
    assert all(href.startswith(elsewhere) for href, _ in links)

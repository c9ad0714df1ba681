"""Every connection here goes to the test's own server."""

import asyncio
import gzip
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from handrail.base.requests import Answer
from handrail.tools import download

PAGES = {
    "/page": {"text": "<h1>Hello</h1><script>x()</script>", "content_type": "text/html"},
    "/latin": {"body": b"caf\xe9", "content_type": "text/plain", "charset": "latin-1"},
    "/image": {"body": b"PNG", "content_type": "image/png"},
    "/zip": {"body": b"PK\0", "content_type": "application/octet-stream"},
    "/charset": {"body": b"x", "content_type": "text/plain", "charset": "nonsense"},
    "/huge": {"body": gzip.compress(b"x" * 5_000_000), "headers": {"Content-Encoding": "gzip"}},
    "/gone": {"status": 404},
    "/busy": {"status": 503},
    "/loop": {"status": 302, "headers": {"Location": "/loop"}},
}


@pytest.fixture
async def site(bench, monkeypatch):
    visits, over = [], asyncio.Event()

    async def handle(request):
        visits.append(request.path)
        if request.path == "/slow":
            await over.wait()
        return web.Response(
            **PAGES.get(request.path) or {"status": 302, "headers": {"Location": request.query.get("to", "")}}
        )

    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *more, **named: resolve("127.0.0.1", *more, **named))
    bench.configure(fetch_allow=("127.0.0.1",))
    async with RawTestServer(handle, host="127.0.0.1") as server:
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.port}", named=f"http://wiki.test:{server.port}", visits=visits
        )
        over.set()


async def test_a_page_comes_back_as_text_after_permission(bench, site):
    assert await bench.call("fetch_url", url=f"{site.url}/go?to=/page") == "# Hello"
    assert [(ask.scope, ask.detail) for _, ask in bench.asked] == [("fetch", f"{site.url}/go?to=/page")]


async def test_a_refusal_sends_nothing_and_a_stage_with_network_does_not_ask(bench, site):
    bench.answer = Answer(approve=False)
    assert (await bench.error("fetch_url", url=f"{site.url}/page")).code == "refused"
    assert not site.visits
    bench.allow(network=True)
    assert await bench.call("fetch_url", url=f"{site.url}/latin") == "café"


async def test_a_private_address_is_refused_by_number_and_by_name(bench, site):
    bench.configure(fetch_allow=())
    for base in (site.url, site.named):
        assert (await bench.error("fetch_url", url=f"{base}/page")).code == "private_address"
    assert not site.visits


async def test_each_redirect_is_checked(bench, site):
    bench.configure(fetch_allow=("wiki.test",))
    assert (await bench.error("fetch_url", url=f"{site.named}/go?to={site.url}/page")).code == "private_address"
    assert (await bench.error("fetch_url", url=f"{site.named}/go?to=file:///nothing")).code == "invalid_url"
    assert site.visits == ["/go", "/go"]


@pytest.mark.parametrize("url", ["file:///nothing", "page.html", "http://", "http://[", "data:,x", ""])
async def test_only_web_addresses_get_as_far_as_asking(bench, url):
    assert (await bench.error("fetch_url", url=url)).code == "invalid_url"
    assert not bench.asked


@pytest.mark.parametrize(
    ("path", "code", "retry"),
    [
        ("/image", "binary", False),
        ("/zip", "binary", False),
        ("/charset", "encoding", False),
        ("/gone", "http_status", False),
        ("/busy", "http_status", True),
        ("/loop", "redirects", False),
    ],
)
async def test_failures(bench, site, path, code, retry):
    error = await bench.error("fetch_url", url=site.url + path)
    assert (error.code, error.retry) == (code, retry)


async def test_size_is_limited_after_decompression(bench, site):
    text, note = (await bench.call("fetch_url", url=f"{site.url}/huge")).splitlines()
    assert len(text) == download.MAX_BYTES
    assert "Only the first" in note


async def test_time_is_limited(bench, site, monkeypatch):
    monkeypatch.setattr(download, "SECONDS", 0.1)
    assert (await bench.error("fetch_url", url=f"{site.url}/slow")).code == "timeout"


async def test_a_port_that_does_not_listen(bench, site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert (
            await bench.error("fetch_url", url=f"http://127.0.0.1:{closed.getsockname()[1]}/")
        ).code == "unreachable"


async def test_a_stage_gets_no_partial_page(bench, site):
    bench.caller = None
    assert (await bench.error("fetch_url", url=f"{site.url}/huge")).code == "too_large"

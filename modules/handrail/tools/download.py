"""Getting a page as text for `fetch_url`, within limits of size and time, and only from allowed addresses."""

import asyncio
import re
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from html.parser import HTMLParser
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urljoin

import aiohttp
from yarl import URL

from handrail.base.text import one_line
from handrail.tools.tool import ToolError

MAX_BYTES = 2_000_000
MAX_REDIRECTS = 5
SECONDS = 30.0
_TEXT_TYPE = re.compile(r"^text/|json|[/+]xml$|javascript|yaml|toml|octet-stream")
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")
"""Not public, though Python before 3.11.10 says that most of it is."""

_UNSEEN = {"script", "style", "template", "svg", "noscript"}
_BLOCKS = {"p", "div", "br", "hr", "tr", "ul", "ol", "dt", "dd", "title", "table", "blockquote", "pre", "form"}
_BLOCKS |= {"article", "aside", "details", "figure", "footer", "header", "main", "nav", "section"}
_LINE_MARKS = {"li": "- "} | {f"h{level}": "#" * level + " " for level in range(1, 7)}


def web_address(text: str, base: URL | None = None) -> URL:
    with suppress(ValueError):
        url = base.join(URL(text)) if base else URL(text.strip())
        if url.scheme in ("http", "https") and url.host:
            return url
    raise ToolError("invalid_url", f"Can't fetch {one_line(text)!r}. Only full http:// and https:// addresses work.")


async def download(url: URL, allowed: Sequence[str]) -> tuple[str, bool]:
    """The page's text, and whether that is all of it."""
    try:
        async with asyncio.timeout(SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                async with _get(url, allowed) as response:
                    if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                        return await _text(response, url)
                    url = web_address(response.headers["Location"], url)
    except TimeoutError as error:
        raise ToolError("timeout", f"{url} took over {SECONDS:g} seconds. Try later.", retry=True) from error
    except (aiohttp.ClientError, OSError, ValueError) as error:
        reason = one_line(ascii(str(error))[1:-1], 200)
        raise ToolError("unreachable", f"Can't fetch {url}: {reason}. Check the address.", retry=True) from error
    raise ToolError("redirects", f"The address redirects more than {MAX_REDIRECTS} times. Use another source.")


@asynccontextmanager
async def _get(url: URL, allowed: Sequence[str]) -> AsyncIterator[aiohttp.ClientResponse]:
    """The address is checked as each socket is made, so a name can't resolve one way for the check and then another."""
    verdicts = []

    def checked_socket(candidate: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = candidate
        verdicts.append(may_connect(url.host or "", str(address[0]), allowed))
        if not verdicts[-1]:
            raise PermissionError("not a public address")
        return socket.socket(family, kind, protocol)

    connector = aiohttp.TCPConnector(socket_factory=checked_socket)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, headers={"User-Agent": "Handrail"}) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            yield response
    except aiohttp.ClientConnectorError as error:
        if verdicts and not any(verdicts):
            advice = "Only the user can allow it, with `fetch_allow` in the settings."
            raise ToolError("private_address", f"{url.host} is not a public address. {advice}") from error
        raise


async def _text(response: aiohttp.ClientResponse, url: URL) -> tuple[str, bool]:
    if response.status >= 400:
        retry = response.status >= 500 or response.status in (408, 429)
        advice = "Try later." if retry else "Check the address."
        raise ToolError("http_status", f"{url} answered with status {response.status}. {advice}", retry=retry)
    try:
        # Up to one byte past the limit, counted after decompression.
        body = await response.content.readexactly(MAX_BYTES + 1) if _TEXT_TYPE.search(response.content_type) else None
    except asyncio.IncompleteReadError as whole:
        body = whole.partial
    try:
        text = (body or b"")[:MAX_BYTES].decode(response.charset or "utf-8", "replace")
    except LookupError as error:
        raise ToolError("encoding", f"{url} names an unknown character set. Use another source.") from error
    if body is None or "\0" in text:
        raise ToolError("binary", f"{url} is not text. Download it with run_command and network.")
    if response.content_type in ("text/html", "application/xhtml+xml"):
        text = await asyncio.to_thread(readable, text, str(url))
    return text.removeprefix("\ufeff"), len(body) <= MAX_BYTES


def may_connect(host: str, address: str, allowed: Sequence[str]) -> bool:
    """Whether `address`, which `host` resolved to, is public or is among the `allowed` hosts and networks."""
    try:
        target = _unwrapped(ip_address(address))
    except ValueError:
        return False
    return _public(target) or any(_covers(entry.strip(), host, target) for entry in allowed)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """An IPv6 address that stands for an IPv4 one is judged as that."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        return address.is_global and address in _GLOBAL_UNICAST
    return address.is_global and not address.is_multicast and address not in _PROTOCOL_ASSIGNMENTS


def _covers(entry: str, host: str, address: IPv4Address | IPv6Address) -> bool:
    try:
        return address in ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return entry.lower().rstrip(".") == host.lower().rstrip(".")


def readable(html: str, url: str) -> str:
    """HTML as text that a model can read: headings, lists, links and code, without scripts and styles."""
    page = _Page(url)
    # Older parsers raise on an unknown `<![`, and `close` takes quadratic time on unclosed tags. A last tag flushes.
    page.feed(html.replace("<![", "<!-[") + "<p>")
    return "\n".join(page.lines)


class _Page(HTMLParser):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.lines: list[str] = []
        self._url = url
        self._words: list[str] = []
        self._mark = self._link = ""
        self._unseen = 0
        self._in_code = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen += tag in _UNSEEN
        if tag in _BLOCKS or tag in _LINE_MARKS:
            self._end_line()
            self._mark = _LINE_MARKS.get(tag, self._mark)
            self._in_code |= tag == "pre"
        elif tag in ("td", "th") and "".join(self._words[-3:]).strip():
            self.handle_data(" | ")
        elif tag == "img":
            self.handle_data(dict(attrs).get("alt") or "")
        elif tag == "a" and (target := dict(attrs).get("href")) and not target.startswith("#"):
            with suppress(ValueError):
                self._link = urljoin(self._url, target)

    def handle_endtag(self, tag: str) -> None:
        if tag in _UNSEEN:
            self._unseen = max(self._unseen - 1, 0)
        elif tag in _BLOCKS or tag in _LINE_MARKS:
            self._end_line()
            self._in_code &= tag != "pre"
        elif tag == "a":
            if self._link.startswith(("http:", "https:")):
                self.handle_data(f" ({self._link})")
            self._link = ""

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._words.append(data)

    def _end_line(self) -> None:
        text, self._words = "".join(self._words), []
        if text.strip():
            self.lines.append(self._mark + (text.strip("\r\n") if self._in_code else re.sub(r"\s+", " ", text).strip()))
            self._mark = ""

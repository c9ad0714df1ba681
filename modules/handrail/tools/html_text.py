"""HTML as text that a model can read: headings, lists, links and code, without scripts and styles."""

import contextlib
import re
from html.parser import HTMLParser
from urllib.parse import urljoin

_UNSEEN = {"script", "style", "template", "svg", "noscript"}
_BLOCKS = {"p", "div", "br", "hr", "tr", "ul", "ol", "dt", "dd", "title", "table", "blockquote", "pre", "form"}
_BLOCKS |= {"article", "aside", "details", "figure", "footer", "header", "main", "nav", "section"}
_LINE_MARKS = {"li": "- "} | {f"h{level}": "#" * level + " " for level in range(1, 7)}


def readable(html: str, url: str) -> str:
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
            with contextlib.suppress(ValueError):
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

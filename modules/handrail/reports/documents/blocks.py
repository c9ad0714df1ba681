"""The blocks of a document, such as headings and tables, from which every format is written."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

Align = Literal["left", "center", "right"]


@dataclass(frozen=True)
class TextSpan:
    text: str
    """A line feed in it is a line break."""
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str = ""
    """An http, https or mailto address, percent-encoded."""
    cites: str = ""
    """The `anchor` of a paragraph in the same document."""


Spans = tuple[TextSpan, ...]


@dataclass(frozen=True)
class Heading:
    level: int
    """1 is the document's title."""
    spans: Spans


@dataclass(frozen=True)
class Paragraph:
    spans: Spans
    anchor: str = ""


@dataclass(frozen=True)
class Banner:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Quote:
    blocks: tuple["Block", ...]


@dataclass(frozen=True)
class ListBlock:
    start: int | None
    """None for bullets."""
    items: tuple[tuple["Block", ...], ...]


@dataclass(frozen=True)
class TableBlock:
    aligns: tuple[Align, ...]
    rows: tuple[tuple[Spans, ...], ...]
    """The header first."""


@dataclass(frozen=True)
class Rule:
    pass


Block = Heading | Paragraph | Banner | Code | Quote | ListBlock | TableBlock | Rule


@dataclass(frozen=True)
class Composed:
    title: str
    chinese: bool
    mark: str
    """The word for the top of every page. Empty unless the report is a draft."""
    blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Style:
    """How a paragraph looks on a page. Lengths are in points."""

    size: float = 10.5
    bold: bool = False
    colour: str = "#000000"
    fill: str = ""
    align: Align = "left"
    indent: float = 0
    bars: tuple[float, ...] = ()
    """Where the quotes that it is in have their lines."""
    before: float = 0
    after: float = 7


def text_of(spans: Spans) -> str:
    return "".join(span.text for span in spans)


def texts_in(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        match block:
            case Heading(_, spans) | Paragraph(spans):
                yield text_of(spans)
            case Banner(text) | Code(text):
                yield text
            case Quote(inner):
                yield from texts_in(inner)
            case ListBlock(_, items):
                yield from texts_in(inner for item in items for inner in item)
            case TableBlock(_, rows):
                yield from (text_of(cell) for row in rows for cell in row)

"""Setting text in a PDF. ReportLab's own paragraphs are not used: they read markup, which can name a file or an
address, and they break either English or Chinese well, not the two together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.platypus import Flowable

from handrail.base.markdown import is_wide
from handrail.reports.documents.blocks import Align, Spans, TextSpan
from handrail.reports.documents.typefaces import Typefaces

_NEVER_FIRST = frozenset("，。、；：！？）》」』】”’…%,.;:!?)]")
_NEVER_LAST = frozenset("（《「『【“‘([")
_LEADING = 1.5
_LINK = "#1F4E9E"


@dataclass(frozen=True)
class Style:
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


class Piece(NamedTuple):
    text: str
    font: str
    width: float
    span: TextSpan


Line = list[Piece]


def set_lines(spans: Spans, style: Style, room: float, faces: Typefaces) -> list[Line]:
    lines: list[Line] = [[]]
    used = 0.0
    for word in _words(_pieces(spans, style, faces)):
        parts = [word] if sum(piece.width for piece in word) <= room else [[piece] for piece in word]
        for part in parts:
            width, text = sum(piece.width for piece in part), part[0].text
            if text == "\n" or (lines[-1] and used + width > room):
                lines.append([])
                used = 0
                if text in ("\n", " "):
                    continue
            lines[-1] += part
            used += width
    return lines


def _pieces(spans: Spans, style: Style, faces: Typefaces) -> Iterator[Piece]:
    for given in spans:
        span = replace(given, bold=given.bold or style.bold)
        variant = "Bold" * span.bold + "Oblique" * span.italic
        standard = ("Courier" if span.code else "Helvetica") + (variant and f"-{variant}")
        for text, font in faces.runs(span.text):
            yield Piece(text, font or standard, stringWidth(text, font or standard, style.size), span)


def _words(pieces: Iterator[Piece]) -> Iterator[Line]:
    """The pieces in groups that a line may not be broken inside. A space is a group of its own."""
    word: Line = []
    for piece in pieces:
        if word and _may_break(word[-1].text, piece.text):
            yield word
            word = []
        word.append(piece)
    if word:
        yield word


def _may_break(before: str, after: str) -> bool:
    if before in " \n" or after in " \n":
        return True
    return is_wide(before + after) and after not in _NEVER_FIRST and before not in _NEVER_LAST


class TextFlowable(Flowable):
    def __init__(self, lines: list[Line], style: Style, marker: Line | None = None, anchor: str = "") -> None:
        super().__init__()
        self._lines, self._style, self._marker, self._anchor = lines, style, marker or [], anchor
        self._leading = style.size * _LEADING
        self.height = len(lines) * self._leading
        self.spaceBefore, self.spaceAfter = style.before, style.after

    def wrap(self, aW: float, aH: float) -> tuple[float, float]:
        self.width = aW
        return aW, self.height

    def split(self, aW: float, aH: float) -> list[Flowable]:
        count = math.floor(aH / self._leading)
        if not 2 <= count < len(self._lines):
            return []
        first = TextFlowable(self._lines[:count], self._style, self._marker, self._anchor)
        return [first, TextFlowable(self._lines[count:], self._style)]

    def draw(self) -> None:
        canvas, style = self.canv, self._style
        if self._anchor:
            canvas.bookmarkHorizontal(self._anchor, 0, self.height)
        if style.fill:
            canvas.setFillColor(style.fill)
            canvas.rect(style.indent - 4, -2, self.width - style.indent + 8, self.height + 4, stroke=0, fill=1)
        canvas.setFillColor("#C8CCD2")
        for bar in style.bars:
            canvas.rect(bar, 0, 2, self.height, stroke=0, fill=1)
        top = self.height - style.size * 1.1
        self._draw_line(self._marker, style.indent - 5 - sum(piece.width for piece in self._marker), top)
        for index, line in enumerate(self._lines):
            spare = self.width - style.indent - sum(piece.width for piece in line)
            x = style.indent + {"left": 0, "center": spare / 2, "right": spare}[style.align]
            self._draw_line(line, x, top - index * self._leading)

    def _draw_line(self, line: Line, x: float, y: float) -> None:
        canvas, size = self.canv, self._style.size
        for (font, span), group in groupby(line, lambda piece: (piece.font, piece.span)):
            pieces = list(group)
            end = x + sum(piece.width for piece in pieces)
            colour = _LINK if span.link or span.cites else self._style.colour
            canvas.saveState()
            canvas.setFillColor(colour)
            canvas.setStrokeColor(colour)
            canvas.setLineWidth(size / 32)
            text = canvas.beginText(x, y)
            text.setFont(font, size)
            if not font.startswith(("Helvetica", "Courier")):  # The others come in one weight, and upright.
                text.setTextRenderMode(2 if span.bold else 0)
                text.setTextTransform(1, 0, 0.2 * span.italic, 1, x, y)
            text.textOut("".join(piece.text for piece in pieces))
            canvas.drawText(text)
            if span.struck:
                canvas.line(x, y + size * 0.3, end, y + size * 0.3)
            canvas.restoreState()
            if span.link:
                canvas.linkURL(span.link, (x, y - 2, end, y + size), relative=1)
            elif span.cites:
                canvas.linkRect("", span.cites, (x, y - 2, end, y + size), relative=1)
            x = end

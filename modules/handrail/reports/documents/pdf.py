"""Blocks to PDF, on A4.

ReportLab's own paragraphs are not used: they read markup, which can name a file or an address, and they break either
English or Chinese well, not the two together.
"""

import io
import math
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from handrail.base.markdown import is_wide
from handrail.reports.documents import blocks as b
from handrail.reports.documents.blocks import Spans, Style, TextSpan
from handrail.reports.documents.columns import PADDING, Band, fit
from handrail.reports.documents.typefaces import Typefaces

_NEVER_FIRST = frozenset("，。、；：！？）》」』】”’…%,.;:!?)]")
_NEVER_LAST = frozenset("（《「『【“‘([")
_LEADING = 1.5
_LINK = "#1F4E9E"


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


class TextFlowable(platypus.Flowable):
    def __init__(self, lines: list[Line], style: Style, marker: Line | None = None, anchor: str = "") -> None:
        super().__init__()
        self._lines, self._style, self._marker, self._anchor = lines, style, marker or [], anchor
        self._leading = style.size * _LEADING
        self.height = len(lines) * self._leading
        self.spaceBefore, self.spaceAfter = style.before, style.after

    def wrap(self, aW: float, aH: float) -> tuple[float, float]:
        self.width = aW
        return aW, self.height

    def split(self, aW: float, aH: float) -> list[platypus.Flowable]:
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


_MARGIN = 62
_ROOM = A4[0] - 2 * _MARGIN
_DEEPEST = _ROOM / 2
_TALLEST_HEADER = 200
"""A table's header that is taller than this is not repeated: it would leave no room for rows."""
_HEADINGS = {1: 21, 2: 15, 3: 12.5}
_WARNING = Style(bold=True, colour="#A32014")
_NOT_EMBEDDED = "No Chinese font is embedded in this file. If text is missing, open it in a viewer that has one."

_one_at_a_time = threading.Lock()
"""ReportLab's table of fonts is global."""


def write(document: b.Composed) -> bytes:
    data, text = io.BytesIO(), document.mark + "".join(b.texts_in(document.blocks))
    with _one_at_a_time, Typefaces(text, document.chinese) as faces:
        typesetter = _Typesetter(faces)
        story = list(typesetter.blocks(document.blocks, Style()))
        if faces.relies_on_viewer:
            story.append(typesetter.text((TextSpan(_NOT_EMBEDDED),), Style(size=8, colour="#555555", before=12)))

        def decorate(canvas: Canvas, _: object) -> None:
            number = typesetter.text((TextSpan(str(canvas.getPageNumber())),), Style(size=9, align="center"))
            mark = typesetter.text((TextSpan(document.mark),), replace(_WARNING, align="right"))
            for lines, y in ((number, _MARGIN / 2), (mark, A4[1] - _MARGIN * 0.7)):
                lines.wrap(_ROOM, _MARGIN)
                lines.drawOn(canvas, _MARGIN, y)

        frame = platypus.Frame(_MARGIN, _MARGIN, _ROOM, A4[1] - 2 * _MARGIN, 0, 0, 0, 0)
        platypus.BaseDocTemplate(
            data,
            pagesize=A4,
            pageTemplates=[platypus.PageTemplate(frames=[frame], onPage=decorate)],
            title=document.title,
            author="",
            subject="",
            creator="Handrail",
        ).build(story or [platypus.Spacer(1, 1)])
    return data.getvalue()


class _Typesetter:
    def __init__(self, faces: Typefaces) -> None:
        self._faces = faces

    def text(self, spans: Spans, style: Style, marker: str = "", anchor: str = "", room: float = _ROOM) -> TextFlowable:
        [bullet] = set_lines((TextSpan(marker),), style, _ROOM, self._faces)
        return TextFlowable(set_lines(spans, style, room - style.indent, self._faces), style, bullet, anchor)

    def blocks(self, blocks: Iterable[b.Block], style: Style) -> Iterator[platypus.Flowable]:
        for block in blocks:
            yield from self._block(block, style)

    def _block(self, block: b.Block, style: Style) -> Iterator[platypus.Flowable]:
        match block:
            case b.Heading(level, spans):
                yield platypus.CondPageBreak(90)
                yield self.text(spans, replace(style, size=_HEADINGS.get(level, 11), bold=True, before=14, after=5))
            case b.Paragraph(spans, anchor):
                if anchor:
                    yield platypus.CondPageBreak(50)
                yield self.text(spans, replace(style, after=2) if anchor else style, anchor=anchor)
            case b.Banner(text):
                yield self.text((TextSpan(text),), replace(_WARNING, fill="#FDECEA", before=8, after=10))
            case b.Code(text):
                boxed = replace(style, size=9, fill="#F3F4F6", before=9, after=10)
                yield self.text((TextSpan(text, code=True),), boxed)
            case b.Quote(blocks):
                bars = (*style.bars, style.indent + 2)
                yield from self.blocks(blocks, replace(_indented(style, 12), bars=bars, colour="#444444"))
            case b.ListBlock():
                yield from self._listing(block, style)
            case b.TableBlock():
                yield from map(self._table, fit(block, _ROOM))
            case b.Rule():
                yield platypus.HRFlowable(width="100%", thickness=0.5, spaceBefore=6, spaceAfter=10)

    def _listing(self, listing: b.ListBlock, style: Style) -> Iterator[platypus.Flowable]:
        digits = len(str((listing.start or 0) + len(listing.items)))
        inner = replace(_indented(style, 12 + 6 * digits), after=3)
        for index, item in enumerate(listing.items):
            marker = "•" if listing.start is None else f"{listing.start + index}."
            first, rest = (item[0].spans, item[1:]) if item and isinstance(item[0], b.Paragraph) else ((), item)
            yield self.text(first, inner, marker)
            yield from self.blocks(rest, inner)
        yield platypus.Spacer(1, style.after - inner.after)

    def _table(self, band: Band) -> platypus.Flowable:
        cells = [
            [
                self.text(cell, Style(band.size, bold=not index, align=align, after=0), room=width - 2 * PADDING)
                for cell, align, width in zip(row, band.table.aligns, band.widths, strict=True)
            ]
            for index, row in enumerate(band.table.rows)
        ]
        whole = ((0, 0), (-1, -1))
        return platypus.LongTable(
            cells,
            colWidths=band.widths,
            repeatRows=int(max(cell.height for cell in cells[0]) < _TALLEST_HEADER),
            splitInRow=1,
            spaceBefore=6,
            spaceAfter=10,
            style=[
                ("GRID", *whole, 0.5, "#B8BDC5"),
                ("VALIGN", *whole, "TOP"),
                ("LEFTPADDING", *whole, PADDING),
                ("RIGHTPADDING", *whole, PADDING),
                ("BACKGROUND", (0, 0), (-1, 0), "#EEF0F3"),
            ],
        )


def _indented(style: Style, by: float) -> Style:
    return replace(style, indent=min(style.indent + by, _DEEPEST))

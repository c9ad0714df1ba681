"""Blocks to PDF, on A4."""

import io
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace

from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas

from handrail.reports.documents import blocks as b
from handrail.reports.documents.columns import PADDING, Band, fit
from handrail.reports.documents.pdf_text import Style, TextFlowable, set_lines
from handrail.reports.documents.typefaces import Typefaces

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
            story.append(typesetter.text((b.TextSpan(_NOT_EMBEDDED),), Style(size=8, colour="#555555", before=12)))

        def decorate(canvas: Canvas, _: object) -> None:
            number = typesetter.text((b.TextSpan(str(canvas.getPageNumber())),), Style(size=9, align="center"))
            mark = typesetter.text((b.TextSpan(document.mark),), replace(_WARNING, align="right"))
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

    def text(
        self, spans: b.Spans, style: Style, marker: str = "", anchor: str = "", room: float = _ROOM
    ) -> TextFlowable:
        [bullet] = set_lines((b.TextSpan(marker),), style, _ROOM, self._faces)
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
                yield self.text((b.TextSpan(text),), replace(_WARNING, fill="#FDECEA", before=8, after=10))
            case b.Code(text):
                yield self.text(
                    (b.TextSpan(text, code=True),), replace(style, size=9, fill="#F3F4F6", before=9, after=10)
                )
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

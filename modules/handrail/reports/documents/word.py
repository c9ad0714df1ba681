"""Blocks to DOCX, on A4, with Word's own headings, lists and tables so that the file can be edited further."""

import io
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt, RGBColor
from docx.styles.style import ParagraphStyle
from docx.text.paragraph import Paragraph

from handrail.reports.documents import blocks as b
from handrail.reports.documents.columns import Band, fit

_MARGIN = Mm(22)
_ROOM = (Mm(210) - 2 * _MARGIN) / Pt(1)
_STEP = 20
_DEEPEST = 200
_LONG_CELL = 150
"""In characters. Only a row with a cell this long may break across pages."""
_ALIGNS = {"left": WD_ALIGN_PARAGRAPH.LEFT, "center": WD_ALIGN_PARAGRAPH.CENTER, "right": WD_ALIGN_PARAGRAPH.RIGHT}


def write(document: b.Composed) -> bytes:
    writer = _Writer(document)
    writer.blocks(document.blocks, "Normal", 0)
    writer.file.save(data := io.BytesIO())
    return data.getvalue()


def _add(parent: Any, tag: str, **attributes: object) -> Any:
    """Append an XML element that python-docx has no call for. Word wants children in the schema's order."""
    parent.append(child := OxmlElement(f"w:{tag}", {qn(f"w:{name}"): str(it) for name, it in attributes.items()}))
    return child


class _Writer:
    def __init__(self, document: b.Composed) -> None:
        self.file = docx.Document()
        self._ids = count(1000)
        self._styles: dict[str, str] = {}
        self._define_styles()
        about = self.file.core_properties
        about.title, about.author, about.comments = document.title[:255], "", ""
        about.created = about.modified = datetime.now(UTC)
        page = self.file.sections[0]
        page.page_width, page.page_height = Mm(210), Mm(297)
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
        if document.mark:
            mark = page.header.paragraphs[0]
            mark.alignment, run = WD_ALIGN_PARAGRAPH.RIGHT, mark.add_run(document.mark)
            run.bold, run.font.color.rgb = True, RGBColor.from_string("A32014")

    def _define_styles(self) -> None:
        self._define("Normal", b.Style()).paragraph_format.line_spacing = 1.15
        self._define("Title", b.Style(21, bold=True))
        for level, size in enumerate((15, 12.5, 11, 11, 11), 1):
            self._define(f"Heading {level}", b.Style(size, bold=True)).paragraph_format.space_before = Pt(14)
        self._define("List Paragraph", b.Style(after=3))
        self._define("Notice", b.Style(bold=True, colour="#A32014", fill="#FDECEA"))
        self._define("Code", b.Style(9, fill="#F3F4F6")).font.name = "Courier New"
        self._define("Table Text", b.Style(9.5, after=2)).paragraph_format.space_before = Pt(2)
        self._define("Quote", b.Style(colour="#444444"), border="left")
        self._define("Rule", b.Style(4), border="bottom")
        for language in self.file.styles.element.xpath("w:docDefaults//w:lang"):
            language.set(qn("w:eastAsia"), "zh-CN")

    def _define(self, name: str, look: b.Style, border: str = "") -> ParagraphStyle:
        styles = self.file.styles
        style: ParagraphStyle = styles[name] if name in styles else styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        if name != "Normal":
            style.base_style = styles["Normal"]
        if border:
            edges = _add(style.element.get_or_add_pPr(), "pBdr")
            _add(edges, border, val="single", sz=12, space=6, color="C8CCD2")
        if look.fill:
            _add(style.element.get_or_add_pPr(), "shd", val="clear", fill=look.fill[1:])
        style.paragraph_format.space_after = Pt(look.after)
        style.element.get_or_add_rPr().clear()  # The template's theme fonts would outrank these.
        font = style.font
        font.name, font.size, font.bold = "Arial", Pt(look.size), look.bold
        font.color.rgb = RGBColor.from_string(look.colour[1:])
        style.element.rPr.rFonts.set(qn("w:eastAsia"), "Microsoft YaHei")
        self._styles[name] = style.style_id
        return style

    def blocks(self, blocks: Iterable[b.Block], style: str, indent: int) -> None:
        for block in blocks:
            self._block(block, style, min(indent, _DEEPEST))

    def _block(self, block: b.Block, style: str, indent: int) -> None:
        match block:
            case b.Heading(level, spans):
                self._paragraph(spans, "Title" if level == 1 else f"Heading {level - 1}", indent)
            case b.Paragraph(spans, anchor):
                paragraph = self._paragraph(spans, style, indent)
                if anchor:
                    paragraph.paragraph_format.space_after = Pt(2)
                    _add(paragraph._p, "bookmarkStart", id=(number := next(self._ids)), name=f"_{anchor}")
                    _add(paragraph._p, "bookmarkEnd", id=number)
            case b.Banner(text):
                self._paragraph((b.TextSpan(text),), "Notice", indent)
            case b.Code(text):
                self._paragraph((b.TextSpan(text),), "Code", indent)
            case b.Quote(blocks):
                self.blocks(blocks, "Quote", indent + _STEP)
            case b.ListBlock():
                self._listing(block, style, indent + _STEP)
            case b.TableBlock():
                for band in fit(block, _ROOM):
                    self._table(band)
            case b.Rule():
                self._paragraph((), "Rule", indent)

    def _paragraph(self, spans: b.Spans, style: str, indent: int) -> Paragraph:
        paragraph = self.file.add_paragraph()
        if indent:
            paragraph.paragraph_format.left_indent = Pt(indent)
        self._fill(paragraph, spans, style)
        return paragraph

    def _fill(self, paragraph: Paragraph, spans: b.Spans, style: str) -> None:
        paragraph._p.style = self._styles[style]
        for span in spans:
            run = paragraph.add_run(span.text)
            for name, on in (("bold", span.bold), ("italic", span.italic), ("strike", span.struck)):
                if on:
                    setattr(run.font, name, True)
            if span.code:
                run.font.name = "Courier New"
            if span.link or span.cites:
                run.font.color.rgb = RGBColor.from_string("1F4E9E")
                link = _add(paragraph._p, "hyperlink", **({"anchor": f"_{span.cites}"} if span.cites else {}))
                if span.link:
                    target = self.file.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
                    link.set(qn("r:id"), target)
                link.append(run._r)

    def _listing(self, listing: b.ListBlock, style: str, indent: int) -> None:
        number, style = self._numbering(listing.start), "List Paragraph" if style == "Normal" else style
        for item in listing.items:
            first, rest = (item[0].spans, item[1:]) if item and isinstance(item[0], b.Paragraph) else ((), item)
            paragraph = self._paragraph(first, style, indent)
            paragraph.paragraph_format.first_line_indent = Pt(-_STEP)
            numbered = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            _add(numbered, "ilvl", val=0)
            _add(numbered, "numId", val=number)
            self.blocks(rest, style, indent)

    def _numbering(self, start: int | None) -> int:
        """Define a numbering for one list. With a shared one, Word would count on from the list before."""
        numbering, number = self.file.part.numbering_part.element, next(self._ids)
        numbering.insert(0, scheme := _add(numbering, "abstractNum", abstractNumId=number))
        level = _add(scheme, "lvl", ilvl=0)
        _add(level, "start", val=start or 0)
        _add(level, "numFmt", val="bullet" if start is None else "decimal")
        _add(level, "lvlText", val="•" if start is None else "%1.")
        _add(_add(numbering, "num", numId=number), "abstractNumId", val=number)
        return number

    def _table(self, band: Band) -> None:
        table = self.file.add_table(0, len(band.widths), "Table Grid")
        table.autofit = False
        for column, width in zip(table.columns, band.widths, strict=True):
            column.width = Pt(width)
        for index, cells in enumerate(band.table.rows):
            row = table.add_row()
            if all(len(b.text_of(cell)) < _LONG_CELL for cell in cells):
                _add(row._tr.get_or_add_trPr(), "cantSplit")
            if not index:
                _add(row._tr.get_or_add_trPr(), "tblHeader")
            for cell, spans, align in zip(row.cells, cells, band.table.aligns, strict=True):
                [paragraph] = cell.paragraphs
                self._fill(paragraph, spans if index else tuple(replace(it, bold=True) for it in spans), "Table Text")
                paragraph.alignment = _ALIGNS[align]
                for run in paragraph._p.xpath(".//w:r"):
                    run.get_or_add_rPr().sz_val = Pt(band.size)
                if not index:
                    paragraph.paragraph_format.keep_with_next = True
                    _add(cell._tc.get_or_add_tcPr(), "shd", val="clear", fill="EEF0F3")
        self._paragraph((), "Table Text", 0)  # Word joins tables that touch.

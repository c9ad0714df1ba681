import io
import random
import re
import socket
import sys
import zipfile
from html import unescape

import docx
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.ttLib import TTFont
from markdown_it import MarkdownIt
from pypdf import PdfReader
from reportlab.pdfbase import pdfmetrics

from handrail.base.errors import UsageError
from handrail.reports.documents import ReportDocument, build, check_available, typefaces
from handrail.reports.documents.blocks import texts_in
from handrail.reports.documents.parsing import read
from handrail.reports.evidence import EvidenceItem

FORMATS = ("md", "docx", "pdf")
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
"""It allows HTML and images."""


@pytest.fixture(autouse=True)
def fonts(tmp_path, monkeypatch):
    """A machine with no font, until a test puts one here."""
    monkeypatch.setattr(typefaces, "FOLDERS", (str(tmp_path),))
    return tmp_path


def item(id="E1", source="notes.md", excerpt="Prices fell.", verified=True):
    return EvidenceItem(id=id, claim="A claim.", source=source, excerpt=excerpt, verified=verified, stage="research")


def made(format, text, **more):
    return build(ReportDocument(**{"title": "Sales", "text": text} | more), format)


def pages(data):
    return PdfReader(io.BytesIO(data)).pages


def part(data, name="word/document.xml"):
    return zipfile.ZipFile(io.BytesIO(data)).read(name).decode()


def squeezed(text):
    return "".join(text.split())


def shown(format, data):
    """What a reader sees, without white space."""
    if format == "pdf":
        return squeezed("".join(page.extract_text().removeprefix(str(n)) for n, page in enumerate(pages(data), 1)))
    markup = part(data) if format == "docx" else VIEWER.render(data.decode())
    return squeezed(unescape(re.sub("<[^>]*>", "", markup)))


def links(format, data):
    if format == "pdf":
        notes = [note.get_object() for page in pages(data) for note in page.get("/Annots", [])]
        return {note["/A"]["/URI"] for note in notes if "/A" in note}
    if format == "docx":
        return {it.target_ref for it in docx.Document(io.BytesIO(data)).part.rels.values() if it.is_external}
    return set(re.findall('(?:href|src)="(.*?)"', VIEWER.render(data.decode())))


def table(*rows):
    return "\n".join(f"|{'|'.join(row)}|" for row in [rows[0], ["-"] * len(rows[0]), *rows[1:]])


@pytest.mark.parametrize("format", FORMATS)
def test_a_report_has_one_title_its_sources_and_labels_in_its_language(format):
    sources = (item(), item("E2", "rivals.md", "Half price.", verified=False))
    english = shown(format, made(format, "# Sales\n\nThey **fell** [E1, E2].", sources=sources))
    assert "SalesTheyfell[E1,E2].Sources[E1]notes.md(verified)Pricesfell.[E2]rivals.md(notverified)Half" in english
    assert english.count("Sales") == 1 and "DRAFT" not in english
    chinese = shown(format, made(format, "**结论：**销售下降[E2]。", title="周报", sources=sources[1:], draft=True))
    assert "周报草稿：本报告尚未通过检查。结论：销售下降[E2]。来源[E2]rivals.md（未核实）" in chinese


@pytest.mark.parametrize("format", FORMATS)
def test_markup_stays_text_and_nothing_is_fetched_or_read(format, tmp_path):
    (private := tmp_path / "private.txt").write_text("Not for the report")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.png"
        literal = [
            f'<img src="{url}"/><img src="{private}"/>',
            "<script>alert(1)</script><font size=99>",
            f'<w:fldSimple w:instr="INCLUDETEXT {private}"/>',
            "[click](javascript:alert(1))",
            f"[E1]: {url}",
        ]
        marked = f"![a chart]({url}) ![a file]({private}) [up](../x) [site](https://example.com/) a\x00\x1b\ufffe&#11;b"
        whole = " ".join([*literal, f"![x]({url})"])
        data = made(format, "\n\n".join([*literal, marked]), title=whole, sources=(item(source=whole, excerpt=whole),))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    text = shown(format, data)
    assert [text.count(squeezed(it)) for it in literal] == [4] * len(literal)
    assert squeezed(f"a chart ![a file]({private}) [up](../x) site") in text and "Notforthereport" not in text
    assert links(format, data) == {"https://example.com/"}


def test_any_text_gives_markdown_with_no_markup_of_its_own_and_the_same_words():
    bits = [*"*_`~[]()!<>|#-+=:&\\ \n", "\n\n", "**", "1. ", "> ", "a", "中", "：", "[E1]", "](http://a.b)", "<b>"]
    bits += ["&lt;", "&#10;", "\n|a|b|\n|-|-|\n", "\n```\n", "\\<i>", "!\\[x\\]\\(y)"]
    chance = random.Random(7)
    for _ in range(150):
        text = "".join(chance.choices(bits, k=25))
        data = made("md", text, title="")
        assert not re.search(r"<(?:img|b|i)\b", VIEWER.render(data.decode())), text
        words = re.sub("[^a中]", "", "".join(texts_in(read(text))))
        assert re.sub("[^a中]", "", shown("md", data)) == words, text
        excerpt = made("md", "", title="", sources=(item(excerpt=text),))
        assert shown("md", excerpt).endswith("(verified)" + squeezed(text)), text


def test_a_pdf_keeps_every_cell_on_the_page_and_repeats_the_header_and_the_mark():
    rows = [["Region", "Note"], ["North", " ".join(f"w{n}x" for n in range(1500))], ["South", "y" * 300]]
    found = pages(made("pdf", table(*rows), draft=True))
    texts, starts = [page.extract_text() for page in found], []
    assert len(texts) > 1 and all("Region" in text and "DRAFT" in text for text in texts)
    assert re.findall(r"w(\d+)x", "".join(texts)) == [str(n) for n in range(1500)]
    assert "".join(texts).count("y") == 300 and max(map(len, re.findall("y+", "".join(texts)))) < 100
    [wide] = pages(made("pdf", table([f"Quarter{n}" for n in range(30)], [f"{n},000.00" for n in range(30)])))
    text = wide.extract_text(visitor_text=lambda text, outer, inner, *_: starts.append(outer[4] + inner[4]))
    assert {f"{n},000.00" for n in range(30)} <= set(text.split()) and max(starts) < 500


def test_a_docx_is_made_of_words_own_parts():
    text = "## Why\n\n3. a [E1]\n4. b\n\n" + table(["地区", "Note"], ["华东", "long " * 80])
    data = made("docx", text, sources=(item(),), draft=True)
    file = docx.Document(io.BytesIO(data))
    assert [it.style.name for it in file.paragraphs[:4]] == ["Title", "Notice", "Heading 1", "List Paragraph"]
    assert file.sections[0].header.paragraphs[0].text == "DRAFT"
    narrow, wide = (cell.width.mm for cell in file.tables[0].rows[1].cells)
    assert narrow * 3 < wide and narrow + wide == pytest.approx(166, abs=0.5)
    assert all(it in part(data) for it in ("<w:tblHeader/>", 'w:anchor="_E1"', 'w:name="_E1"'))
    assert '<w:start w:val="3"/>' in part(data, "word/numbering.xml")


@pytest.mark.parametrize("format", FORMATS)
def test_nesting_of_any_depth_is_written(format):
    text = "> " * 60 + "quoted\n\n" + "- " * 30 + "listed\n\n" + "*" * 2000 + "starred" + "*" * 2000
    text = shown(format, made(format, text + "\n\n" + "> " * 300 + "deepest"))
    assert all(word in text for word in ("quoted", "listed", "starred", "deepest"))


def install_font(path, chars, embedding=0):
    """With PostScript outlines, as Noto Sans CJK has. Each glyph is a triangle."""
    pen, names = T2CharStringPen(1000, None), [".notdef", *(f"g{ord(char)}" for char in chars)]
    pen.moveTo((100, 0))
    pen.lineTo((900, 0))
    pen.lineTo((500, 700))
    pen.closePath()
    builder = FontBuilder(1000, isTTF=False)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap({ord(char): f"g{ord(char)}" for char in chars})
    builder.setupCFF("Triangles", {}, {name: pen.getCharString() for name in names}, {})
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 100)))
    builder.setupHorizontalHeader()
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular"})
    builder.setupOS2(fsType=embedding)
    builder.save(path)


def embedded(page):
    fonts = [font.get_object() for font in page["/Resources"]["/Font"].values()]
    return [font["/FontDescriptor"]["/FontFile2"].get_data() for font in fonts if "/FontDescriptor" in font]


def test_an_installed_font_is_embedded_and_no_line_starts_with_a_comma(fonts):
    (fonts / "NotoSansCJK-Regular.ttc").write_bytes(b"damaged")
    install_font(fonts / "NotoSansCJKsc-Regular.otf", "销售，")
    [page] = pages(made("pdf", "销售，" * 60 + "\n\n销" + "销售，" * 60 + "\n\n销售" + "销售，" * 60))
    [data] = embedded(page)
    assert (100, 900, 700) in {(it.xMin, it.xMax, it.yMax) for it in outlines(data)}
    text = page.extract_text()
    assert text.count("，") == 180 and "\n，" not in text and "No Chinese font" not in text
    assert not any(name.startswith("Embedded") for name in pdfmetrics.getRegisteredFontNames())


def outlines(data):
    glyphs = TTFont(io.BytesIO(data))["glyf"]
    return [glyphs[name] for name in glyphs.glyphOrder if glyphs[name].numberOfContours]


def test_a_pdf_says_so_when_no_font_may_be_embedded(fonts):
    install_font(fonts / "NotoSansCJKsc-Regular.otf", "销售", embedding=2)
    data = made("pdf", "销售 😀")
    assert "销售[U+1F600]NoChinesefontisembedded" in shown("pdf", data) and not embedded(pages(data)[0])
    assert shown("pdf", made("pdf", "5 → 3 ≥ 2")).endswith("Sales5→3≥2")


def test_without_the_extra_only_markdown_is_written(monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    check_available(["md", "pdf"])
    with pytest.raises(UsageError, match="DOCX needs the `reports` extra"):
        made("docx", "Text.")

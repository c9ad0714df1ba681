"""A report as a file.

The writer's Markdown is read once into plain blocks (`parsing`), and the title, the draft mark and the source list are
put around them (`compose`). Each format then writes those blocks, escaping as it goes. A block has no way to hold
markup, an image or a file's name, so no format can be made to run, fetch or include anything.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from typing import Literal

from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail.reports.documents.blocks import Banner, Block, Composed, Heading, Paragraph, Quote, TextSpan, text_of
from handrail.reports.evidence import EvidenceItem

Format = Literal["md", "docx", "pdf"]
_WRITERS = {"md": "markdown", "docx": "word", "pdf": "pdf"}
_PACKAGES = {"docx": ("docx",), "pdf": ("reportlab", "fontTools")}


class ReportDocument(Value):
    title: str
    text: str
    """Markdown with citations, and no source list."""
    sources: tuple[EvidenceItem, ...] = ()
    draft: bool = False
    problems: tuple[str, ...] = ()
    """Why a check refused the draft."""
    language: str | None = None
    """A name or a tag. Without one, the text decides."""


_LABELS = {
    "mark": ("DRAFT", "草稿"),
    "notice": ("DRAFT: this report has not passed its checks.", "草稿：本报告尚未通过检查。"),
    "sources": ("Sources", "来源"),
    "verified": ("(verified)", "（已核实）"),
    "unverified": ("(not verified)", "（未核实）"),
}
"""Each in English and in Chinese."""


def compose(document: ReportDocument) -> Composed:
    from handrail.reports.documents.parsing import printable, read

    def line(text: str) -> str:
        return " ".join(printable(text).split())

    chinese = _is_chinese(document)
    labels, title = {name: texts[chinese] for name, texts in _LABELS.items()}, line(document.title)
    blocks: list[Block] = [Heading(1, (TextSpan(title),))] if title else []
    if document.draft:
        blocks.append(Banner(labels["notice"]))
        if document.problems:
            blocks.append(Quote(tuple(Paragraph((TextSpan(line(it)),)) for it in document.problems)))
    blocks += _under(title, read(document.text, {item.id for item in document.sources}))
    if document.sources:
        blocks.append(Heading(2, (TextSpan(labels["sources"]),)))
    for item in document.sources:
        verdict = TextSpan(labels["verified" if item.verified else "unverified"], bold=not item.verified)
        entry = (TextSpan(f"[{line(item.id)}]", bold=True), TextSpan(f" {line(item.source)} "), verdict)
        blocks.append(Paragraph(entry, anchor=line(item.id)))
        if excerpt := "\n".join(filter(None, map(line, item.excerpt.splitlines()))):
            blocks.append(Quote((Paragraph((TextSpan(excerpt),)),)))
    return Composed(title, chinese, labels["mark"] if document.draft else "", tuple(blocks))


def _is_chinese(document: ReportDocument) -> bool:
    if document.language:
        return bool(re.search(r"^zh\b|^zh_|chinese|mandarin|中文|汉语|漢語", document.language, re.IGNORECASE))
    text = document.title + document.text
    han, kana, words = (len(re.findall(kind, text)) for kind in ("[\u4e00-\u9fff]", "[\u3040-\u30ff]", "[A-Za-z]+"))
    return han > words + 10 * kana


def _under(title: str, blocks: tuple[Block, ...]) -> Iterator[Block]:
    """The text's blocks, with its headings moved below the title and without a repeat of the title."""
    if blocks and isinstance(blocks[0], Heading) and text_of(blocks[0].spans).casefold() == title.casefold():
        blocks = blocks[1:]
    lower = any(isinstance(block, Heading) and block.level == 1 for block in blocks)
    for block in blocks:
        yield replace(block, level=min(block.level + 1, 6)) if lower and isinstance(block, Heading) else block


def check_available(formats: Iterable[str]) -> None:
    lacking = [name.upper() for name in formats if not all(map(find_spec, _PACKAGES.get(name, ())))]
    if lacking:
        raise UsageError(
            f"Writing {' and '.join(lacking)} needs the `reports` extra: "
            "run `pip install '.[reports]'` in Handrail's folder, or ask only for `md`."
        )


def build(document: ReportDocument, format: Format) -> bytes:
    """The file's bytes. This blocks, for up to seconds: call it in a thread."""
    check_available([format])
    data: bytes = import_module(f"{__name__}.{_WRITERS[format]}").write(compose(document))
    return data

"""Blocks to Markdown. It is written afresh, so that it is as harmless in a viewer that allows HTML and images."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from handrail.base.text import fence_for
from handrail.reports.documents import blocks as b

# Brackets make nothing unless `(` or `:` follows, so citations are left as they were written.
_SPECIAL = re.compile(r"[\\`*<~|]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|(?<=\])[(:]")
_OPENS_BLOCK = re.compile(r"^ *(\d+(?=[.)](?: |$))|(?=[#>=+:-]))", re.MULTILINE)
_MARKS = {"bold": "**", "italic": "*", "struck": "~~"}
_RULERS = {"left": "---", "center": ":---:", "right": "---:"}
_PUNCTUATION = "：，。；！？、（）“”「」《》【】"


def write(document: b.Composed) -> bytes:
    return (_blocks(document.blocks) + "\n").encode()


def _blocks(blocks: Iterable[b.Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: b.Block) -> str:
    match block:
        case b.Heading(level, spans):
            return "#" * level + " " + re.sub("#$", r"\\#", _line(spans))
        case b.Paragraph(spans):
            lines = filter(None, map(str.strip, _inline(spans).split("\n")))
            return "  \n".join(_OPENS_BLOCK.sub(r"\1\\", line) for line in lines)
        case b.Banner(text):
            return f"> **{text}**"
        case b.Code(text):
            fence = fence_for(text)
            return f"{fence}\n{text}\n{fence}"
        case b.Quote(blocks):
            return _prefixed(_blocks(blocks), "> ", "> ")
        case b.ListBlock(start, items):
            markers = ["- " if start is None else f"{start + index}. " for index in range(len(items))]
            return "\n".join(
                _prefixed(_blocks(item), marker, " " * len(marker)) for marker, item in zip(markers, items, strict=True)
            )
        case b.TableBlock(aligns, rows):
            cells = [[_cell(cell) for cell in row] for row in rows]
            cells.insert(1, [_RULERS[align] for align in aligns])
            return "\n".join(f"| {' | '.join(row)} |" for row in cells)
        case b.Rule():
            return "***"


def _prefixed(text: str, first: str, rest: str) -> str:
    return first + text.replace("\n", "\n" + rest)


def _line(spans: b.Spans) -> str:
    return _inline(spans).replace("\n", " ")


def _cell(spans: b.Spans) -> str:
    """A table's cell. A table takes one backslash off each bar before it reads a cell, even in code."""
    return _line(spans).replace("|", "\\|") if any(span.code for span in spans) else _line(spans)


def _inline(spans: b.Spans) -> str:
    text = ""
    for link, group in groupby(spans, lambda span: span.link):
        inner = _marked(list(group), list(_MARKS), bool(link))
        if link:
            address = link.replace("(", "%28").replace(")", "%29")
            text = (text[:-1] + "\\!" if text.endswith("!") else text) + f"[{inner}]({address})"
        else:
            text += inner
    return text


def _marked(spans: Sequence[b.TextSpan], styles: list[str], in_link: bool) -> str:
    if not styles:
        return "".join(_plain(tuple(group), in_link) for _, group in groupby(spans, lambda span: span.code))
    groups = [(on, list(group)) for on, group in groupby(spans, lambda span: getattr(span, styles[0]))]
    parts = ["", *(_marked(group, styles[1:], in_link) for _, group in groups), ""]
    for index, (on, _) in enumerate(groups, 1):
        if on:
            parts[index] = _wrapped(parts[index], _MARKS[styles[0]], parts[index - 1][-1:], parts[index + 1][:1])
    return "".join(parts)


def _wrapped(text: str, mark: str, before: str, after: str) -> str:
    """Put emphasis marks around the text. They count only if they touch no space, nor punctuation by a letter."""
    rest = text.lstrip(" \n" + _PUNCTUATION * before.isalnum())
    core = rest.rstrip(" \n" + _PUNCTUATION * after.isalnum())
    return f"{text.removesuffix(rest)}{mark}{core}{mark}{rest.removeprefix(core)}" if core else text


def _plain(spans: b.Spans, in_link: bool) -> str:
    text = b.text_of(spans)
    if spans[0].code:
        fence, pad = fence_for(text, 1), " " * ("`" in text)
        return f"{fence}{pad}{text}{pad}{fence}"
    text = _SPECIAL.sub(r"\\\g<0>", text)
    return re.sub(r"[\[\]]", r"\\\g<0>", text) if in_link else text

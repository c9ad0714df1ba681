"""Parsing Markdown into blocks. An image becomes its description."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from handrail.base.markdown import FaithfulParser
from handrail.reports.documents import blocks as b

_LINE_ENDS = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
# What XML can't hold, and the controls that show text in another order than it has.
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CITED = re.compile(r"(E\d+)(?=(?:\s*[,;，、]\s*E\d+){0,50}\s*\])")
_ALIGNS: dict[object, b.Align] = {"text-align:center": "center", "text-align:right": "right"}


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", _LINE_ENDS.sub("\n", text)).expandtabs(4)


def read(text: str, anchors: Collection[str] = ()) -> tuple[b.Block, ...]:
    tokens = FaithfulParser().parse(printable(text))
    # Inline tokens are kept out of the tree, which is built by recursion: emphasis nests without limit.
    for token in tokens:
        token.meta["inline"], token.children = token.children or [], None
    return _blocks(SyntaxTreeNode(tokens).children, anchors)


def _blocks(nodes: Iterable[SyntaxTreeNode], anchors: Collection[str]) -> tuple[b.Block, ...]:
    return tuple(_block(node, anchors) for node in nodes)


def _block(node: SyntaxTreeNode, anchors: Collection[str]) -> b.Block:
    match node.type:
        case "heading":
            return b.Heading(int(node.tag[1]), _spans(node, anchors))
        case "fence" | "code_block":
            return b.Code(node.content.rstrip("\n"))
        case "blockquote":
            return b.Quote(_blocks(node.children, anchors))
        case "bullet_list" | "ordered_list":
            start = int(node.attrs.get("start", 1)) if node.type == "ordered_list" else None
            return b.ListBlock(start, tuple(_blocks(item.children, anchors) for item in node.children))
        case "table":
            rows = [row for part in node.children for row in part.children]
            aligns = tuple(_ALIGNS.get(cell.attrs.get("style"), "left") for cell in rows[0].children)
            return b.TableBlock(aligns, tuple(tuple(_spans(cell, anchors) for cell in row.children) for row in rows))
        case "hr":
            return b.Rule()
    return b.Paragraph(_spans(node, anchors))


def _spans(node: SyntaxTreeNode, anchors: Collection[str]) -> b.Spans:
    spans = _styled(node.children[0].meta["inline"], b.TextSpan(""))
    return tuple(part for span in spans for part in _cited(span, anchors) if part.text)


def _styled(tokens: list[Token], outer: b.TextSpan) -> Iterator[b.TextSpan]:
    styles = [outer]
    for token in tokens:
        style = styles[-1]
        match token.type:
            case "strong_open":
                styles.append(replace(style, bold=True))
            case "em_open":
                styles.append(replace(style, italic=True))
            case "s_open":
                styles.append(replace(style, struck=True))
            case "link_open":
                styles.append(replace(style, link=str(token.attrs["href"])))
            case "strong_close" | "em_close" | "s_close" | "link_close":
                styles.pop()
            case "image":
                yield from _styled(token.children or [], style)
            case "softbreak" | "hardbreak":
                yield replace(style, text="\n")
            case _:
                yield replace(style, text=printable(token.content), code=token.type == "code_inline")


def _cited(span: b.TextSpan, anchors: Collection[str]) -> Iterator[b.TextSpan]:
    parts = [span.text] if span.code or span.link else _CITED.split(span.text)
    for index, part in enumerate(parts):
        yield replace(span, text=part, cites=part if index % 2 and part in anchors else "")

"""Rust keeps tests among the code: `#[test]` functions, `#[cfg(test)]` items and doc examples. This moves them."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import tree_sitter_rust
from markdown_it import MarkdownIt
from tree_sitter import Language, Node, Parser

_RUST = Language(tree_sitter_rust.language())
_MARKDOWN = MarkdownIt().disable("inline")
_HOLD_ITEMS = ("mod_item", "impl_item", "trait_item", "foreign_mod_item")
_HOLD_FIELDS = ("struct_item", "enum_item", "union_item", "enum_variant")
_COMMENTS = ("line_comment", "block_comment")
_TEST = re.compile(rb"#\[(?:\w+::)*(?:test|rstest|test_case|quickcheck|proptest|\w+_test)[\](]")
_FOR_TESTS = re.compile(rb"#!?\[cfg\((?:(?:doc)?test|all\((?:[^()]*,|.*\),)?(?:doc)?test[,)].*)\)\]")
_ASSERTION = re.compile(rb"(?:macro_rules!\s*|(?:pub\S*\s+)?use\b[^;]*\b)(?:r#)?assert(?:_eq|_ne)?\s*[,;{}(\[]")
"""A definition or an import that takes the place of a standard assertion."""
_RUST_FENCE = re.compile(r"rust|ignore.*|should_panic|no_run|compile_fail|edition\d+|test_harness|standalone_crate")

Edit = tuple[int, int, bytes]
"""A stretch of the source, and what takes its place."""


@dataclass
class Item:
    """An item, a field or a whole file."""

    node: Node
    before: list[Node]
    """Its attributes and doc comments."""

    @property
    def start(self) -> int:
        return (self.before or [self.node])[0].start_byte

    @property
    def body(self) -> Node | None:
        if self.node.parent is None:
            return self.node
        return self.node.child_by_field_name("body") if self.node.type in _HOLD_ITEMS + _HOLD_FIELDS else None

    @cached_property
    def inner(self) -> list[Node]:
        """The attributes and doc comments that are written inside it."""
        return [it for it in (self.body.named_children if self.body else ()) if _is_inner(it)]

    @cached_property
    def items(self) -> dict[tuple[bytes, int], "Item"]:
        """What it holds. A key names the same item in another version of the file."""
        items, before, counts = {}, list[Node](), Counter[bytes]()
        for node in self.body.named_children if self.body else ():
            if node.type == "attribute_item" or node.child_by_field_name("outer"):
                before.append(node)
            elif node.type not in _COMMENTS and not _is_inner(node):
                item, before = Item(node, before), []
                if node.type == "empty_statement":
                    continue
                parts = filter(
                    None, map(node.child_by_field_name, ("trait", "type") if node.type == "impl_item" else ["name"])
                )
                name = b"%d %s %s" % (item.is_rig, node.type.encode(), b" ".join(map(_text, parts)) or _text(node))
                counts[name] += 1
                items[name, counts[name]] = item
        return items

    @property
    def is_test(self) -> bool:
        return self.node.type == "function_item" and any(_TEST.match(_packed(it)) for it in self.before)

    @property
    def is_plain_module(self) -> bool:
        """Whether it is a module that depends on no feature or platform."""
        conditions = (re.match(rb"#!?\[cfg\((?!test\))", _packed(it)) for it in self.before + self.inner)
        return self.node.type in ("source_file", "mod_item") and not any(conditions)

    @cached_property
    def is_rig(self) -> bool:
        if self.node.type in ("field_declaration", "enum_variant"):
            return False
        if self.node.type in ("macro_invocation", "expression_statement") and b"#[test]" in _text(self.node):
            return not _text(self.node).startswith((b"cfg_if", b"cfg_select"))
        if self.node.type in ("macro_definition", "use_declaration") and _ASSERTION.match(_text(self.node)):
            return True
        return self.is_test or any(_FOR_TESTS.fullmatch(_packed(it)) for it in self.before + self.inner)

    @property
    def end(self) -> int:
        following = self.node.next_sibling
        return (following if following and following.type in (";", "empty_statement") else self.node).end_byte

    @property
    def top(self) -> int:
        """Where the first thing that it holds can go."""
        if self.inner:
            return self.inner[-1].end_byte
        return self.body.start_byte + 1 if self.body and self.node.parent else 0


def with_old_tests(old: bytes, new: bytes) -> bytes:
    """`new`, with the tests of `old` in place of its own. The tests of a module that `new` lacks are left out."""
    before, now = _parsed(old), _parsed(new)
    if before.is_rig or now.is_rig:
        return old if before.is_rig else new
    merged, position = [], 0
    for start, end, text in sorted(_edits(before, now, old, new), key=lambda it: it[:2]):
        merged += [new[position:start], text]
        position = end
    return b"".join([*merged, new[position:]])


def with_tests(source: bytes, tests: bytes) -> bytes | None:
    """The source with more tests, beside one that it has. None if it has none that is sure to be compiled."""
    level = [_parsed(source)]
    while level:
        level = [item for it in level if it.is_plain_module for item in it.items.values()]
        if found := next((it for it in level if it.is_test), None):
            return source[: found.end] + tests + source[found.end :]
    return None


def _edits(before: Item | None, now: Item, old: bytes, new: bytes) -> Iterator[Edit]:
    yield from _doc_edits(before.before if before else [], now.before, now.start, b"/// Documented.")
    yield from _doc_edits(before.inner if before else [], now.inner, now.top, b"//! Documented.")
    old_items = before.items if before else {}
    old_rig = [old[it.start : it.end] for it in old_items.values() if it.is_rig]
    new_rig = [it for it in now.items.values() if it.is_rig]
    if old_rig != [new[it.start : it.end] for it in new_rig]:
        yield from ((it.start, it.end, b"") for it in new_rig)
        # A macro is seen only below its definition, so each item goes back below the one that it followed.
        place = now.top
        for key, item in old_items.items():
            if item.is_rig:
                place = max(place, now.items[key].start) if key in now.items else place
                yield place, place, b"\n%s\n" % old[item.start : item.end]
            elif key in now.items:
                place = max(place, now.items[key].end)
    for key, item in now.items.items():
        if not item.is_rig:
            yield from _edits(old_items.get(key), item, old, new)


def _doc_edits(old: list[Node], new: list[Node], place: int, stand_in: bytes) -> Iterator[Edit]:
    """If the examples differ, the old documentation is put back. `stand_in` keeps `deny(missing_docs)` content."""
    old, new = (
        [it for it in nodes if it.type in _COMMENTS or re.match(rb"#!?\[(cfg_attr\(.*?,)?doc=", _packed(it))]
        for nodes in (old, new)
    )
    if [*map(_text, old)] != [*map(_text, new)] and _examples(old) != _examples(new):
        place = new[0].start_byte if new else place
        yield place, place, b"\n%s\n" % (b"\n".join(_text(it).rstrip() for it in old) or stand_in)
        yield from ((it.start_byte, it.end_byte, b"") for it in new)


def _examples(docs: list[Node]) -> list[tuple[str, str] | bytes]:
    """A `doc` attribute may include a file, so all of it counts."""
    comments = (it.child_by_field_name("doc") for it in docs if it.type in _COMMENTS)
    text = "\n".join(_text(it).decode(errors="replace").rstrip() for it in comments if it)
    text = textwrap.dedent(
        re.sub(r"(?m)^ *\*(?= |$)", "", text) if any(it.type == "block_comment" for it in docs) else text
    )
    blocks = (
        (it for it in _MARKDOWN.parse(text) if it.type in ("fence", "code_block"))
        if re.search("```|~~~|    |\t", text)
        else ()
    )
    examples = [
        (it.info, it.content)
        for it in blocks
        if not it.info or any(map(_RUST_FENCE.fullmatch, re.split("[, ]+", it.info)))
    ]
    return [*examples, *(_text(it) for it in docs if it.type not in _COMMENTS)]


def _parsed(source: bytes) -> Item:
    return Item(Parser(_RUST).parse(source).root_node, [])


def _is_inner(node: Node) -> bool:
    return node.type == "inner_attribute_item" or (node.type in _COMMENTS and bool(node.child_by_field_name("inner")))


def _text(node: Node) -> bytes:
    return node.text or b""


def _packed(node: Node) -> bytes:
    return b"".join(_text(node).split())

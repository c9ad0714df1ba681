"""The syntax tree of a bash command, from tree-sitter."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node


def parse(command: str) -> "Node":
    """The root of the tree. Its offsets count bytes of `command.encode()`, and `has_error` says whether it is whole.

    The grammar is close to bash's own, but not the same: it takes a carriage return, an escaped space and an escaped
    line end for white space.
    """
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language())).parse(command.encode()).root_node

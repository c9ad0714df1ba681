"""Recognising a command line that does nothing but run programs with fixed arguments.

Permissions rest on the answer, so whatever is in doubt is not simple. The syntax tree finds the commands and their
words. Since its grammar differs from bash's in corners, each word, and all the text between words, must then also match
a pattern that bash can read in only one way.
"""

import re
import sys
from typing import TYPE_CHECKING

from handrail.tools.bash.syntax import parse

if TYPE_CHECKING:
    from tree_sitter import Node

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_SPACES = r"(?>(?:[ \t]++(?:\\\n)*)+)"
_BLANK_LINES = r"(?>(?:[ \t]*+(?:#[^\n]*+)?\n)*)[ \t]*+"
_LINE_END = rf"(?:{_SPACES}(?:#[^\n]*+)?)?(?:\n|\Z)"
_BEFORE_ALL = re.compile(_BLANK_LINES)
_BETWEEN_WORDS = re.compile(_SPACES)
_BETWEEN_COMMANDS = re.compile(rf"(?:{_SPACES}?(?:&&|;)(?>{_SPACES}?)|{_LINE_END}){_BLANK_LINES}")
_AFTER_ALL = re.compile(rf"(?:{_SPACES}?;|{_LINE_END}){_BLANK_LINES}")

_PIECE = re.compile(
    r"""
    (?P<folder>"\$(?:RUN_DIR|\{RUN_DIR\})(?:"(?=/)|/[\w./ -]*+")|\$(?:RUN_DIR|\{RUN_DIR\})(?=/))
    | (?P<bare>(?>(?:@\{[\w-]+\}|[\w@%+=:,./^!-]|(?<=[\w}^])[~\#]|[^\x00-\x7f\s])+))
    | \\(?P<escaped>[^\n])
    | '(?P<single>[^']*+)'
    | "(?P<double>(?>(?:[^"\\$`]++|\\.)*))"
    | "\$\(cat[ ]*<<[ ]*(?P<quote>['"])(?P<end>\w+)(?P=quote)\n
        (?P<document>(?>(?:(?!(?P=end))[^\n]*+(?<!\\)\n)*))
      (?P=end)\n[ \t]*\)"
    """,
    re.VERBOSE | re.DOTALL,
)
_TEXT = r"""[^'"`()\\$#]"""
_PAIRED = re.compile(rf"""(?>(?:{_TEXT}++|'[^']*+'|"{_TEXT}*+"|`{_TEXT}*+`|\({_TEXT}*+\)|(?<=\s)#[\w .,]*+\n)*)""")
"""The bash of macOS looks for the end of a `$(` by pairing quotes and brackets, even inside a here-document."""


def simple_commands(command: str) -> list[list[str]] | None:
    """The words of each command, if the text is only plain commands joined by `&&`, `;` or new lines. Otherwise None.

    A word must be literal: no variable, glob, `~` or substitution. There are two exceptions. A path in `$RUN_DIR`
    is given as written. And `"$(cat <<'EOF' ... )"`, which is how models quote a long text, stands for that text. It
    runs the `cat` that is on the PATH.
    """
    if _CONTROL.search(command) or (root := parse(command)).has_error:
        return None
    source, position, gap = command.encode(), 0, _BEFORE_ALL
    commands: list[list[str]] = []
    for node in _commands(root):
        words = []
        for child in node.children:
            word = _literal(source[child.start_byte : child.end_byte].decode())
            if word is None or not gap.fullmatch(source[position : child.start_byte].decode()):
                return None
            words.append(word)
            position, gap = child.end_byte, _BETWEEN_WORDS
        if "=" in words[0] or "$" in words[0] or words[0] == "!":
            return None
        commands.append(words)
        gap = _BETWEEN_COMMANDS
    return commands if commands and _AFTER_ALL.fullmatch(source[position:].decode()) else None


def _commands(root: "Node") -> list["Node"]:
    """The commands at the top of the tree, in order. Any other statement is left in the text between them."""
    found, pending = [], [root]
    while pending:
        node = pending.pop()
        if node.type == "command":
            found.append(node)
        elif node.type in ("program", "list"):
            pending += reversed(node.children)
    return found


def _literal(word: str) -> str | None:
    """What bash makes of a word, if that is always the same."""
    pieces, position = [], 0
    while position < len(word):
        if not (piece := _PIECE.match(word, position)):
            return None
        if (document := piece["document"]) is not None:
            if sys.platform == "darwin" and not _PAIRED.fullmatch(document):
                return None
            pieces.append(document.rstrip("\n"))
        elif piece["folder"]:
            pieces.append(piece["folder"].replace('"', ""))
        elif piece["double"]:
            pieces.append(re.sub(r'\\(?:\n|(["\\$`]))', r"\1", piece["double"]))
        else:
            pieces.append(piece["bare"] or piece["escaped"] or piece["single"] or "")
        position = piece.end()
    return "".join(pieces)

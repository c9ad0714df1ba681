"""Recognising a command line that does nothing but run programs with fixed arguments.

Permissions rest on the answer, so whatever is in doubt is not simple. Each word, and all the text between words,
must match a pattern that bash can read in only one way.
"""

import re
import sys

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
    | (?!(?<=\s)\\\s) \\(?P<escaped>[^\n])  # A person would not see a word that starts with an escaped space.
    | '(?P<single>[^']*+)'
    | "(?P<double>(?>(?:[^"\\$`]++|\\.)*))"
    | "\$\(cat[ ]*<<[ ]*(?P<quote>['"])(?P<end>\w+)(?P=quote)\n
        (?P<document>(?>(?:(?!(?P=end))[^\n]*+(?<!\\)\n)*))
      (?P=end)\n[ \t]*\)"
    """,
    re.VERBOSE | re.DOTALL,
)
_NO_PROGRAM = re.compile(
    r"!|if|then|elif|else|fi|case|esac|for|select|in|while|until|do|done|function|time|coproc"
    r"|declare|export|local|readonly|typeset|unset|unsetenv|.*[=$].*",
    re.DOTALL,
)
"""A first word that is one of bash's reserved words, or that sets or reads a variable."""
_TEXT = r"""[^'"`()\\$#]"""
_PAIRED = re.compile(rf"""(?>(?:{_TEXT}++|'[^']*+'|"{_TEXT}*+"|`{_TEXT}*+`|\({_TEXT}*+\)|(?<=\s)#[\w .,]*+\n)*)""")
"""The bash of macOS looks for the end of a `$(` by pairing quotes and brackets, even inside a here-document."""


def simple_commands(command: str) -> list[list[str]] | None:
    """The words of each command, if the text is only plain commands joined by `&&`, `;` or new lines. Otherwise None.

    A word must be literal: no variable, glob, `~` or substitution. There are two exceptions. A path in `$RUN_DIR`
    is given as written. And `"$(cat <<'EOF' ... )"`, which is how models quote a long text, stands for that text. It
    runs the `cat` that is on the PATH.
    """
    if _CONTROL.search(command):
        return None
    commands: list[list[str]] = []
    gap, starts_command = _BEFORE_ALL.match(command), True
    while gap and (found := _word_at(command, gap.end())):
        word, end = found
        if starts_command:
            if _NO_PROGRAM.fullmatch(word):
                return None
            commands.append([])
        commands[-1].append(word)
        if _AFTER_ALL.fullmatch(command, end):
            return commands
        gap = _BETWEEN_COMMANDS.match(command, end)
        gap, starts_command = gap or _BETWEEN_WORDS.match(command, end), bool(gap)
    return None


def _word_at(command: str, position: int) -> tuple[str, int] | None:
    """What bash makes of the literal text that starts at `position`, and where that ends. None if there is none."""
    pieces = []
    while piece := _PIECE.match(command, position):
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
    return ("".join(pieces), position) if pieces else None

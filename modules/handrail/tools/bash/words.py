"""Finding where a word of bash ends: past its quotes, expansions and substitutions."""

import re
from collections.abc import Callable

from handrail.tools.tool import ToolError

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_ORDINARY = re.compile(r"""[^ \t\n;&|<>()'"`$\\]+""")
_LITERAL = re.compile(r"""\\.|'[^']*'|\$'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`""", re.DOTALL)
_STATUS = re.compile(r"\$\{?\?")


class UnreadableCommandError(ToolError):
    def __init__(self, line: int) -> None:
        message = f"Handrail can't read line {line} as bash, so it could not tell whether a part of the command failed."
        super().__init__("unreadable_command", f"{message} Correct that line, or write it more simply.")


class Words:
    """A position in a command's text, which only moves forward."""

    def __init__(self, text: str, read_substitution: Callable[[], None]) -> None:
        """`read_substitution` is called just inside `$(` or `<(`, and must move past the `)`."""
        self.text = text
        self.at = 0
        self.statuses_read = 0
        """How many `$?` have been passed."""
        self._read_substitution = read_substitution

    def unreadable(self) -> UnreadableCommandError:
        return UnreadableCommandError(self.text.count("\n", 0, min(self.at, len(self.text) - 1)) + 1)

    def sees(self, *texts: str) -> bool:
        return self.text.startswith(texts, self.at)

    def take(self, pattern: re.Pattern[str]) -> str:
        """Move past the pattern, if it comes next, and give what it matched."""
        found = pattern.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found[0] if found else ""

    def skip_blanks(self) -> None:
        """Move past blanks and a comment, but not the end of the line."""
        self.take(_BLANKS)

    def word(self) -> str:
        """The next word as it is written, or nothing if an operator or the end comes first."""
        start = self.at
        while self.take(_ORDINARY) or self._quoted() or self._bracketed(start):
            pass
        return self.text[start : self.at].replace("\\\n", "")

    def skip_to(self, closer: str) -> None:
        """Move past the `closer` that matches a bracket or a double quote which has just been passed."""
        while not self.sees(closer):
            if self.at >= len(self.text):
                raise self.unreadable()
            if closer == ")" and self.sees("("):
                self.at += 1
                self.skip_to(")")
            elif (closer == '"' and self.sees("'", "$'")) or not self._quoted():
                self.at += 1
        self.at += 1

    def _quoted(self) -> bool:
        """Move past one escape, quotation or expansion, if one comes next."""
        if self.take(_LITERAL):
            return True
        if self.sees("\\", "'", "$'", "`"):
            raise self.unreadable()
        self.statuses_read += bool(_STATUS.match(self.text, self.at))
        if self.sees('"'):
            self.at += 1
            self.skip_to('"')
        elif self.sees("${", "$(("):
            self.at += 2
            self.skip_to("}" if self.text[self.at - 1] == "{" else ")")
        elif self.sees("$("):
            self.at += 2
            self._read_substitution()
        elif self.sees("$"):
            self.at += 2 if self.sees("$$") else 1
        else:
            return False
        return True

    def _bracketed(self, start: int) -> bool:
        """Move past a process substitution, an array or an extended glob, if one comes next."""
        before = self.text[self.at - 1] if self.at > start else " "
        if self.sees("<(", ">("):
            self.at += 2
            self._read_substitution()
        elif self.sees("(") and before == "=":
            self._array()
        elif self.sees("(") and before in "?*+@!":
            self.at += 1
            self.skip_to(")")
        else:
            return False
        return True

    def _array(self) -> None:
        self.at += 1
        while True:
            self.skip_blanks()
            if self.sees("\n", ")"):
                self.at += 1
                if self.text[self.at - 1] == ")":
                    return
            elif not self.word():
                raise self.unreadable()

"""Finding where a word of bash ends: past its quotes, expansions and substitutions."""

import re
from abc import ABC, abstractmethod

from handrail.tools.tool import ToolError

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_ORDINARY = re.compile(r"""[^ \t\n;&|<>()'"`$\\]+""")
_LITERAL = re.compile(r"""\\.|'[^']*'|\$'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`""", re.DOTALL)
_STATUS = re.compile(r"\$\{?\?")


class UnreadableCommandError(ToolError):
    def __init__(self, line: int) -> None:
        message = f"Handrail can't read line {line} as bash, so it could not tell whether a part of the command failed."
        super().__init__("unreadable_command", f"{message} Correct that line, or write it more simply.")


class WordScanner(ABC):
    """A position in a command's text, which only moves forward."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.statuses_read = 0
        """How many `$?` have been passed."""

    @abstractmethod
    def _substitution(self) -> None:
        """Called just inside `$(` or `<(`. It must move past the `)`."""

    def unreadable(self) -> UnreadableCommandError:
        return UnreadableCommandError(self.text.count("\n", 0, min(self.at, len(self.text) - 1)) + 1)

    def sees(self, *texts: str) -> bool:
        return self.text.startswith(texts, self.at)

    def skip(self, *texts: str) -> bool:
        """Move past the first of these texts that comes next, if one does."""
        found = next(filter(self.sees, texts), "")
        self.at += len(found)
        return bool(found)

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
        while not self.skip(closer):
            if self.at >= len(self.text):
                raise self.unreadable()
            if closer == ")" and self.skip("("):
                self.skip_to(")")
            elif (closer == '"' and self.sees("'", "$'")) or not self._quoted():
                self.at += 1

    def _quoted(self) -> bool:
        """Move past one escape, quotation or expansion, if one comes next."""
        if self.take(_LITERAL):
            return True
        if self.sees("\\", "'", "$'", "`"):
            raise self.unreadable()
        self.statuses_read += bool(_STATUS.match(self.text, self.at))
        if self.skip('"'):
            self.skip_to('"')
        elif self.skip("${"):
            self.skip_to("}")
        elif self.sees("$((") and self.skip("$("):
            self.skip_to(")")
        elif self.skip("$("):
            self._substitution()
        else:
            return self.skip("$$", "$")
        return True

    def _bracketed(self, start: int) -> bool:
        """Move past a process substitution, an array or an extended glob, if one comes next."""
        before = self.text[self.at - 1] if self.at > start else " "
        if self.skip("<(", ">("):
            self._substitution()
        elif before == "=" and self.skip("("):
            self._array()
        elif before in "?*+@!" and self.skip("("):
            self.skip_to(")")
        else:
            return False
        return True

    def _array(self) -> None:
        self.skip_blanks()
        while not self.skip(")"):
            if not (self.skip("\n") or self.word()):
                raise self.unreadable()
            self.skip_blanks()

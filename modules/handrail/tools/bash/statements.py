"""Where the statements, pipelines and commands of a bash script begin and end.

`strict` inserts text at these places, so they must be exactly bash's. Those of tree-sitter's grammar are not: with no
error it joins the lines of `a | b | c` and `d > f` into one command, and it refuses `python - <<EOF 2>&1 | tail`. This
follows the grammar in bash's manual, less `coproc`, and does not look into backticks.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

from handrail.tools.bash.words import WordScanner

_KEYWORD = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\]|-p)(?=(?:\\\n)*(?:[ \t\n;&|<>()]|\Z))")
_CLOSERS = frozenset({"then", "elif", "else", "fi", "do", "done", "esac", "}"})
_REDIRECTION = re.compile(r"(?:\d+|\{\w+\})?(?:<<<|<<-|<<|<>|<&|>>|>&|>\||[<>](?!\())|&>>?")
_AND_OR = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|(?!\|)&?")
_SEPARATOR = re.compile(r";(?![;&])|&")
_END_OF_CASE = re.compile(r";;&?|;&")
_BRACKETS = re.compile(r"\([ \t]*\)")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[.*?\])?\+?=")
_QUOTING = re.compile(r"""\\(.)|'([^']*)'|"([^"]*)\"""")
_SPACES = re.compile(r"(?:[ \t]|\\\n)+")
_LINE = re.compile(r"[^\n]*\n?")
_JOINED_LINE = re.compile(r"(?:[^\n\\]|\\.?)*\n?", re.DOTALL)

Block = list["Statement"]


@dataclass
class BashCommand:
    start: int
    end: int = 0
    kind: Literal["simple", "test", "group", "subshell", "if", "loop", "case", "function"] = "simple"
    assignments: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    """The words as they are written. A function has its name here, and `[[ … ]]` or `(( … ))` is one word."""
    word_starts: list[int] = field(default_factory=list)
    conditions: list[Block] = field(default_factory=list)
    bodies: list[Block] = field(default_factory=list)
    substitutions: list["Substitution"] = field(default_factory=list)
    redirections: list[str] = field(default_factory=list)
    reads_status: bool = False
    """It has `$?` in its own words or heredocs."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2] if self.kind == "simple" and self.words else ""


@dataclass
class Substitution:
    """What is inside `$( … )` or `<( … )`."""

    start: int
    block: Block
    end: int


@dataclass
class Pipeline:
    commands: list[BashCommand]
    pipe_ends: list[int]
    """The offset just after each `|`."""
    is_negated: bool


@dataclass
class Statement:
    """Pipelines that are joined by `&&` and `||`. It ends before its `;`, its comment and the text of its heredocs."""

    start: int
    pipelines: list[Pipeline]
    operators: list[str]
    is_background: bool = False

    @property
    def end(self) -> int:
        return self.pipelines[-1].commands[-1].end


class BashScript(WordScanner):
    """A parsed script. Raises `UnreadableCommandError` if the text can't be read."""

    def __init__(self, text: str) -> None:
        self.commands: list[BashCommand] = []
        """Every command of the script, at any depth."""
        super().__init__(text)
        self._current = BashCommand(0)
        self._heredocs: list[tuple[BashCommand, str, bool]] = []
        self._double_subshells: set[int] = set()
        try:
            self.statements = self._block()
        except RecursionError:
            raise self.unreadable() from None
        if self.at < len(text):
            raise self.unreadable()

    def _block(self) -> Block:
        block = Block()
        while True:
            self._skip_lines()
            if self.at >= len(self.text) or self.sees(")", ";;", ";&") or self._keyword() in _CLOSERS:
                return block
            block.append(self._statement())
            block[-1].is_background = self.take(_SEPARATOR) == "&"

    def _statement(self) -> Statement:
        statement = Statement(self.at, [self._pipeline()], [])
        while operator := self.take(_AND_OR):
            self._skip_lines()
            statement.operators.append(operator)
            statement.pipelines.append(self._pipeline())
        return statement

    def _pipeline(self) -> Pipeline:
        is_negated = False
        while prefix := self._accept("!", "time"):
            is_negated ^= prefix == "!"
            self._accept("-p")
        pipeline = Pipeline([self._command()], [], is_negated)
        while self.take(_PIPE):
            pipeline.pipe_ends.append(self.at)
            self._skip_lines()
            pipeline.commands.append(self._command())
        return pipeline

    def _command(self) -> BashCommand:
        outer = self._current
        command = self._current = BashCommand(self.at)
        self.commands.append(command)
        self._compound(command)
        if command.kind != "simple":
            command.end = self.at
        while self._redirection(command) or (command.kind == "simple" and self._argument(command)):
            command.end = self.at
        if command.kind == "simple" and len(command.words) == 1 and self.take(_BRACKETS):
            self._function(command)
        if not command.end:
            raise self.unreadable()
        self._current = outer
        return command

    def _argument(self, command: BashCommand) -> bool:
        start, word = self.at, self._word()
        if not command.words and _ASSIGNMENT.match(word):
            command.assignments.append(word)
        elif word:
            command.words.append(word)
            command.word_starts.append(start)
        return bool(word)

    def _redirection(self, command: BashCommand) -> bool:
        self.skip_blanks()
        if not (operator := self.take(_REDIRECTION).lstrip("0123456789")):
            return False
        self.skip_blanks()
        if not (target := self._word()):
            raise self.unreadable()
        if operator in ("<<", "<<-"):
            self._heredocs.append((command, target, operator == "<<-"))
        command.redirections.append(operator + target)
        return True

    def _compound(self, command: BashCommand) -> None:
        """Read the command up to its redirections, unless it is a simple one."""
        if arithmetic := self._arithmetic():
            command.kind, command.words = "test", [arithmetic]
        elif self.skip("("):
            command.kind, command.bodies = "subshell", [self._block_in_brackets()]
        match command.kind == "simple" and self._accept("{", "[[", "if", "while", "until", "for", "select", "case"):
            case "{":
                command.kind, command.bodies = "group", [self._block()]
                self._expect("}")
            case "[[":
                self._test(command)
            case "if":
                self._if(command)
            case "while" | "until":
                command.conditions = [self._block()]
                self._loop(command)
            case "for" | "select":
                self._for(command)
            case "case":
                self._case(command)
            case None if self._accept("function"):
                command.words = [self._word()]
                self.skip_blanks()
                self.take(_BRACKETS)
                self._function(command)

    def _arithmetic(self) -> str:
        """Move past `(( … ))`, if that comes next. `((a) | b)` is a subshell in a subshell."""
        start, before, known = self.at, self.statuses_read, len(self.commands)
        if start in self._double_subshells or not self.skip("(("):
            return ""
        self.skip_to(")")
        if not self.skip(")"):
            self._double_subshells.add(start)
            self.at, self.commands[known:], self._current.substitutions = start, [], []
            return ""
        self._current.reads_status |= self.statuses_read > before
        return self.text[start : self.at]

    def _test(self, command: BashCommand) -> None:
        while self._keyword() != "]]":
            if self.at >= len(self.text):
                raise self.unreadable()
            if not self._word():
                self.at += 1
            self.take(_SPACES)
        self.at += 2
        command.kind, command.words = "test", [self.text[command.start : self.at]]

    def _if(self, command: BashCommand) -> None:
        command.kind = "if"
        while not command.conditions or self._accept("elif"):
            command.conditions.append(self._block())
            self._expect("then")
            command.bodies.append(self._block())
        if self._accept("else"):
            command.bodies.append(self._block())
        self._expect("fi")

    def _for(self, command: BashCommand) -> None:
        if not self._arithmetic():
            self._word()
            self._skip_lines()
            if self._accept("in"):
                while self._word():
                    self.skip_blanks()
        self.skip_blanks()
        self.take(_SEPARATOR)
        self._skip_lines()
        self._loop(command)

    def _loop(self, command: BashCommand) -> None:
        if not (opener := self._accept("do", "{")):
            raise self.unreadable()
        command.kind, command.bodies = "loop", [self._block()]
        self._expect("done" if opener == "do" else "}")

    def _case(self, command: BashCommand) -> None:
        command.kind = "case"
        self._word()
        self._skip_lines()
        self._expect("in")
        self._skip_lines()
        while self._keyword() != "esac":
            self.skip("(")
            while not self.skip(")"):
                if not (self.take(_PIPE) or self.take(_SPACES) or self._word()):
                    raise self.unreadable()
            command.bodies.append(self._block())
            self.take(_END_OF_CASE)
            self._skip_lines()
        self._expect("esac")

    def _function(self, command: BashCommand) -> None:
        self._skip_lines()
        body = self._command()
        command.kind, command.end = "function", body.end
        command.bodies = [[Statement(body.start, [Pipeline([body], [], False)], [])]]

    def _substitution(self) -> None:
        """Parse a substitution. A heredoc from before it begins only after it, and its `$?` is not the outer one's."""
        waiting, self._heredocs, before = self._heredocs, [], self.statuses_read
        substitution = Substitution(self.at, self._block_in_brackets(), self.at - 1)
        self._current.substitutions.append(substitution)
        self._heredocs, self.statuses_read = waiting + self._heredocs, before

    def _block_in_brackets(self) -> Block:
        block = self._block()
        if not self.skip(")"):
            raise self.unreadable()
        return block

    def _word(self) -> str:
        before, word = self.statuses_read, self.word()
        self._current.reads_status |= self.statuses_read > before
        return word

    def _keyword(self) -> str | None:
        found = _KEYWORD.match(self.text, self.at)
        return found[0] if found else None

    def _accept(self, *keywords: str) -> str | None:
        if (keyword := self._keyword()) not in keywords:
            return None
        self.take(_KEYWORD)
        self.skip_blanks()
        return keyword

    def _expect(self, keyword: str) -> None:
        if self.take(_KEYWORD) != keyword:
            raise self.unreadable()

    def _skip_lines(self) -> None:
        """Move past blanks, comments and line ends, and the heredocs that begin at those."""
        self.skip_blanks()
        while self.skip("\n"):
            for heredoc in self._heredocs:
                self._skip_heredoc(*heredoc)
            self._heredocs = []
            self.skip_blanks()

    def _skip_heredoc(self, command: BashCommand, written: str, strips_tabs: bool) -> None:
        delimiter = _QUOTING.sub(r"\1\2\3", written)
        is_expanded = delimiter == written
        while line := self.take(_JOINED_LINE if is_expanded else _LINE):
            bare = (line.replace("\\\n", "") if is_expanded else line).removesuffix("\n")
            if (bare.lstrip("\t") if strips_tabs else bare) == delimiter:
                return
            command.reads_status |= is_expanded and "$?" in line.replace("\\$", "")

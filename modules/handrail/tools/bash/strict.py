r"""Rewriting a command that is judged by its status, so that it fails when any part of it does.

Bash gives only the status of the last command of the last line. `set -eo pipefail` is no cure: it lets a failed
`a && b` or `! a` through, fails `yes | head -1` and `cmd; test $? -eq 1`, and inverts `! cmd | grep -q x`. So the
text is kept as it is, on the same lines, and calls to a few functions are put into it:

    pytest | head -5    becomes    { pytest | RELAY | head -5; PIPE - "${PIPESTATUS[@]}"; }; { CHECK … || exit; }

- RELAY passes its input on. If the reader leaves early, it reads the rest itself, so that the writer ends with its
  own status and not with a broken pipe. Past `MAX_DRAINED_BYTES` it takes the writer for endless, like `yes`, and
  excuses it.
- PIPE gives the status of the first command of the pipeline that failed.
- CHECK names the line if the statement before it failed.
- SEARCH follows a search whose output is kept by `$( … )`, and turns "nothing found" into success.
- SUBSTITUTED follows a command such as `test` or `export`, and gives the status of the first `$( … )` in it that
  failed. Bash forgets those, so each is followed by an expansion that comes to nothing and notes `$?` on the way.

What the author tests for themselves, with `if`, `||` or `$?`, is left to them. The functions keep to bash 3.2.
"""

import re
import shlex
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto

from handrail.base.text import one_line
from handrail.tools.bash import idioms
from handrail.tools.bash.statements import BashCommand, BashScript, Block, Pipeline, Statement, Substitution
from handrail.tools.bash.words import UnreadableCommandError
from handrail.tools.tool import ToolError

MAX_DRAINED_BYTES = 32_000_000

_RELAY, _PIPE, _CHECK = "__handrail_relay", "__handrail_pipe", "__handrail_check"
_SEARCH, _SUBSTITUTED = "__handrail_search", "__handrail_substituted"
_FAILED = "__handrail_failed"
_NOTE_STATUS = f"${{__handrail_unset[{_FAILED}={_FAILED}?{_FAILED}:$?]-}}"
_THROUGH_RELAY = f" {_RELAY} | "
# Sending their own stderr nowhere keeps their insides out of the trace of `set -x`.
_FUNCTIONS = {
    _RELAY: f"""{{
        PATH=$PATH:/usr/bin:/bin;
        command cat && return 0;
        [ "$(command head -c {MAX_DRAINED_BYTES} | command wc -c)" -ge {MAX_DRAINED_BYTES} ] && return 99;
        return 0;
    }} 2>/dev/null""",
    # Its first argument has a letter for each writer, `s` for a search, and then `!` if the pipeline is negated. The
    # statuses of each writer and its relay follow, and last that of the reader.
    _PIPE: """{
        local rules=$1; shift;
        while [ $# -gt 1 ]; do
            case ${rules:0:1}:$1:$2 in
                ?:0:0|?:*:99|s:1:0|s:123:0) ;;
                *) case $rules in *!) return 0;; esac; return "$(($1 ? $1 : $2))";;
            esac;
            rules=${rules:1}; shift 2;
        done;
        return "$1";
    } 2>/dev/null""",
    # 123 is how `xargs` passes a 1 on.
    _SEARCH: """{
        local status=$?;
        case $status in 1|123) return 0;; esac;
        return "$status";
    } 2>/dev/null""",
    # Its first argument is `!` if the command is negated.
    _SUBSTITUTED: f"""{{
        local status=$? failed=${_FAILED};
        {_FAILED}=0;
        case $failed:$1 in 0:*) return "$status";; *!) return 0;; esac;
        return "$failed";
    }} 2>/dev/null""",
    # With no line for its first argument, it prints nothing.
    _CHECK: r"""{
        local status=$?;
        [ "$status" = 0 ] || [ -z "$1" ] || printf 'Line %s failed with status %s: %s\n' "$1" "$status" "$2" >&9;
        return "$status";
    } 9>&2 2>/dev/null""",
}
_BEGIN_EVAL, _END_EVAL = "begin eval", "end eval"
"""Markers among the insertions: what lies between them is quoted and given to `eval`."""
_RUN_DIR_FILE = re.compile(r"\$(?:RUN_DIR|\{RUN_DIR\})/([\w./-]+)")
_OWN_PATH = re.compile(r"(?<=\$)BASH_SOURCE\b|(?<=\$\{)BASH_SOURCE\b(\[0\])?")
_OPTION = re.compile(r"-[euvxo]+|pipefail")

ReadScript = Callable[[str], str | None]
"""Gives the text of a file by its name within $RUN_DIR, or None if there is none. It may raise `ToolError`."""


def strict(command: str, read_script: ReadScript = lambda _: None, *, prints_data: bool = False) -> str:
    """The script for bash to run in place of `command`. One with a single status comes back as it is.

    A script that it runs as `bash "$RUN_DIR/NAME"` is held to the same rules. With `prints_data`, printing `$?` counts
    as dealing with a failure. Raises `UnreadableCommandError` if the command can't be read.
    """
    try:
        return _Rewriter(command, read_script, prints_data, ()).result()
    except RecursionError:
        raise UnreadableCommandError(1) from None


class _Use(Enum):
    """What becomes of a status."""

    TESTED = auto()
    """The author's own `if`, `||` or `$?` deals with it."""
    JUDGED = auto()
    """Any but 0 fails the script."""
    FINAL = auto()
    """It is judged, and bash itself makes it the status of the script or the function."""


class _Output(Enum):
    """What becomes of a command's output."""

    SHOWN = auto()
    KEPT = auto()
    """It is in a `$( … )`, where a search may find nothing."""
    REQUIRED = auto()
    """It is in a `$( … )` whose status bash itself acts on, so a search must find something."""


class _Rewriter:
    def __init__(self, text: str, read_script: ReadScript, prints_data: bool, files: tuple[str, ...]) -> None:
        """`files` are the scripts that led to this text, which is the last of them."""
        self._text, self._read_script, self._prints_data, self._files = text, read_script, prints_data, files
        self._script = BashScript(text)
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self._insertions: list[tuple[int, str]] = []
        self._called: set[str] = set()
        self._options = {"errexit": True, "pipefail": True}
        self._has_own_pipefail = "pipefail" in text
        self._has_own_errexit = False
        self._output = _Output.SHOWN
        self._call_outputs: dict[str, set[_Output]] = {}
        self._definitions: dict[str, list[Block]] = {}
        # A name that is given to `trap` or `export -f` counts as a call too.
        self._unjudged_calls = Counter(word for it in self._script.commands if it.program for word in it.words)
        for command in self._script.commands:
            if command.kind == "function":
                self._definitions.setdefault(command.words[0], []).extend(command.bodies)
        self._quitters = {name for name, bodies in self._definitions.items() if idioms.quits(bodies[-1])}

    def result(self) -> str:
        statements = self._script.statements
        self._block(statements, _Use.FINAL)
        if len(statements) == 1 and [at for at, _ in self._insertions] == [statements[0].end] and not self._files:
            self._insertions, self._called = [], set()
        for command in self._script.commands:
            self._inline_script(command)
        functions = (
            f"{name}() {' '.join(body.split())}; " for name, body in _FUNCTIONS.items() if name in self._called
        )
        return "".join(functions) + f"{_FAILED}=0; " * (_SUBSTITUTED in self._called) + self._with_insertions()

    def _with_insertions(self) -> str:
        nesting, done = [list[str]()], 0
        for at, inserted in sorted(self._insertions, key=lambda it: (it[0], it[1] != _THROUGH_RELAY)):
            nesting[-1].append(self._text[done:at])
            done = at
            if inserted == _BEGIN_EVAL:
                nesting.append([])
            else:
                text = f"eval {shlex.quote(''.join(nesting.pop()))}" if inserted == _END_EVAL else inserted
                nesting[-1].append(text)
        return "".join([*nesting[0], self._text[done:]])

    def _block(self, block: Block, use: _Use) -> None:
        for statement, following in zip(block, [*block[1:], None], strict=False):
            self._note_options(statement.pipelines[0].commands[0])
            reader = idioms.first_command([following] if following else [])
            reads_pipe = reader and reader.kind != "function" and "PIPESTATUS" in self._text[reader.start : reader.end]
            if statement.is_background or reads_pipe or idioms.is_excused(statement):
                continue
            if following is None:
                self._statement(statement, use, ends_block=True)
                continue
            prints_data = self._prints_data or self._output is not _Output.SHOWN
            is_read = reader and reader.reads_status and (prints_data or not idioms.only_prints(following))
            is_tested = use is _Use.TESTED or is_read or not self._options["errexit"]
            self._statement(statement, _Use.TESTED if is_tested else _Use.JUDGED, ends_block=False)

    def _statement(self, statement: Statement, use: _Use, *, ends_block: bool) -> None:
        is_judged, is_guard = use is not _Use.TESTED, idioms.is_guard(statement, self._quitters)
        is_checked, last = is_judged and self._options["errexit"], statement.pipelines[-1]
        is_demanded = is_judged and idioms.is_demanded(statement, self._quitters)
        is_idle = len(last.commands) == 1 and idioms.is_idle(last.commands[0])
        checks_action = is_checked and is_guard and not is_idle
        if checks_action:
            self._insertions.append((last.commands[0].start, "{ "))
        # A pipeline is tested if any `||` comes after it.
        tested = max(
            (n + 1 for n, operator in enumerate(statement.operators) if is_guard or operator == "||"), default=0
        )
        for index, pipeline in enumerate(statement.pipelines):
            own_use = use if index >= tested else _Use.TESTED
            for command in pipeline.commands:
                command_use = _Use.TESTED if pipeline.is_negated else own_use
                self._command(command, command_use)
                if command.assignments and not command.words:
                    self._assignment(command, command_use, ends_statement=pipeline is last)
                elif idioms.hides_substitutions(command) and is_checked and (index >= tested or is_demanded):
                    self._substitutions(command, _Use.JUDGED, _Output.KEPT)
                    self._pass_on_failures(command, is_negated=pipeline.is_negated)
                elif pipeline is last and command_use is not _Use.TESTED:
                    self._excuse_search(command)
            # Nobody means to test the status of `tail`.
            if own_use is not _Use.TESTED or is_demanded or idioms.is_display(pipeline.commands[-1]):
                self._pipeline(pipeline)
        if is_checked and (checks_action or not is_idle):
            self._check(statement)
        if checks_action:
            self._insertions.append((statement.end, "; }"))
        # The loop or the `if` that this ends must not take an unmet guard for its own failure.
        is_harmless = is_idle or (is_guard and not idioms.is_retry(statement))
        if is_harmless and ends_block and use is _Use.JUDGED:
            self._insertions.append((statement.end, "; { :; }"))

    def _command(self, command: BashCommand, use: _Use) -> None:
        if command.kind == "function":
            return
        options = dict(self._options)
        for condition in command.conditions:
            self._block(condition, _Use.TESTED)
        for body in command.bodies:
            self._block(body, use)
        if command.kind in ("subshell", "simple"):
            self._options = options
        if use is not _Use.TESTED and command.program:
            self._call(command.words[0])

    def _assignment(self, command: BashCommand, use: _Use, *, ends_statement: bool) -> None:
        """Bash gives it the status of its last substitution. What fails by bash's own rules must still fail."""
        bash_goes_on = use is _Use.JUDGED and ends_statement and not self._has_own_errexit
        self._substitutions(command, use, _Output.KEPT if bash_goes_on else _Output.REQUIRED)
        if len(command.substitutions) > 1 and use is not _Use.TESTED and self._options["errexit"]:
            self._pass_on_failures(command, is_negated=False)

    def _substitutions(self, command: BashCommand, use: _Use, output: _Output) -> None:
        outer, options = self._output, self._options
        for substitution in self._expanded(command):
            self._output, self._options = output, dict(options)
            if not idioms.only_reads_file(substitution.block):
                self._substitution(substitution, use)
        self._output, self._options = outer, options

    def _expanded(self, command: BashCommand) -> list[Substitution]:
        """The command's `$( … )` substitutions. Nothing waits for the status of a `<( … )`."""
        return [it for it in command.substitutions if self._text[it.start - 2] == "$"]

    def _pass_on_failures(self, command: BashCommand, *, is_negated: bool) -> None:
        if substitutions := self._expanded(command):
            self._insertions.append((command.start, "{ "))
            self._insertions += [(it.end + 1, _NOTE_STATUS) for it in substitutions]
            self._insertions.append((command.end, f'; {_SUBSTITUTED} {"!" if is_negated else "-"} "$_"; }}'))
            self._called.add(_SUBSTITUTED)

    def _excuse_search(self, command: BashCommand) -> None:
        if self._output is _Output.KEPT and idioms.is_search(command) and not idioms.is_quiet(command):
            self._insertions += [(command.start, "{ "), (command.end, f" || {_SEARCH}; }}")]
            self._called.add(_SEARCH)

    def _substitution(self, substitution: Substitution, use: _Use) -> None:
        """Bash 5.2 loses a `;` that follows a heredoc within `$( … )`, but not within an `eval` there."""
        needs_eval = "<<" in self._text[substitution.start : substitution.end]
        self._insertions += [(substitution.start, _BEGIN_EVAL)] * needs_eval
        self._block(substitution.block, use)
        self._insertions += [(substitution.end, _END_EVAL)] * needs_eval

    def _call(self, name: str) -> None:
        """A function's lines are judged if every call of it is."""
        self._unjudged_calls[name] -= 1
        outer, outputs = self._output, self._call_outputs.setdefault(name, set())
        outputs.add(outer)
        if not self._unjudged_calls[name]:
            self._output = outer if len(outputs) == 1 else _Output.SHOWN
            for body in self._definitions.get(name, ()):
                self._command(body[0].pipelines[0].commands[0], _Use.FINAL)
            self._output = outer

    def _pipeline(self, pipeline: Pipeline) -> None:
        *writers, reader = commands = pipeline.commands
        if not (writers and self._options["pipefail"]):
            return
        if any(map(idioms.is_endless, writers)) and not all(
            it.program in ("tail", "tee", "cat") for it in commands[1:]
        ):
            return
        negates_reader = pipeline.is_negated and not idioms.is_display(reader)
        # Finding nothing is an empty list to `sort` or `wc`, but a failure if the matches were only to be shown.
        last_use = max((index for index, it in enumerate(commands) if not idioms.is_display(it)), default=0)
        searches_may_miss = negates_reader or not self._has_own_pipefail
        rules = "".join(
            "s" if searches_may_miss and index < last_use and idioms.is_search(writer) else "-"
            for index, writer in enumerate(writers)
        )
        self._insertions.append((writers[0].start, "{ "))
        self._insertions += [(end, _THROUGH_RELAY) for end in pipeline.pipe_ends]
        self._insertions.append((reader.end, f'; {_PIPE} {rules}{"!" * negates_reader} "${{PIPESTATUS[@]}}"; }}'))
        self._called |= {_RELAY, _PIPE}

    def _check(self, statement: Statement) -> None:
        line = str(bisect_right(self._line_starts, statement.start))
        place = _quoted(f"{line} of {self._files[-1]}") if self._files else line
        # Within `$( … )`, the statement around it names the failure.
        place = place if self._output is _Output.SHOWN else "''"
        shown = one_line(self._text[statement.start : min(statement.end, statement.start + 400)], 80)
        # As the last argument, `$_` is the same after the call as it was before.
        self._insertions.append((statement.end, f'; {{ {_CHECK} {place} {_quoted(shown)} "$_" || exit; }}'))
        self._called.add(_CHECK)

    def _note_options(self, command: BashCommand) -> None:
        """`set +e` and `set +o pipefail` bring back bash's own rules, until they are undone."""
        if command.program == "set":
            for sign, letters, name in re.findall(r" ([+-])(\w+)(?: (\w+))?", " ".join(command.words)):
                for option in self._options.keys() & {name, "errexit" if "e" in letters else None}:
                    self._options[option] = sign == "-"
                    self._has_own_errexit |= option == "errexit" and sign == "-"

    def _inline_script(self, command: BashCommand) -> None:
        """Give `bash "$RUN_DIR/NAME"` a `-c` with the strict form of that file, whose path then becomes `$0`."""
        arguments = zip(command.words[1:], command.word_starts[1:], strict=False)
        path, start = next((it for it in arguments if not _OPTION.fullmatch(it[0])), ("", 0))
        found = _RUN_DIR_FILE.fullmatch(path.replace('"', "")) if command.program == "bash" else None
        if found and found[1] not in self._files and (script := self._strict_file(found[1])):
            self._insertions.append((start, f"-c {_quoted(script)} "))

    def _strict_file(self, name: str) -> str | None:
        try:
            if (text := self._read_script(name)) is None:
                return None
            files = (*self._files, name)
            script = _Rewriter(_OWN_PATH.sub("0", text), self._read_script, self._prints_data, files).result()
        except ToolError as error:
            # This fails the check, so the agent that wrote the file hears of it. 126 means "could not be run".
            return f"echo {_quoted(f'{name}: {error}')} >&2; exit 126"
        # An earlier part of the command may have written the file anew.
        is_same = f'[ "$(command cat -- "$0")" = {_quoted(text.rstrip(chr(10)))} ]'
        return f'{{ {is_same}; }} 2>/dev/null || {{ . "$0"; exit; }}; {script}'


def _quoted(text: str) -> str:
    """The text quoted for bash on one line, so that bash's own messages give the right line numbers."""
    if not re.search("['\n]", text):
        return f"'{text}'"
    return "$'" + text.replace("\\", r"\\").replace("'", r"\047").replace("\n", r"\n") + "'"

"""The first words of a command, such as `git commit`, by which a person can allow others like it.

Only a simple line has them: one that does nothing but run programs with fixed arguments. Whatever is in doubt is not
simple, so each word, and all the text between words, must match a pattern that bash can read in only one way.

A command has a prefix only if those words tell what it does. One that runs whatever its arguments name has none, and
nor has a program that the agent could have written.
"""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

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

_NAME = re.compile(r"[A-Za-z_][\w.+-]*", re.ASCII)
_SUBCOMMAND = re.compile(r"[a-z][a-z0-9-]*")

_RUNS_ANYTHING = re.compile(
    r"""
      (a|ba|c|da|fi|k|mk|rba|tc|z)?sh | busybox | pwsh | nu
    | (python|pypy|ipython|perl|ruby|php|lua|luajit|tclsh)[\d.]* | node(js)? | deno | tsx | ts-node | java | jshell
    | R | Rscript | julia | osascript | expect | [gmn]?awk | g?sed | find | gdb | lldb | n?vim? | ex | emacs | sqlite3
    | env | sudo | doas | su | runuser | xargs | parallel | time | timeout | nice | ionice | nohup | setsid | stdbuf
    | watch | flock | chroot | unshare | nsenter | bwrap | taskset | chrt | setpriv | [sl]trace | script | screen | tmux
    | ssh | open | xdg-open | xvfb-run | xcrun | arch | caffeinate | systemd-run | npx | pnpx | bunx | uvx | corepack
    | alias | builtin | cd | command | coproc | enable | eval | exec | fc | hash | printf | read | source | test | trap
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""Interpreters, programs that wrap another, and those of the shell's own commands that can run or redefine one."""

_HAS_SUBCOMMANDS = re.compile(
    r"""
      git | hg | svn | jj | gh | glab | npm | pnpm | yarn | bun | pip[\d.]* | pipx | uv | poetry | pdm | pipenv | hatch
    | conda | mamba | micromamba | cargo | rustup | go | gem | bundle | composer | dotnet | apt | apt-get | dnf | brew
    | docker | podman | kubectl | helm | terraform | aws | gcloud | az | systemctl | mise | asdf | pyenv | direnv | nix
    """,
    re.VERBOSE | re.IGNORECASE,
)
"""Programs whose name alone would cover too much, so that their prefix includes a subcommand."""
_HAS_OWN_SUBCOMMANDS = re.compile(
    r"(gh|glab|aws|gcloud|az) .+|uv (pip|tool|python)|(docker|podman) (compose|container|image)|go mod"
    r"|git (bisect|submodule)"
)
_RUNNING_SUBCOMMANDS = {"run", "exec", "x", "dlx", "shell", "foreach", "config", "alias"}
"""Subcommands that run what follows them, or can set something up to be run later."""
_GIT_RUNNERS = {"difftool", "mergetool", "filter-branch", "for-each-repo", "hook", "merge-index", "send-email"}
_GIT_RUNNING_OPTIONS = ("--exec", "--upload-pack", "--receive-pack", "--config", "--template", "--open-files-in-pager")
_GIT_RUNNING_LETTERS = {"rebase": "x", "clone": "uc", "grep": "O"}
_GIT_HELPERS = ("ssh", "gpg", "ssh-keygen", "git-lfs", "gh")
"""Programs that git looks for on the PATH."""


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


def prefixes_of(command: str, workspace: Path, writable: Sequence[Path], *, may_move: bool) -> tuple[str, ...]:
    """The prefix of each command on the line. Empty if any of them has none, or the line does anything else too.

    `writable` has the folders whose programs the agent could have written. A `cd` to the workspace itself is passed
    over, and with `may_move` so is one to a folder in it.
    """
    found: list[str] = []
    programs = {"cat"} if "$(cat" in command else set()
    for words in simple_commands(command) or ():
        if words[0] == "cd" and len(words) == 2 and _stays_within(words[1], workspace, may_move):
            continue
        if (prefix := _prefix(words)) is None:
            return ()
        found.append(prefix)
        programs.add(words[0])
    helpers = _GIT_HELPERS if "git" in programs else ()
    if any(_is_planted(name, workspace, writable) for name in (*programs, *helpers)):
        return ()
    # What is not on the PATH is one of the shell's own commands, or may yet be put there.
    return tuple(dict.fromkeys(found)) if all(map(shutil.which, programs)) else ()


def _prefix(words: list[str]) -> str | None:
    program = words[0]
    if not _NAME.fullmatch(program) or _RUNS_ANYTHING.fullmatch(program):
        return None
    if not _HAS_SUBCOMMANDS.fullmatch(program):
        return " ".join(words[:2]) if words[1:] and _SUBCOMMAND.fullmatch(words[1]) else program
    length = 3 if _HAS_OWN_SUBCOMMANDS.fullmatch(" ".join(words[:2])) else 2
    subcommands = words[1:length]
    if len(words) < length or not all(map(_SUBCOMMAND.fullmatch, subcommands)):
        return None
    if _RUNNING_SUBCOMMANDS.intersection(subcommands) or (program == "git" and _git_runs_more(words[1], words[2:])):
        return None
    return " ".join(words[:length])


def _git_runs_more(subcommand: str, arguments: list[str]) -> bool:
    """Whether the arguments name a program for git to run. Git takes any abbreviation of a long option."""
    letters = _GIT_RUNNING_LETTERS.get(subcommand, "")
    for argument in arguments:
        option = argument.partition("=")[0]
        if option.startswith("--"):
            if option != "--" and any(it.startswith(option) for it in _GIT_RUNNING_OPTIONS):
                return True
        elif option.startswith("-") and any(letter in option for letter in letters):
            return True
    return subcommand in _GIT_RUNNERS or git_signs(subcommand, arguments)


def git_signs(subcommand: str, arguments: list[str]) -> bool:
    """Whether the arguments ask for a signature. That takes the user's keys, which a grant to commit does not give."""
    options = {"-s", "-u", "--sign"} if subcommand == "tag" else {"-S", "--gpg-sign"}
    return subcommand not in ("log", "diff", "restore") and bool(options.intersection(arguments))


def _stays_within(folder: str, workspace: Path, may_move: bool) -> bool:
    if folder.startswith("-") or ".." in Path(folder).parts:
        return False
    root, target = (Path(os.path.realpath(it)) for it in (workspace, workspace / folder))
    return target.is_relative_to(root) if may_move else target == root


def _is_planted(program: str, workspace: Path, writable: Sequence[Path]) -> bool:
    """Whether the PATH leads to a file in a writable folder, or through a link in one."""
    path = os.pathsep.join(str(workspace / entry) for entry in os.get_exec_path())
    if (file := shutil.which(program, path=path)) is None:
        return False
    places = map(Path, (file, os.path.realpath(file), os.path.realpath(os.path.dirname(file))))
    return any(place.is_relative_to(os.path.realpath(folder)) for place in places for folder in writable)

"""The first words of a command, such as `git commit`, by which a person can allow others like it.

A command has a prefix only if those words tell what it does. One that runs whatever its arguments name has none, and
nor has a program that the agent could have written.
"""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from handrail.tools.bash.simple import simple_commands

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

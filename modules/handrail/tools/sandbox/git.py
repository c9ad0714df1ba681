"""git for sandboxed commands: the user's settings, restoring files, and changing the repository by permission."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handrail.tools.bash.prefixes import git_signs, simple_commands
from handrail.tools.paths import checkout_of, credential_places, git_folders, real, user_home
from handrail.tools.sandbox.policy import is_within
from handrail.tools.sandbox.toolchains import SECRET_WORDS, without_url_logins

NO_HOOKS = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": os.devnull}
"""Variables that switch off the hooks of every git under a command, whatever any file says."""
_SHIM = Path(__file__).with_name("git_shim.sh")
_SECTIONS = re.compile(
    r"(user|author|committer|core|safe|init|commit|tag|branch|merge|rebase|pull|diff|filter|status|log|url)\."
    r"|https?\.(.*\.)?(proxy|sslcainfo|sslverify)$"
)
"""The user's settings that commands get. The rest can hold logins, or start programs that they don't need."""
_FILE_SETTINGS = ("core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template")
_LOCAL_VERBS = frozenset(
    {"add", "am", "apply", "branch", "checkout", "cherry-pick", "commit", "merge", "mv", "rebase", "reset", "restore"}
    | {"revert", "rm", "stash", "switch", "tag", "diff", "log", "rev-parse", "show", "status"}
)


@dataclass(frozen=True)
class Git:
    """The user's git, as it works in one workspace."""

    program: str
    workspace: Path
    search_path: str
    """PATH, less the folders that commands can write."""

    @classmethod
    def find(cls, workspace: Path) -> "Git | None":
        entries = (it for it in os.get_exec_path() if os.path.isabs(it))
        outside = (it for it in entries if not any(is_within(form, str(workspace)) for form in (it, str(real(it)))))
        program = shutil.which("git", path=(search_path := os.pathsep.join(outside)))
        return cls(program, workspace, search_path) if program else None

    def user_settings(self) -> list[tuple[str, str]]:
        """The user's global git settings, with their includes read in and without logins."""
        listed = self._ask("config", "--global", "--includes", "--list", "--null").split("\0")[:-1]
        pairs = ((name, value if has else "true") for name, has, value in (it.partition("\n") for it in listed))
        return [
            (without_url_logins(name), without_url_logins(value))
            for name, value in pairs
            if _SECTIONS.match(name) and not re.search(SECRET_WORDS, name.rpartition(".")[2])
        ]

    def shim(self, protected: Sequence[str], confine: str, home: Path) -> str:
        """The script that commands find as `git`. `confine` is shell text, for before a git in `protected`.

        `home` is where the user finds the commands' home.
        """
        values = {
            "GIT": shlex.quote(self.program),
            "PROTECTED": " | ".join(f"{shlex.quote(folder.rstrip('/'))}/*" for folder in protected),
            "HOME": shlex.quote(str(home)),
            "CONFINES": "yes" if confine else "no",
            "CONFINE": confine,
        }
        return re.sub("@([A-Z]+)@", lambda found: values[found[1]], _SHIM.read_text("utf-8"))

    def is_local_work(self, command: str) -> bool:
        """Whether the command needs nothing beyond the sandbox but to write the repository."""
        top = checkout_of(self.workspace)
        # In a repository of dotfiles, git would take the files that the sandbox hides for deleted.
        if not top or any(os.path.exists(it) and it.is_relative_to(top) for it in (user_home(), *credential_places())):
            return False
        commands = simple_commands(command) if "git" in command else None
        commands = [words for words in commands or () if words[0] != "cd"]
        if not commands or not all(it[0] == "git" and _LOCAL_VERBS.intersection(it[1:2]) for it in commands):
            return False
        # A signature needs the user's keys.
        signs = any(git_signs(words[1], words[2:]) for words in commands)
        return not signs and "true" not in self._ask("config", "--bool", "--get-regexp", r"^(commit|tag)\.gpgsign$")

    def untrusted_hooks(self, writable: Sequence[str]) -> list[str]:
        """The repository's hooks that commands could have written: those in `writable`, outside git's own folder."""
        if not (top := checkout_of(self.workspace)):
            return []
        folder = self.workspace / self._ask("rev-parse", "--git-path", "hooks").removesuffix("\n")
        own = [str(it) for it in (real(top / ".git"), *git_folders(top))]

        def is_writable(path: str) -> bool:
            return is_within(path, *writable) and not is_within(path, *own)

        hooks = [it for it in folder.glob("*") if "." not in it.name and os.path.isfile(it) and os.access(it, os.X_OK)]
        forms = {it: (os.path.normpath(it), str(real(it))) for it in hooks}
        return sorted(os.path.relpath(it, self.workspace) for it in hooks if any(map(is_writable, forms[it])))

    def _ask(self, *arguments: str) -> str:
        """Run git outside the sandbox. This is only for questions that run no program of the repository's choosing."""
        line = [self.program, *arguments]
        return os.fsdecode(subprocess.run(line, cwd=self.workspace, input=b"", capture_output=True).stdout)


def is_local_git_work(command: str, workspace: Path) -> bool:
    git = Git.find(real(workspace))
    return git is not None and git.is_local_work(command)


def settings_text(settings: Sequence[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'

    lines = []
    for name, value in settings:
        section, _, rest = name.partition(".")
        subsection, dot, key = rest.rpartition(".")
        lines.append(f"[{section}{f' {quoted(subsection)}' if dot else ''}]\n\t{key} = {quoted(value)}\n")
    return "".join(lines)


def named_files(settings: Sequence[tuple[str, str]]) -> list[Path]:
    """The files that the settings name, such as the user's own list of what never to commit."""
    paths = (Path(os.path.expanduser(value)) for name, value in settings if name in _FILE_SETTINGS)
    return [path for path in paths if path.is_absolute()]

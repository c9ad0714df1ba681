"""Saying when the sandbox is why a command failed, and what would let it work.

Programs report a refusal as an ordinary error. So this reads their output, and checks what it names against the policy.
"""

import os
import re
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from handrail.tools.paths import user_home
from handrail.tools.sandbox.policy import Policy, is_within, ruling_place

_END_READ = 6000
_MAX_PATHS = 60
_REFUSED = re.compile(r"Read-only file system|EROFS|Permission denied|EACCES|Operation not permitted|EPERM", re.I)
_MISSING = re.compile(r"No such file|ENOENT|not found|does not exist|can(no|')t (find|open|access)", re.I)
_PATH = re.compile(r"""(?<=['"`‘])[~./][^'"`’\n]*(?=['"`’])|[\w.~+@%-]*(?:/[\w.+@%-]+)+""")
_URL = re.compile(r"\b\w+://\S+")
# grep writes its own messages in pieces, and in a pipe a match can land in the middle of one.
_SEARCH_HIT = re.compile(r"(?m)^(?:\w*grep: .{0,300}?)?[\w./@-]+[:-]\d+[:-].*")
_GIT = re.compile(r"\.lock\b|lock (ref|config)|\.git/|repository database|temporary file")
_STASH = re.compile(r"(^|[;&|(]\s*)git stash(?! +(list|show|pop|apply|drop)| .*(-q|--quiet))\b", re.M)
_NO_NETWORK = re.compile(
    r"Could not resolve|Temporary failure in name resolution|Name or service not known|nodename nor servname|dns error"
    r"|Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|failed to lookup address|dial (tcp|udp)|Unknown ?host"
    r"|Couldn't resolve host|Failed to establish a new connection|All attempts to connect"
    r"|network (connectivity |was |is )*disabled|offline mode|--offline was specified|\(from versions: none\)"
    r"|No matching distribution|Failed to (fetch|download)",
    re.I,
)
_NO_SERVICE = re.compile(r"Connection refused|ECONNREFUSED|Couldn't connect to|Failed to connect to", re.I)
_SOCKET = re.compile(r"\b(bind|listen|connect)\b|create_(server|connection)|socket|urlopen|\(URL\)", re.I)
_NO_LOGIN = re.compile(r"\bE40[13]\b|ENEEDAUTH|\b401 (Unauthorized|Error)|could not read Username|\(publickey")

_ASK_NETWORK = "A call can ask for it with `network: true`, and a stage can declare `network: true`."


class SandboxContext(NamedTuple):
    """Where a command ran."""

    policy: Policy
    workspace: str
    """The user's workspace, even when the command ran in a copy of it."""
    home: str
    """The command's `HOME`."""
    data_folder: str
    may_leave: bool
    """Whether a call could ask to leave the sandbox."""
    landlock_advice: str | None
    """Under Landlock, why bubblewrap is not in use."""


def hints(command: str, output: str, context: SandboxContext, *, failed: bool) -> Iterator[str]:
    # In a pipe or a list, the command that failed need not be the one that gives the status.
    if not (failed or re.search(r"[|;\n]", command)):
        return
    end, policy = _URL.sub("(URL)", output[-_END_READ:]), context.policy
    if not failed:
        end = _SEARCH_HIT.sub("", end)
    if _git_was_refused(command, end):
        advice = " To commit or the like, call git alone with `unsandboxed: true`." * context.may_leave
        yield f"The sandbox keeps .git read-only, so git can't change the repository.{advice}"
    elif not policy.confined:  # Which of the server's files exist is not for its users to learn.
        yield from _of_files(end, context)
    if not policy.network:
        yield from _of_network(end, context.landlock_advice)
    elif _NO_LOGIN.search(end) and not policy.confined:
        yield (
            "The sandbox hides the user's logins. The user can list the file that holds one, such as ~/.npmrc, "
            "in the `sandbox_read` setting."
        )


def _of_network(output: str, landlock_advice: str | None) -> Iterator[str]:
    if _NO_NETWORK.search(output):
        yield f"The sandbox has no network. {_ASK_NETWORK}"
    elif landlock_advice and _SOCKET.search(output) and _refuses_no_file(output):
        yield (
            "This sandbox, Landlock, refuses even a test's own server unless the command has the network. "
            f"{_ASK_NETWORK} With bubblewrap it would need neither. {landlock_advice}"
        )
    elif _NO_SERVICE.search(output):
        yield f"Without the network, a command can't reach a server that it did not start itself. {_ASK_NETWORK}"


def _refuses_no_file(output: str) -> bool:
    refusals = filter(_REFUSED.search, output.splitlines())
    return any("(URL)" in line or not _PATH.search(line) for line in refusals)


def _git_was_refused(command: str, output: str) -> bool:
    if _STASH.search(command) and not re.search("Saved working directory|No local changes", output):
        return True  # It fails without a word.
    is_refused = any(_REFUSED.search(line) and _GIT.search(line) for line in output.splitlines())
    return is_refused and bool(re.search(r"(?m)^(fatal|error): ", output)) and "git" in f"{command} {output}"


def _of_files(output: str, context: SandboxContext) -> Iterator[str]:
    # Rust's programs and Node.js give the cause and the path on different lines.
    joined = re.sub(r"\s*\n\s*(Caused by:\s*|(?=syscall: |path: ))", " ", output)
    lines = [line for line in joined.splitlines() if _REFUSED.search(line) or _MISSING.search(line)]
    named = [(name, bool(_REFUSED.search(line))) for line in lines for name in _PATH.findall(line)][-_MAX_PATHS:]
    programs = re.findall(r"(?m)([\w.+-]+): (?:command )?not found$", output)[-5:]
    named += [(path, False) for path in map(shutil.which, programs) if path]
    found = (_of_path(name, context, refused=refused) for name, refused in reversed(named))
    if hint := next(filter(None, found), None):
        yield hint
    elif context.policy.stand_ins.get(context.workspace) and re.search(
        "cross-device link|EXDEV|Value too large", output
    ):
        yield "The workspace is read-only now, and its stand-in can't rename a folder or write another user's files."
    elif any("read-only file system" in line.lower() for line in lines):
        yield "The sandbox lets commands write only the workspace, their home, $RUN_DIR and $TMPDIR."


def _of_path(name: str, context: SandboxContext, *, refused: bool) -> str | None:
    policy, home = context.policy, str(user_home())
    given = os.path.normpath(os.path.join(policy.workspace, re.sub("^~(?=/)", lambda _: home, name.replace("\0", ""))))
    # Where the commands' home is at a path of its own, that is what `~` became.
    path = os.path.realpath(home + given.removeprefix(context.home) if is_within(given, context.home) else given)
    place = ruling_place(policy.rules, path)
    mode = "hidden" if place == home and place in policy.stand_ins else policy.rules[place]
    if is_within(path, context.data_folder) and mode != "read":
        return None
    if mode in ("hidden", "shared") and os.path.exists(path) and not any(is_within(it, path) for it in policy.rules):
        return f"The sandbox hides {path}. If it is needed, the user can list it in the `sandbox_read` setting."
    if mode == "shared" and not refused and os.path.dirname(path) == place:
        return f"Each command has its own {place}. To keep a file for the next, put it in ~ or $RUN_DIR."
    if not refused or mode == "write" or path.startswith(("/dev/", "/proc/")):
        return None
    if mode == "protected" or is_within(path, context.data_folder):
        return f"The sandbox keeps {place} read-only now."
    if is_within(path, context.workspace):
        return f"The workspace is read-only now, so {path} can't be written. Use a relative path, or $TMPDIR."
    if mode == "shared":
        return f"The sandbox keeps commands out of {place}. Use $TMPDIR."
    # Otherwise the file's own permissions are the cause, or the path is only the name of the program that complains.
    nearest = next(it for it in (path, os.path.dirname(path), place) if os.path.exists(it))
    if os.access(nearest, os.W_OK) and not (os.path.isfile(path) and os.access(path, os.X_OK)):
        return f"The sandbox keeps {path} read-only. If need be, the user can list it in the `sandbox_write` setting."
    return None

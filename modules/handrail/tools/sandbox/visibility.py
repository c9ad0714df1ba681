"""Which of the machine's files a workspace's commands see: all but homes and shared folders, less what they need.

For a user of a multi-user server, nothing is there but the system's programs and their own folders. None of their rules
comes from what a workspace holds. Another of the user's commands could turn such a path into a link just before it is
mounted, and the link's target would be mounted in its place.
"""

import contextlib
import glob
import os
import pwd
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from handrail.base.settings import Settings
from handrail.tools.paths import (
    PROTECTED_NAMES,
    checkout_of,
    git_folders,
    hidden_places,
    private_entries,
    real,
    user_home,
)
from handrail.tools.sandbox.policy import RESOLVER_FILE, Mode, Rules, folders_above, is_within, mode_at
from handrail.tools.sandbox.toolchains import LOGINS_IN_INSTALLS, XDG_FOLDERS, in_home
from handrail.tools.tool import ToolError
from handrail.workspace.worktree import worktree_of

SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run", "/var/run")
_CREDENTIAL_VARIABLES = (
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR", "NETRC"),
    *("CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "DOCKER_CONFIG", "GH_CONFIG_DIR", "GNUPGHOME"),
    *("CLAUDE_CONFIG_DIR", "CODEX_HOME", "HISTFILE"),
)
"""Variables that move logins or history out of the home folder."""
_MAX_LINKS = 20

SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
ETC = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*.path"),
    *("passwd", "group", "nsswitch.conf", "hosts", "host.conf", "gai.conf", "protocols", "services"),
    *("localtime", "timezone", "locale.alias", "os-release", "mime.types", "magic", "terminfo", "fonts"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/ca-trust"),
    *("ca-certificates", "crypto-policies", "python3*", "java-*"),
)
"""Globs for what commands see of /etc. The rest can hold passwords, which a server that runs as root could read."""

_PYTHON_PARTS = ("bin", "lib", "lib64", "include", "pyvenv.cfg")
"""What commands see of Python's prefix. The whole of it can be a project's folder or `~/.local`."""


def opened_by_settings(settings: Settings) -> dict[Path, Mode]:
    """The paths in `sandbox_read` and `sandbox_write`, as the user wrote them but with `~` filled in."""
    home = user_home()
    modes: dict[str, Mode] = dict.fromkeys(settings.sandbox_read, "read")
    modes |= dict.fromkeys(settings.sandbox_write, "write")
    return {home / name[2:] if name.startswith("~") else Path(name): mode for name, mode in modes.items()}


def secret_places(data_folder: Path) -> list[Path]:
    cargo = [in_home(user_home(), f".cargo/{name}") for name in ("credentials", "credentials.toml")]
    named = [Path(path) for variable in _CREDENTIAL_VARIABLES if os.path.isabs(path := os.environ.get(variable, ""))]
    return [*hidden_places(data_folder), *map(real, [*cargo, *named])]


def visible_rules(
    workspace: Path, data_folder: Path, *, needed: Iterable[Path], opened: Mapping[Path, Mode], hidden: Sequence[Path]
) -> Rules:
    """The workspace is read-only in these. `needed` may be read unless it is secret, and `opened` even then."""
    writable = writable_folders(workspace, opened)
    shared = [*SHARED_FOLDERS, *filter(None, [os.environ.get("XDG_RUNTIME_DIR")])]
    rules: Rules = {"/": "read"}
    rules |= {os.path.realpath(folder): "shared" for folder in shared if os.path.isdir(folder)}
    rules |= {home: "hidden" for home in _homes() if not is_within(home, str(workspace))}
    rules |= {str(it): "hidden" for it in map(real, private_entries(workspace)) if not workspace.is_relative_to(it)}
    rules[str(workspace)] = "read"
    always_hidden = [str(real(place)) for place in (data_folder, *hidden)]
    secret = [str(it) for it in secret_places(data_folder) if not workspace.is_relative_to(it)] + always_hidden
    for place in _real_places([*needed, *_repository(workspace)], writable):
        if mode_at(rules, place) != "read" and not is_within(place, *secret):
            rules[place] = "read"
    if worktree := worktree_of(data_folder, workspace):
        rules[str(worktree.top)] = "read"
    named = {place: mode for path, mode in opened.items() for place in _real_places([path], writable)}
    # What lies in the workspace is as writable as the stage makes it.
    named = {it: mode for it, mode in named.items() if mode_at(rules, it) != "read" or not is_within(it, writable[0])}
    rules = {it: mode for it, mode in rules.items() if it in ("/", writable[0]) or not is_within(it, *named)}
    rules |= {place: mode for place, mode in named.items() if not is_within(place, *always_hidden)}
    for place in sorted(secret):
        if (
            os.path.exists(place)
            and mode_at(rules, place) != "hidden"
            and (place in always_hidden or place not in named)
        ):
            rules[place] = "hidden"
    # A rule of its own, also inside a hidden home, keeps commands from moving a run's folders within their own home.
    rules[always_hidden[0]] = "hidden"
    return {place: mode for place, mode in rules.items() if os.path.exists(place)}


def hide_logins(rules: Rules, workspace: Path, needed: Iterable[Path], opened: Mapping[Path, Mode]) -> None:
    """Hide the logins within the toolchains that `visible_rules` has opened up, unless a setting names them."""
    folders = (str(real(path)) for path in needed)
    for folder in {it for it in folders if rules.get(it) == "read"} - {str(workspace)}:
        for path in (found for pattern in LOGINS_IN_INSTALLS for found in glob.glob(pattern, root_dir=folder)):
            place = Path(folder, path)
            if os.path.isfile(place) and place == real(place) and place not in opened:
                rules[str(place)] = "hidden"


def writable_folders(workspace: Path, opened: Mapping[Path, Mode]) -> list[str]:
    """The workspace, and then the folders that the settings let commands write."""
    return [str(workspace), *(str(real(path)) for path, mode in opened.items() if mode == "write")]


def is_trusted(path: Path, writable: Sequence[str], depth: int = 0) -> bool:
    """Whether the way to `path` is free of links that a command could have made, and so could lead anywhere."""
    for step in (*reversed(path.parents), path):
        if os.path.islink(step):
            folder = real(step.parent)
            if depth > _MAX_LINKS or is_within(str(folder), *writable):
                return False
            if not is_trusted(folder / step.readlink(), writable, depth + 1):
                return False
    return True


def _real_places(paths: Iterable[Path], writable: Sequence[str]) -> list[str]:
    """The real paths of those that exist and are reached through no untrusted link, outer ones first."""
    return sorted({str(real(path)) for path in paths if os.path.exists(path) and is_trusted(path, writable)})


def _homes() -> Iterator[str]:
    """`HOME`, the parts that have been moved out of it, and the account's own if that differs."""
    moved = (real(path) for name in XDG_FOLDERS.values() if os.path.isabs(path := os.environ.get(name, "")))
    homes = {user_home(), *(path for path in moved if not path.is_relative_to(user_home()))}
    with contextlib.suppress(KeyError):
        homes.add(real(pwd.getpwuid(os.getuid()).pw_dir))
    return (str(home) for home in homes if is_personal(home))


def is_personal(home: Path) -> bool:
    """Whether a home is a person's. A service's account, or one in a container, can have a system folder."""
    system = {real(folder) for folder in ("/", "/bin", "/sbin", "/usr", "/usr/sbin", "/dev", *SHARED_FOLDERS)}
    return home not in system and os.path.isdir(home)


def _repository(workspace: Path) -> Iterator[Path]:
    """The workspace's checkout and git's folders for it, unless that checkout is the home folder."""
    if (top := checkout_of(workspace)) and not user_home().is_relative_to(top):
        yield top
        folders = git_folders(top)
        # A `.git` file can come in an archive, and name any folder. git's own record must name this checkout.
        if folders and (_records(folders[0], top) or _is_submodule(folders[0], top)):
            yield from folders


def _records(git_folder: Path, checkout: Path) -> bool:
    record = git_folder / "gitdir"
    return os.path.isfile(record) and real(git_folder / os.fsdecode(record.read_bytes()).strip()) == checkout / ".git"


def _is_submodule(git_folder: Path, checkout: Path) -> bool:
    outer = (folder for above in checkout.parents for folder in (above / ".git", *git_folders(above)))
    return any(git_folder.is_relative_to(folder / "modules") for folder in outer)


def confined_rules(data_folder: Path, *, network: bool) -> tuple[Rules, dict[str, str]]:
    """What every command of a multi-user server sees, and the links to make for it."""
    needed = {str(path): os.path.realpath(path) for path in _needed(network) if os.path.exists(path)}
    rules: Rules = {"/": "hidden", "/tmp": "shared"}
    for place in sorted(needed.values()):
        if mode_at(rules, place) != "read":
            rules[place] = "read"
    # In a container, a checkout or a home folder often lies under /usr, with the Python inside it.
    private = set(map(str, [user_home(), *_checkout()])) - set(needed.values())
    for place in sorted({*private, *map(str, hidden_places(data_folder))}):
        if os.path.exists(place) and mode_at(rules, place) == "read":
            rules[place] = "hidden"
    rules |= {place: "read" for place in map(os.path.realpath, _python()) if os.path.exists(place)}
    rules[os.path.realpath(data_folder)] = "hidden"
    links: dict[str, str] = {}
    for path, target in sorted(needed.items()):
        if path != target and mode_at(rules, path) != "read" and not links.keys() & set(folders_above(path)):
            links[path] = target
    return rules, links


def prepare_workspace(workspace: Path) -> None:
    """`.handrail` is made for good, so that attachments can be stored in it whenever commands come and go."""
    mode = stat.S_IMODE(workspace.stat().st_mode)
    if mode & stat.S_IRWXU != stat.S_IRWXU:  # A command did that, and no later one could start to undo it.
        workspace.chmod(mode | stat.S_IRWXU)
    for name in PROTECTED_NAMES:
        if (workspace / name).is_symlink():
            message = f"{name} in the workspace is a link, which can't be protected. Ask the operator to remove it."
            raise ToolError("not_started", message)
    (workspace / ".handrail").mkdir(exist_ok=True)


def _needed(network: bool) -> Iterator[Path]:
    yield from map(Path, SYSTEM_FOLDERS)
    yield from (path for pattern in ETC for path in Path("/etc").glob(pattern))
    yield from _python()
    if network:
        yield Path(RESOLVER_FILE)


def _python() -> Iterator[Path]:
    """The installation, and each link on the way from `sys.executable` to the program itself."""
    yield from (Path(prefix, part) for prefix in (sys.prefix, sys.base_prefix) for part in _PYTHON_PARTS)
    program = Path(sys.executable)
    while program.is_symlink():
        program = Path(os.path.normpath(real(program.parent) / program.readlink()))
        yield program


def _checkout() -> list[Path]:
    """The project that this code runs from, if any."""
    return [folder for folder in real(__file__).parents if os.path.isfile(folder / "pyproject.toml")][:1]

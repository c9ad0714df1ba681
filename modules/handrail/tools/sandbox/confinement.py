"""The policy for a user of a multi-user server: nothing is there but the system's programs and their own folders.

No rule comes from what a workspace holds. Another of the user's commands could turn such a path into a link just before
it is mounted, and the link's target would be mounted in its place.
"""

import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

from handrail.tools.protected_paths import PROTECTED_NAMES, hidden_places, real, user_home
from handrail.tools.sandbox.policy import RESOLVER_FILE, Rules, folders_above, mode_at
from handrail.tools.tool import ToolError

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


def confined_rules(data_folder: Path, *, network: bool) -> tuple[Rules, dict[str, str]]:
    """What every such command sees, and the links to make for it."""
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

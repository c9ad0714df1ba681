"""The home folder of a workspace's commands. It lasts from one command to the next, and is not the user's.

It holds the user's toolchains, their settings without logins, and their caches under a layer that takes every change.
With bubblewrap it is mounted at the path of the user's home, so that every path that a tool has stored stays right.
Otherwise it is at its own path in the data folder, with links to the toolchains.
"""

import contextlib
import hashlib
import os
import pwd
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from handrail.base.files import replace_file
from handrail.base.settings import Settings
from handrail.tools.keeper.job import Overlay
from handrail.tools.paths import (
    checkout_of,
    git_folders,
    is_private_entry,
    private_entries,
    protected_places,
    real,
    user_home,
)
from handrail.tools.sandbox import landlock, toolchains, visibility
from handrail.tools.sandbox.choice import Sandbox
from handrail.tools.sandbox.git import Git, named_files, settings_text
from handrail.tools.sandbox.home_files import put
from handrail.tools.sandbox.policy import RESOLVER_FILE, Mode, Rules, folders_above, is_within, mode_at
from handrail.tools.sandbox.toolchains import CACHES, OFFLINE, PNPM, XDG_FOLDERS, Cache, in_home, installs
from handrail.tools.sandbox.visibility import is_personal, is_trusted

SANDBOX_FOLDER = "sandbox"
"""The part of the data folder that holds each workspace's home and caches. It is safe to delete."""
VIEWS_FOLDER = "views"
"""Beside a workspace's home. It holds the files of the last views, for the next to begin from."""
COPIES_FOLDER = "environment"
"""Likewise. It holds copies of what views are lent, as it was when runs began."""

_DROPPED = (*XDG_FOLDERS.values(), "XDG_STATE_HOME", "GIT_CONFIG_GLOBAL")
_OUTPUT_FOLDERS = ("GOCACHE", "GOTMPDIR", "CARGO_TARGET_DIR")


@dataclass
class Home:
    folder: Path
    """Handrail's folder for this workspace's commands."""
    path: str
    """`HOME`."""
    rules: Rules
    """What commands see of the machine. The workspace is read-only in these, and `stand_ins` are not in them."""
    stand_ins: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str | None] = field(default_factory=dict)
    """The environment variables to set for commands. None removes one."""
    overlays: list[Overlay] = field(default_factory=list)
    to_copy: list[tuple[Cache, str, str]] = field(default_factory=list)
    """Caches that can't have an overlay, each with the user's folder and the place for its copy."""
    originals: dict[str, str] = field(default_factory=dict)
    """The user's caches, by their places within the home."""
    seeds: dict[str, str | Path] = field(default_factory=dict)
    """The files and links that the home starts with."""
    git: Git | None = None
    git_folder: str = ""
    """Holds the `git` that commands find first, and the user's `settings` for it. Commands can change neither."""
    watched: dict[str, tuple[int, int] | None] = field(default_factory=dict)

    @property
    def files(self) -> Path:
        """Where the home's files really are."""
        return self.folder / "home"

    def is_current(self) -> bool:
        return all(_version(path) == version for path, version in self.watched.items())


def folder_for(data_folder: Path, workspace: Path) -> Path:
    return real(data_folder) / SANDBOX_FOLDER / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]


def layer_name(place: str) -> str:
    """Of the folder with the changes to a cache. `place` is its path within the home, starting with a slash."""
    return place.replace("/", "+")


def confined_home(data_folder: Path, folder: Path, workspace: Path, *, network: bool) -> Home:
    """A user of a multi-user server gets nothing of the operator's."""
    _make(folder)
    rules, links = visibility.confined_rules(data_folder, network=network)
    rules |= {str(workspace): "read", (path := str(folder / "home")): "write"}
    return Home(folder, path, rules, links=links, variables={"HOME": path}, watched={path: _version(path)})


def own_home(
    settings: Settings,
    folder: Path,
    workspace: Path,
    sandbox: Sandbox,
    hidden: Sequence[Path],
    network: bool,
    overlays: bool,
    *,
    for_view: bool = False,
) -> Home:
    user, opened, git = user_home(), visibility.opened_by_settings(settings), Git.find(workspace)
    git_settings = git.user_settings() if git else []
    git_files = [in_home(user, f".config/git/{name}") for name in ("ignore", "attributes")] + named_files(git_settings)
    originals = {cache: cache.original(user, toolchains.path_setting(user, *cache.setting)) for cache in CACHES}
    caches = [(cache, part, original / part) for cache, original in originals.items() for part in cache.parts]
    writable = visibility.writable_folders(workspace, opened)
    shown = [
        *installs(user, workspace, partial(is_trusted, writable=writable)),
        *git_files,
        *(original for _, _, original in caches),
    ]
    needed = [path for path in shown if path.is_absolute() and not user.is_relative_to(real(path))]
    watched = [*needed, *opened, *visibility.secret_places(settings.home), *hidden]
    watched += [*toolchains.settings_files(user).values(), user / ".gitconfig", in_home(user, ".config/git/config")]
    watched += [workspace / name for name in (".git", ".venv/pyvenv.cfg", "venv/pyvenv.cfg")]
    programs = [f"{folder}/" for folder in os.get_exec_path() if _name_in_home(Path(folder), user)]
    versions = {path: _version(path) for path in (*map(str, watched), *programs)}

    needed = [path for path in needed if versions[str(path)]]
    _make(folder)
    above = [] if sandbox.mounts else list(toolchains.settings_above(workspace, user))
    more = [Path(RESOLVER_FILE)] * network + above
    rules = visibility.visible_rules(workspace, settings.home, needed=needed + more, opened=opened, hidden=hidden)
    visibility.hide_logins(rules, workspace, needed, opened)
    in_place = sandbox.mounts and rules.get(str(user)) == "hidden" and user != real(settings.home)
    home = Home(folder, str(user if in_place else folder / "home"), rules, git=git, watched=versions)
    home.watched[str(home.files)] = _version(str(home.files))
    if mode_at(rules, str(user)) != "hidden" and is_personal(user) and os.access(user, os.R_OK):
        home.watched[f"{user}/"] = _version(f"{user}/")
        needed += [path for path in user.iterdir() if not is_private_entry(path.name)]
    if in_place:
        home.stand_ins[home.path] = str(home.files)
        _hide_way_to(workspace, home)
    else:
        rules[home.path] = "write"
    _add_caches(home, caches, writable, overlays=overlays, for_view=for_view)
    _add_variables(home, writable)
    home.variables |= {} if network else OFFLINE
    _add_settings(home, settings_text(git_settings), opened)
    _link_toolchains(home, [path for path in (*needed, *opened) if is_trusted(path, writable)])
    for name, content in home.seeds.items():
        put(home.files, name, content)
    if git:
        _add_git(home, git, settings_text(git_settings), sandbox)
    return home


def _hide_way_to(workspace: Path, home: Home) -> None:
    """Hide the folder above the workspace. Else a write there would seem to work, and land in the commands' home."""
    top = checkout_of(workspace)
    outer = str((top if top and home.rules.get(str(top)) == "read" else workspace).parent)
    name = outer.removeprefix(f"{home.path}/")
    is_for_tools = name.startswith(".") or any(is_within(cache.place, name) for cache in CACHES)
    if name != outer and not is_for_tools and mode_at(home.rules, outer) == "hidden":
        home.rules[outer] = "hidden"


def _add_caches(
    home: Home, caches: list[tuple[Cache, str, Path]], writable: list[str], *, overlays: bool, for_view: bool
) -> None:
    for cache, part, original in caches:
        source, place = str(real(original)), os.path.normpath(f"{home.path}/{cache.place}/{part}")
        # The user has put this one where commands may write anyway.
        if not original.is_absolute() or (is_within(source, *writable) and not private_entries(Path(writable[0]))):
            if cache.variable and not part:
                home.variables[cache.variable] = str(original)
            continue
        if cache.variable:
            home.variables |= {cache.variable.upper(): None, cache.variable: f"{home.path}/{cache.place}"}
        if not (os.path.isdir(source) and mode_at(home.rules, source) == "read" and is_trusted(original, writable)):
            continue
        home.originals[name := place.removeprefix(f"{home.path}/")] = source
        if overlays:
            layer = home.folder / "layers" / layer_name(f"/{name}")
            home.overlays.append(Overlay(source, str(layer), f"{layer}/merged"))
            home.stand_ins[place] = home.overlays[-1].merged
        elif for_view and not cache.written_by_tests:
            home.seeds |= {name: Path(source)} if place != source else {}
        elif cache.programs:
            home.to_copy.append((cache, source, f"{home.files}{place.removeprefix(home.path)}"))
            home.rules.pop(place, None)


def _add_variables(home: Home, writable: list[str]) -> None:
    home.variables |= dict.fromkeys(_DROPPED) | {"HOME": home.path}
    for name in _OUTPUT_FOLDERS:
        if os.path.isabs(value := os.environ.get(name, "")) and not is_within(os.path.realpath(value), *writable):
            home.variables[name] = None
    # A cache and the workspace are on different mounts, so uv can't link, and pnpm would make a store in the workspace.
    home.variables |= {"UV_LINK_MODE": "copy", "pnpm_config_store_dir": f"{home.variables[PNPM.variable]}/store"}
    with contextlib.suppress(KeyError):
        if home.path == os.path.realpath(pwd.getpwuid(os.getuid()).pw_dir):
            return
    # Java takes its home from the account, and its folder for temporary files is /tmp, whatever the variables say.
    home.seeds[".tmp/.keep"] = ""
    options = f'"-Duser.home={home.path}" "-Djava.io.tmpdir={home.path}/.tmp" {os.environ.get("JAVA_TOOL_OPTIONS", "")}'
    home.variables["JAVA_TOOL_OPTIONS"] = options.strip()


def _add_settings(home: Home, git_settings: str, opened: dict[Path, Mode]) -> None:
    user = user_home()
    texts = dict(toolchains.settings_copies(user)) | {".gitconfig": git_settings}
    store = f"store-dir={home.variables['pnpm_config_store_dir']}\n"
    texts[toolchains.PNPM_FILE] = f"{texts.get(toolchains.PNPM_FILE, '').rstrip()}\n{store}"
    for name, text in texts.items():
        if user / name not in opened:
            home.seeds[name] = text


def _link_toolchains(home: Home, paths: list[Path]) -> None:
    """Tools look for their parts under `HOME`, so each that is not mounted there gets a link."""
    user, linked = user_home(), set[str]()
    taken = [*home.stand_ins, *(home.path + copy.removeprefix(str(home.files)) for _, _, copy in home.to_copy)]
    taken += [f"{home.path}/{name}" for name, content in home.seeds.items() if isinstance(content, Path)]
    for name in sorted(filter(None, (_name_in_home(path, user) for path in paths))):
        place, target = f"{home.path}/{name}", os.path.realpath(user / name)
        if not os.path.exists(target) or place == target or not (is_personal(user) or name.startswith(".")):
            continue
        above = [folder for folder in folders_above(place) if is_within(folder, home.path)]
        is_covered = any(it in linked or (it in home.rules and it != home.path) for it in above)
        if is_covered or any(is_within(it, place) or (it != home.path and is_within(place, it)) for it in taken):
            continue
        if mode_at(home.rules, target) != "hidden":
            linked.add(place)
            home.seeds[name] = Path(target)


def _name_in_home(path: Path, user: Path) -> str | None:
    """A path relative to the user's home, or None. `HOME` can be a link to it, and a path can go by either."""
    path = Path(os.path.normpath(path))
    tops = (top for top in (user, Path(os.path.expanduser("~"))) if top in path.parents)
    return next((str(path.relative_to(top)) for top in tops), None)


def _add_git(home: Home, git: Git, settings: str, sandbox: Sandbox) -> None:
    top = checkout_of(git.workspace) or git.workspace
    protected = [str(it) for it in (top / ".git", *git_folders(top), *protected_places(git.workspace))]
    folder = home.folder / f"git-{sandbox.name}"
    shim = git.shim(protected, "" if sandbox.protects_inside else landlock.read_only_prefix(), home.files)
    replace_file(folder / "git", os.fsencode(shim), mode=0o700)
    replace_file(folder / "settings", os.fsencode(settings))
    home.rules[str(folder)] = "read"
    home.git_folder = str(folder)


def _make(folder: Path) -> None:
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    (folder / "home").mkdir(parents=True, exist_ok=True)
    (folder / "home").chmod(0o700)


def _version(path: str) -> tuple[int, int] | None:
    """Changes when the path is replaced, or a file is written. For a folder's entries too, if the path ends in `/`."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    is_folder = stat.S_ISDIR(status.st_mode) and not path.endswith("/")
    return status.st_ino, status.st_mode if is_folder else status.st_mtime_ns

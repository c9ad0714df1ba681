"""Putting together the job for one command: its home, its view of the workspace, its policy and its variables."""

import contextlib
import os
import re
import stat
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from handrail.base.files import read_small
from handrail.base.settings import Settings, load_reviewer_settings
from handrail.tools.keeper.git_guard import REFLOG_MARK
from handrail.tools.keeper.job import Guard, Job, Overlay
from handrail.tools.paths import PROTECTED_NAMES, checkout_of, git_folders, protected_places, real
from handrail.tools.sandbox.choice import Sandbox, upgrade_advice
from handrail.tools.sandbox.git import NO_HOOKS, Git
from handrail.tools.sandbox.hints import SandboxContext
from handrail.tools.sandbox.home import VIEWS_FOLDER, Home, confined_home, folder_for, own_home
from handrail.tools.sandbox.home_files import CacheCopies, make_mount_points
from handrail.tools.sandbox.policy import Policy, Rules, folders_above, is_within, mode_at, ruling_place
from handrail.tools.sandbox.toolchains import poetry_environment
from handrail.tools.sandbox.view_home import fresh_home, missing_packages, view_variables
from handrail.tools.sandbox.visibility import opened_by_settings, prepare_workspace, writable_folders
from handrail.tools.sandbox.workspace_copy import live_view
from handrail.tools.tool import Access
from handrail.workspace.descriptors import mode_of
from handrail.workspace.history import is_tracked
from handrail.workspace.lending import redirected
from handrail.workspace.mirror import FOLDER, CopyLimitError
from handrail.workspace.view import Layout, View
from handrail.workspace.worktree import Worktree, worktree_of

_HOMES_KEPT = 64
_MAX_LOCK_BYTES = 20_000_000

_AT_ANOTHER_PATH = (
    "The view ran at another path, since nothing can be mounted here. Editable installs and package links were "
    "pointed at it, but a program that names the workspace's own path in some other way got the workspace's files."
)
_WITHOUT_SANDBOX = "With no sandbox, nothing kept the command from changing the workspace."

_WITHHELD_NAME = re.compile(
    r"""
      ^(HANDRAIL|ANTHROPIC|OPENAI)_ | ^(RUN_DIR|WORKFLOW_DIR)$ | ^OTEL_\w*HEADERS$ | ^PG[A-Z]
    | SECRET | PASSW(OR)?D | PASSPHRASE | CREDENTIAL | WEBHOOK | CONNECTION_?STRING
    | (KEY|TOKEN|COOKIE)S?(\d*$|_) | (^|_)(O?AUTH|AUTHORIZATION|PASS|PAT|DSN|JWT|CREDS)($|_) | _PWD$
    | ^GIT_CONFIG_(COUNT|VALUE_\d+)$  # Git refuses to start if these are left without GIT_CONFIG_KEY_n.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")

_NOBODY_TO_ASK = {
    **dict.fromkeys(("GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("EDITOR", "VISUAL"), "false"),
    **dict.fromkeys(("PAGER", "GIT_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
}
"""git takes a message as it stands, and whatever else would open an editor or a prompt fails at once."""


@dataclass
class Launch:
    job: Job
    context: SandboxContext | None = None
    """The sandbox that the command runs in. None if it runs outside."""
    copy: Layout | None = None
    """The copy of a read-only workspace that the command runs in."""
    view: Layout | None = None
    unproven: str | None = None
    """Why the code that the command runs may not be the view's."""
    notes: list[str] = field(default_factory=list)
    """What the command's result must say, whatever happens."""
    failure_notes: list[str] = field(default_factory=list)
    """What it must say if the command fails."""

    def release(self) -> None:
        """Let the next command have the layout, whose files and builds are then likely to be right already."""
        if layout := self.view or self.copy:
            layout.release()


class Launcher:
    def __init__(self, settings: Settings, hidden: Sequence[Path]) -> None:
        self._settings = settings
        self._hidden = hidden
        self._lock = threading.Lock()
        self._homes: dict[object, Home] = {}
        self._copies = CacheCopies()
        self._caches_mount = True
        self._unmountable: set[str] = set()

    def do_without(self, overlay: Overlay, job: Job) -> None:
        """Note that the keeper could not mount an overlay, so that later launches use a copy."""
        if overlay not in job.caches and is_within(overlay.lower, job.folder):
            self._unmountable.add(overlay.lower)
        else:
            self._caches_mount = False

    def launch(
        self,
        command: str,
        access: Access,
        sandbox: Sandbox | None,
        view: View | None = None,
        *,
        unsandboxed: bool,
        declared: bool = False,
    ) -> Launch:
        """An `unsandboxed` command that only works on the repository stays in the sandbox, and may write that.

        One that a workflow has `declared` to be unsandboxed always leaves it. A `view` needs a read-only `access`.
        """
        workspace = real(access.workspace)
        if access.run_dir:
            access.run_dir.mkdir(parents=True, exist_ok=True)
        temp = f"{os.path.realpath(tempfile.gettempdir())}/handrail-{os.urandom(6).hex()}"
        line = ["/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh", "-c", "--", command]
        variables = inherited_variables(self._settings, confined=access.confined)
        if worktree := worktree_of(self._settings.home, workspace):
            variables = _variables_for_worktree(variables, worktree)
        launch = Launch(Job(line, variables, str(workspace), temp))
        git = Git.find(workspace) if unsandboxed and re.search(r"\bgit\b", command) else None
        for_git = bool(git and not declared and git.is_local_work(command))
        if sandbox and (for_git or not unsandboxed):
            home = self._home(workspace, sandbox, access)
            if view:
                top = _top(home, str(workspace), confined=access.confined)
                launch.view = Layout(home.folder / VIEWS_FOLDER, str(workspace), top)
                own = self._home(workspace, sandbox, access, launch.view)
                launch.failure_notes += missing_packages(own, home.folder)
                home = fresh_home(own, home.folder, view, str(workspace))
            self._confine(launch, access, sandbox, home, view, for_git=for_git)
        elif view:
            folder = folder_for(self._settings.home, workspace) / VIEWS_FOLDER
            layout = Layout(folder, str(workspace), str(checkout_of(workspace) or workspace))
            _use_unmounted(launch, layout, view)
            _update(variables, view_variables(view, layout.builds.folder))
            os.utime(folder.parent)
            launch.unproven = f"{_AT_ANOTHER_PATH} {_WITHOUT_SANDBOX}"
        if git:
            self._switch_off_hooks(launch, git)
        if launch.view and launch.unproven:
            variables = redirected(variables, workspace, Path(launch.view.path))
        variables |= call_variables(access, launch.job.folder, temp) | (launch.view.outputs if launch.view else {})
        launch.job = launch.job._replace(environment=variables)
        return launch

    def _home(self, workspace: Path, sandbox: Sandbox, access: Access, view: Layout | None = None) -> Home:
        overlays = sandbox.mounts and self._caches_mount
        folder = view.folder if view else folder_for(self._settings.home, workspace)
        key = (folder, sandbox.name, access.network, access.confined, overlays, *os.environb.items())
        with self._lock:
            home = self._homes.pop(key, None)
            if not (home and home.is_current()):
                if access.confined:
                    home = confined_home(self._settings.home, folder, workspace, network=access.network)
                else:
                    home = own_home(
                        self._settings,
                        folder,
                        workspace,
                        sandbox,
                        self._hidden,
                        access.network,
                        overlays,
                        for_view=bool(view),
                    )
            self._homes[key] = home
            os.utime(home.folder)  # So that `prune` can tell that it is in use.
            if len(self._homes) > _HOMES_KEPT:
                del self._homes[next(iter(self._homes))]
            return home

    def _confine(
        self, launch: Launch, access: Access, sandbox: Sandbox, home: Home, view: View | None, *, for_git: bool
    ) -> None:
        job, workspace = launch.job, launch.job.folder
        rules, stand_ins = home.rules | _call_rules(access, job.temp), dict(home.stand_ins)
        if access.sealed:
            rules |= {it: "read" for it, mode in rules.items() if mode == "write" and it not in (home.path, job.temp)}
        if access.confined:
            prepare_workspace(Path(workspace))
        if view and launch.view:
            self._open_view(launch, view, launch.view, sandbox, home, rules, stand_ins)
            job = launch.job
        elif access.write_workspace:
            rules[workspace] = "write"
        elif sandbox.mounts and workspace not in self._unmountable and _is_all_own(workspace):
            layer, merged = (f"{home.folder}/scratch/{name}" for name in (os.path.basename(job.temp), "merged"))
            job = job._replace(scratch=Overlay(workspace, layer, merged))
            rules[workspace], stand_ins[workspace] = "write", merged
        elif copy := _copy_workspace(launch, home, workspace, access):
            job, rules[copy.root] = job._replace(folder=copy.path), "write"
        repositories = _open_repository(rules, Path(workspace)) if for_git else _protect(rules, workspace, access)
        if launch.view:
            _drop_missing_repositories(rules, workspace, launch.view)
        if repositories and (for_git or not sandbox.protects_inside):
            job = job._replace(guard=Guard(repositories, str(home.folder / "repositories"), for_git))
        hidden = _hide_tests(rules, access, sandbox, in_view=bool(launch.view))
        _mount_home(rules, home)
        locked = () if access.confined else tuple(it for it in hidden if is_tracked(Path(it)))
        policy = Policy(job.folder, rules, access.network, access.confined, home.links, stand_ins, locked)
        placeholders = policy.reserved() if sandbox.mounts and access.write_workspace else []
        self._refresh_cache_copies(launch, home, Path(workspace))
        _set_variables(job, home, for_git=for_git)
        if workspace in stand_ins:
            job.environment["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"  # The repository may lie above the mount.
        if (layout := launch.copy or launch.view) and job.folder == layout.path:
            job.environment.update(_variables_for_copy(home, workspace, layout, view))
        job = job._replace(lent=(*job.lent, *home.overlays)) if view else job._replace(caches=tuple(home.overlays))
        launch.job = job._replace(line=sandbox.wrap(policy) + job.line, placeholders=tuple(placeholders))
        advice = None if sandbox.protects_inside else upgrade_advice(self._settings.sandbox)
        may_leave = access.write_workspace and not (access.confined or for_git)
        launch.context = SandboxContext(policy, workspace, home.path, str(real(self._settings.home)), may_leave, advice)

    def _open_view(
        self,
        launch: Launch,
        view: View,
        layout: Layout,
        sandbox: Sandbox,
        home: Home,
        rules: Rules,
        stand_ins: dict[str, str],
    ) -> None:
        """Lay the view out, add its places to the rules and the stand-ins, and its variables to the home's."""
        workspace = launch.job.folder
        # Where it can be, the folder for builds is at one path for all layouts, since compilers remember it.
        builds = f"{layout.folder.parent}/builds" if sandbox.mounts else layout.builds.folder
        stand_ins |= {builds: layout.builds.folder} if sandbox.mounts else {}
        home.variables |= view_variables(view, builds)
        inner = {it.removeprefix(f"{workspace}/"): mode for it, mode in rules.items() if it.startswith(f"{workspace}/")}
        view = view.without([place for place, mode in inner.items() if mode == "hidden"])
        rules[layout.output_folder] = rules[builds] = "write"
        if sandbox.mounts and not any(f"{workspace}/{path}" in self._unmountable for path in view.lent):
            # The way to another mount must be there, and must not be a link.
            ways = {folder: FOLDER for place in inner if (folder := os.path.dirname(place))}
            with contextlib.suppress(PermissionError):
                loans = layout.lay_out_to_mount(view.changed(ways) if ways else view)
                lent = (
                    Overlay(f"{workspace}/{it.path}", it.layer, f"{layout.path}/{it.path}", it.covers) for it in loans
                )
                launch.job = launch.job._replace(lent=tuple(lent))
                rules[workspace], stand_ins[workspace] = "write", layout.path
                return
        _use_unmounted(launch, layout, view)
        rules[layout.root] = "write"

    def _refresh_cache_copies(self, launch: Launch, home: Home, workspace: Path) -> None:
        for cache, source, target in home.to_copy:
            if cache.is_needed(launch.job.line[-1], [workspace, checkout_of(workspace) or workspace]):
                self._copies.refresh(home.files, source, target)
                if source in self._copies.too_large:
                    launch.failure_notes.append(
                        f"The user's cache {source} is too large to copy for this sandbox, so its downloads are "
                        "missing. Ask for the network, or the user can list it in the `sandbox_write` setting."
                    )

    def _switch_off_hooks(self, launch: Launch, git: Git) -> None:
        """With more than the sandbox gives, git must run nothing that a command could have written."""
        if hooks := git.untrusted_hooks(writable_folders(git.workspace, opened_by_settings(self._settings))):
            launch.job.environment.update(NO_HOOKS)
            launch.notes.append(
                f"git ran no hooks, since commands can change these: {', '.join(hooks)}. "
                "Run those that apply as ordinary commands."
            )


def _call_rules(access: Access, temp: str) -> Rules:
    rules: Rules = {os.path.realpath(folder): "read" for folder in access.readable if os.path.isdir(folder)}
    if access.run_dir:
        rules[os.path.realpath(access.run_dir)] = "write" if access.write_run_dir else "read"
    if access.workflow_dir:
        rules[os.path.realpath(access.workflow_dir)] = "read"
    return rules | {temp: "write"}


def _hide_tests(rules: Rules, access: Access, sandbox: Sandbox, *, in_view: bool) -> list[str]:
    """Hide the folders of hidden tests that the command would see. Returns them."""
    # What a view lets a command write is its own copy, which lacks them. `.handrail` is the real one even there.
    unseen = ("hidden", "shared", *["write"] * in_view)
    places = [it for it in map(str, access.hidden) if mode_at(rules, it) not in unseen]
    if places and not sandbox.protects_inside:  # With Landlock, a folder above a hidden one can't be listed or written.
        project = str(checkout_of(real(access.workspace)) or real(access.workspace))
        places = [it for it in places if not is_within(it, project)]
    for inner in [it for it in rules if is_within(it, *places)]:
        del rules[inner]
    rules |= dict.fromkeys(places, "hidden")
    return places


def _is_all_own(workspace: str) -> bool:
    """An overlay can't write what has another owner or group. The top of the workspace is taken to tell."""
    with contextlib.suppress(FileNotFoundError):
        found = [os.lstat(os.path.join(workspace, name)) for name in (".", *os.listdir(workspace))]
        return all((it.st_uid, it.st_gid) == (os.getuid(), os.getgid()) for it in found)
    return True


def _top(home: Home, workspace: str, *, confined: bool) -> str:
    """The checkout that holds the workspace if commands may read it, or else the workspace."""
    top = str(None if confined else checkout_of(Path(workspace)))
    return top if is_within(workspace, top) and mode_at(home.rules, top) == "read" else workspace


def _use_unmounted(launch: Launch, layout: Layout, view: View) -> None:
    layout.lay_out(view)
    launch.job, launch.view, launch.unproven = launch.job._replace(folder=layout.path), layout, _AT_ANOTHER_PATH


def _drop_missing_repositories(rules: Rules, workspace: str, layout: Layout) -> None:
    """The workspace may have a repository in a folder that the view lacks, or has as a link."""
    for place in [it for it, mode in rules.items() if mode == "protected" and is_within(it, workspace)]:
        if not stat.S_ISDIR(mode_of(layout.root + os.path.dirname(place), exact=True)):
            del rules[place]


def _copy_workspace(launch: Launch, home: Home, workspace: str, access: Access) -> Layout | None:
    try:
        hidden = {place for place, mode in home.rules.items() if mode == "hidden"}
        view = live_view(workspace, {*hidden, *map(str, access.hidden)})
        launch.copy = Layout(home.folder / "copies", workspace, _top(home, workspace, confined=access.confined))
        launch.copy.lay_out(view)
    except CopyLimitError:
        launch.failure_notes.append("The workspace is read-only now, and too large to copy for a command to write in.")
    return launch.copy


def _protect(rules: Rules, workspace: str, access: Access) -> list[str]:
    """Make `.git` and `.handrail` read-only in the rules. Returns git's folders among the places that it protects."""
    if access.confined:
        places = [f"{workspace}/{name}" for name in PROTECTED_NAMES]
    else:
        places = list(map(str, protected_places(Path(workspace))))
    # The workspace's own files suggest some of these places, so this must never open up a hidden one.
    places = [it for it in places if mode_at(rules, it) == "write" and (access.write_workspace or os.path.exists(it))]
    rules |= dict.fromkeys(places, "protected")
    return [place for place in places if os.path.basename(place) != ".handrail"]


def _open_repository(rules: Rules, workspace: Path) -> list[str]:
    """Lets git write the whole checkout and its own folders, but for the hooks. Returns those folders."""
    top = checkout_of(workspace) or workspace
    folders = [str(it) for it in (real(top / ".git"), *git_folders(top)) if mode_at(rules, str(it)) != "hidden"]
    rules |= {place: "write" for place in (str(top), *folders) if mode_at(rules, place) == "read"}
    fixed = (f"{folder}/hooks" for folder in folders)
    rules |= {place: "protected" for place in fixed if os.path.exists(place) and not os.path.islink(place)}
    inner = (str(it) for it in protected_places(workspace) if it.name != ".handrail")
    return sorted({*folders, *(place for place in inner if mode_at(rules, place) == "write")})


def _mount_home(rules: Rules, home: Home) -> None:
    """Add the home's mounts to the rules. This comes last, since without them the user's home counts as hidden."""
    rules |= dict.fromkeys(home.stand_ins, "write")
    if home.stand_ins:
        inner = (it for it in rules if it != "/" and ruling_place(rules, next(folders_above(it))) == home.path)
        places = {it.removeprefix(home.path): it in home.stand_ins or os.path.isdir(it) for it in inner}
        make_mount_points(home.files, places)


def _update(variables: dict[str, str], changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            variables.pop(name, None)
        else:
            variables[name] = value


def _set_variables(job: Job, home: Home, *, for_git: bool) -> None:
    _update(variables := job.environment, home.variables)
    if home.git and for_git:
        variables |= {"PATH": home.git.search_path, "GIT_CONFIG_GLOBAL": f"{home.git_folder}/settings"}
    elif home.git:
        variables["PATH"] = f"{home.git_folder}{os.pathsep}{variables['PATH']}"
        variables |= {"GIT_REFLOG_ACTION": REFLOG_MARK} if job.guard else {}


def _variables_for_copy(home: Home, workspace: str, copy: Layout, view: View | None) -> dict[str, str]:
    """Variables that let tools in a copy find the environment that was made for the workspace's own path."""
    has_own = view.has(".venv") if view else os.path.exists(f"{workspace}/.venv")
    variables = {"UV_NO_SYNC": "1"} if has_own else {}
    if not os.path.lexists(f"{workspace}/.git"):
        variables["HANDRAIL_COPY"] = copy.root  # For the `git` that commands find.
    found = None if has_own else poetry_environment(f"{home.files}/.cache/pypoetry", workspace)
    return variables | ({"VIRTUAL_ENV": home.path + found.removeprefix(str(home.files))} if found else {})


def _variables_for_worktree(variables: dict[str, str], worktree: Worktree) -> dict[str, str]:
    """uv would build the project again for its new path, which can need the network. A changed lock file needs that."""
    variables = redirected(variables, worktree.checkout, worktree.top)
    projects = [os.path.dirname(it) for it in worktree.lent if os.path.basename(it) == ".venv"]
    locks = [
        [read_small(top / it / "uv.lock", _MAX_LOCK_BYTES) for it in projects]
        for top in (worktree.checkout, worktree.top)
    ]
    return variables | ({"UV_NO_SYNC": "1"} if projects and locks[0] == locks[1] else {})


def inherited_variables(settings: Settings, *, confined: bool) -> dict[str, str]:
    if confined:
        programs = dict.fromkeys((os.path.join(sys.prefix, "bin"), "/usr/local/bin", "/usr/bin", "/bin"))
        return {"PATH": os.pathsep.join(programs), "LANG": "C.UTF-8"} | _NOBODY_TO_ASK
    return _inherited(tuple(os.environ.items()), load_reviewer_settings(settings).api_key_env) | _NOBODY_TO_ASK


def call_variables(access: Access, folder: str, temp: str) -> dict[str, str]:
    """`folder` is where the command starts."""
    folders = {"RUN_DIR": access.run_dir, "WORKFLOW_DIR": access.workflow_dir}
    paths = {name: os.path.realpath(path) for name, path in folders.items() if path}
    return {**paths, "PWD": folder, "TMPDIR": temp, "TMP": temp, "TEMP": temp, **access.variables, **access.secrets}


@lru_cache(maxsize=1)
def _inherited(variables: tuple[tuple[str, str], ...], reviewer_key: str | None) -> dict[str, str]:
    kept = {
        name: value
        for name, value in variables
        if not (name == reviewer_key or _WITHHELD_NAME.search(name) or _PASSWORD_IN_URL.search(value))
    }
    # A sandbox empties /run, where NixOS and some version managers keep links to their programs.
    programs = (str(real(entry)) if entry.startswith("/run/") else entry for entry in os.get_exec_path())
    return kept | {"PATH": os.pathsep.join(programs)}

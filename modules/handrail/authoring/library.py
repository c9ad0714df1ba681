"""The workflows that can be started by name: the built-in ones, the user's, and the workspace's. A later one wins.

The workspace's include those in the folders above it, up to its repository's root. Of these the nearest wins.
"""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from handrail.authoring.agent_library import AgentLibrary
from handrail.authoring.versions import Versions
from handrail.base.errors import ConflictError, NotFoundError, StoreError, UsageError
from handrail.base.folders import asset_folder, portable
from handrail.base.repository import holds_git, project_folders
from handrail.base.text import encodable
from handrail.workflow.agent_rules import AgentLookup
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.files import FILE_NAME, IGNORED, Source, cannot_read
from handrail.workflow.folder import checked_copy
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.linking import Linker
from handrail.workflow.parser import Loaded, load_workflow
from handrail.workflow.problems import Problem
from handrail.workflow.terms import name_fault
from handrail.workspace.worktree import origin_of

Origin = Literal["built-in", "user", "workspace"]
_STARTER = Path(__file__).with_name("starter.md")
_IN_PROJECT = Path(".handrail", "workflows")


@dataclass(frozen=True)
class LibraryEntry:
    name: str
    description: str
    """Empty for a broken workflow."""
    source: Origin
    path: Path
    """Its folder, or its lone file."""
    loaded: Loaded


class Library:
    """Reads the user's and the workspace's folders at every call, so an edit shows at once."""

    def __init__(self, home: Path, workspace: Path) -> None:
        self._home = home
        # A worktree lacks the workflows that are not committed, and a new one must outlast it.
        self._workspace = workspace = origin_of(home, workspace)
        self.agents = AgentLibrary(home)
        self.folders: dict[Origin, Path] = {
            "built-in": asset_folder("workflows"),
            "user": home / "workflows",
            "workspace": workspace / _IN_PROJECT,
        }
        """Where a new workflow of each source goes."""

    @cached_property
    def _projects(self) -> list[Path]:
        """The folders that may hold the workspace's workflows, from the outermost to the workspace itself."""
        home, workspace = self._home.resolve(), self._workspace.resolve()
        # A user of a multi-user server has their workspace in their own folder, and may see nothing above it.
        if workspace.is_relative_to(home) or workspace == (home / "workspace").resolve():
            return [self._workspace]
        above = project_folders(workspace)[:-1]
        return [*(folder for folder in above if (folder / _IN_PROJECT).parent != home), self._workspace]

    def entries(self) -> list[LibraryEntry]:
        """Every workflow, by name. A broken one still wins, so that nobody unknowingly runs the one it replaces."""
        return self.entries_after({}, {})

    def entry(self, name: str) -> LibraryEntry | None:
        return next((entry for entry in self.entries() if entry.name == name), None)

    def entries_after(
        self, workflows: Mapping[str, Loaded | None], agents: Mapping[str, AgentSpec | None]
    ) -> list[LibraryEntry]:
        """The entries as they would be if these workflows and agents replaced those of their names. None deletes."""
        find_agent = cache(lambda name: agents[name] if name in agents else self.agents.peek(name))
        found = self._winners(find_agent, workflows)
        linker = self._linker(found, find_agent)
        linked = (replace(entry, loaded=linker.link(entry.loaded)) for entry in found.values())
        return sorted(linked, key=lambda entry: entry.name.casefold())

    def load(self, path: Path, text: str | None = None) -> Loaded:
        """Load a workflow from any path, checked against the library's agents and workflows."""
        return self.link([load_workflow(path, self.agents.peek, text=text)])[0]

    def link(self, workflows: list[Loaded]) -> list[Loaded]:
        """The workflows, with the problems that their calls would have if they were all in the library."""
        if not any(loaded.calls for loaded in workflows):
            return workflows
        agents = cache(self.agents.peek)
        linker = self._linker(self._winners(agents, {loaded.name: loaded for loaded in workflows}), agents)
        return [linker.link(loaded) for loaded in workflows]

    def _winners(self, agents: AgentLookup, changed: Mapping[str, Loaded | None]) -> dict[str, LibraryEntry]:
        """The workflow that each name stands for, with calls unchecked. Deleting one uncovers the one it replaced."""
        rivals = defaultdict[str, list[LibraryEntry]](list)
        for entry in (entry for origin in self.folders for entry in self.entries_of(origin, agents)):
            rivals[entry.name].append(entry)
        for name, loaded in changed.items():
            last = rivals[name].pop() if rivals[name] else None
            if loaded:
                rivals[name].append(replace(last or LibraryEntry(name, "", "user", loaded.path, loaded), loaded=loaded))
        return {name: entries[-1] for name, entries in rivals.items() if entries}

    def _linker(self, entries: Mapping[str, LibraryEntry], agents: AgentLookup) -> Linker:
        def version(name: str) -> Loaded | None:
            bare, _, number = name.partition("@")
            with suppress(NotFoundError, StoreError):
                return self._version(entries[bare], number, agents).loaded if bare in entries else None
            return None

        return Linker({name: entry.loaded for name, entry in entries.items()}, agents, version)

    def _version(self, entry: LibraryEntry, number: str, agents: AgentLookup) -> LibraryEntry:
        return _entry(Versions(self.history(entry.name, entry.source, entry.path)).folder(number), entry.source, agents)

    def entries_of(self, origin: Origin, agents: AgentLookup | None = None) -> list[LibraryEntry]:
        """One source's workflows, also those that a later source replaces. Their calls are not checked."""
        if origin == "built-in":
            return list(_built_in(self.folders[origin]))
        folders = [it / _IN_PROJECT for it in self._projects] if origin == "workspace" else [self.folders[origin]]
        agents = agents or cache(self.agents.peek)
        return [entry for folder in folders for entry in _entries_in(folder, origin, agents)]

    def get(self, name: str) -> LibraryEntry:
        """Look up `name` or `name@3`. A path is never followed, so the name may come from a model."""
        entries = {entry.name: entry for entry in self.entries()}
        if name in entries:
            return entries[name]
        bare, _, number = name.partition("@")
        if bare in entries:
            entry = self._version(entries[bare], number, self.agents.peek)
            return replace(entry, loaded=self.link([entry.loaded])[0])
        if not name_fault(bare) and (self.history(bare, "user") / "draft").is_dir():
            raise NotFoundError(
                f"{code(bare)} is a draft that has never been published. Publish it first, in the editor."
            )
        others = f" The library has {listing(entries)}." if entries else " Start one with `handrail new NAME`."
        raise NotFoundError(f"There is no workflow called {code(name)}.{did_you_mean(name, entries) or others}")

    def history(self, name: str, source: Origin, path: Path | None = None) -> Path:
        """Where a workflow's draft and versions are. Giving its entry's `path` saves looking for it.

        Two projects may each have their own of one name. A repository's has one history, whichever subfolder uses it.
        """
        histories = self.folders["user"] / ".history"
        if source != "workspace":
            return histories / name
        if path is None and len(self._projects) > 1:
            path = {entry.name: entry.path for entry in self.entries_of(source)}.get(name)
        project = self._project_of(path) or self._workspace
        where = hashlib.sha256(os.fsencode(portable(project.resolve(), self._home.resolve()))).hexdigest()[:16]
        return histories / f"@{where}" / name

    def histories(self, name: str, source: Origin) -> list[Path]:
        """Each place where the history of a workflow that is gone may be, the nearest project's first."""
        return [self.history(name, source, it / _IN_PROJECT / name) for it in reversed(self._projects)]

    def holds(self, entry: LibraryEntry) -> bool:
        """Whether the library may change the entry's files. A link in a cloned repository could lead anywhere."""
        if entry.source != "workspace":
            return entry.path.parent == self.folders[entry.source]
        project = self._project_of(entry.path)
        return project is not None and entry.path.resolve().is_relative_to(project.resolve())

    def _project_of(self, path: Path | None) -> Path | None:
        """The folder whose `.handrail/workflows` has this workflow."""
        return next((it for it in self._projects if path and path.parent == it / _IN_PROJECT), None)

    def find(self, name_or_path: str) -> Loaded:
        """A name in the library, else a folder or file. `./NAME` means the folder even when the library has NAME."""
        path = Path(os.path.expanduser(name_or_path))
        try:
            return self.get(name_or_path).loaded
        except UsageError:
            if name_or_path and os.path.lexists(path):
                return self.load(path)
            if os.sep in name_or_path or path.suffix == ".md":
                raise NotFoundError(f"There is no file or folder at {path}. Check the path.") from None
            raise

    def adopt(self, folder: Path) -> LibraryEntry:
        """Move a valid workflow into the user's library. The original goes last, and stays if it holds a `.git`."""
        source = Source.at(folder)
        original = source.folder or source.file
        if any(kept.resolve().is_relative_to(os.path.realpath(original)) for kept in (self._workspace, self._home)):
            raise UsageError(f"{original} holds more than a workflow. Put the workflow in a folder of its own.")
        load_workflow(folder, self.agents.peek).require()
        with checked_copy(folder, self.folders["user"]) as (copy, workflow):
            target = self.folders["user"] / workflow.name
            taken = entry.path if (entry := self.entry(workflow.name)) else target
            if os.path.lexists(taken):
                raise ConflictError(f"The library already has {code(workflow.name)}, at {taken}. Choose another name.")
            copy.rename(target)
        with suppress(OSError):  # The workflow is safe in the library by now, so an original that stays is no failure.
            if original.is_symlink() or not original.is_dir():
                original.unlink()
            elif not holds_git(original):
                shutil.rmtree(original)
        return _entry(target, "user", self.agents.peek)


def load_each(path: Path, agents: AgentLookup | None = None) -> list[Loaded]:
    """The workflow at `path` or, for a folder of workflows, each of them."""
    with suppress(OSError):
        if path.is_dir() and not os.path.lexists(path / FILE_NAME):
            children = _workflow_paths(path)
            if path.name == "workflows" or any(os.path.lexists(child / FILE_NAME) for child in children):
                return [load_workflow(child, agents) for child in children] or [load_workflow(path)]
    return [load_workflow(path, agents)]


def _workflow_paths(folder: Path) -> list[Path]:
    """The folders and lone Markdown files in a library's folder."""
    return [
        path
        for path in sorted(folder.iterdir())
        if not (path.name.startswith(".") or path.name in IGNORED or path.name.casefold() == "readme.md")
        and (path.suffix.casefold() == ".md" or os.path.isdir(path) or os.path.islink(path))
    ]


@cache
def _built_in(folder: Path) -> tuple[LibraryEntry, ...]:
    """The built-in workflows. They are cached: they change only with Handrail, and use none of the user's agents."""
    return tuple(_entries_in(folder, "built-in", lambda _: None))


def _entries_in(folder: Path, origin: Origin, agents: AgentLookup) -> list[LibraryEntry]:
    try:
        entries = [_entry(path, origin, agents) for path in _workflow_paths(folder)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        name = f"({origin})"
        return [LibraryEntry(name, "", origin, folder, Loaded(folder, name, None, (cannot_read(error).problem,)))]
    named: dict[str, LibraryEntry] = {}
    # Of two with one name, as after copying a folder, the one that is filed under that name keeps it.
    for entry in sorted(entries, key=lambda entry: entry.name not in (entry.path.name, entry.path.stem)):
        if entry.name in named:
            entry = _displaced(entry, named[entry.name])
        while entry.name in named:
            entry = replace(entry, name=entry.name + "'")
        named[entry.name] = entry
    return list(named.values())


def _entry(path: Path, origin: Origin, agents: AgentLookup) -> LibraryEntry:
    loaded = load_workflow(path, agents)
    return LibraryEntry(loaded.name, loaded.workflow.description if loaded.workflow else "", origin, path, loaded)


def _displaced(entry: LibraryEntry, holder: LibraryEntry) -> LibraryEntry:
    message = f"The name {code(entry.name)} is taken by {holder.path}. Change `name` in one of them."
    problems = (Problem(level="error", line=1, message=message, path=("name",)), *entry.loaded.problems)
    loaded = replace(entry.loaded, workflow=None, problems=problems)
    return replace(entry, name=encodable(entry.path.name), description="", loaded=loaded)


def write_starter(library: Library, origin: Origin, name: str) -> Path:
    """Write the WORKFLOW.md of `handrail new`. It never replaces or displaces a workflow of the same source."""
    if fault := name_fault(name):
        raise UsageError(f"The name {code(name)} {fault}.")
    folder = library.folders[origin] / name
    taken = [entry.path for entry in library.entries_of(origin) if entry.name == name]
    if taken or os.path.lexists(folder):
        raise ConflictError(f"{(*taken, folder)[0]} already exists. Edit it, or choose another name.")
    try:
        folder.mkdir(parents=True)
        (folder / FILE_NAME).write_text(_STARTER.read_text("utf-8").format(name=name), "utf-8")
    except FileExistsError as error:
        raise ConflictError(f"{error.filename} already exists. Move it, or choose another name.") from error
    except OSError as error:
        raise StoreError(f"Can't write {folder}: {error.strerror}. Check the space and permissions there.") from error
    return folder / FILE_NAME

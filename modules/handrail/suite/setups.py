"""The mixes of old and new files that a gate runs the suite on. All of it reads the disk, so call it in a thread."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from handrail.base.errors import HandrailError
from handrail.suite.environment import Environments
from handrail.suite.project import Project
from handrail.suite.rig import Globs, Rig
from handrail.suite.runners.base import Runner
from handrail.suite.running import Setup
from handrail.suite.terms import Frozen, Terms
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Change, Entry, folders_above
from handrail.workspace.view import Item, View, view_of


class EnvironmentChanged(HandrailError):
    def __init__(self) -> None:
        super().__init__("Files that git ignores changed while the tests ran on the files from before the work.")


class Setups:
    def __init__(
        self,
        checkpoints: Checkpoints,
        runners: Sequence[Runner],
        terms: Terms,
        now: Checkpoint,
        may_change: Sequence[str] = (),
    ) -> None:
        self._terms, self._checkpoint = terms, now
        self._environments = Environments(checkpoints)
        self.environment = self._environments.note(now)
        self._since = cache(lambda earlier: self._environments.compare(earlier, self.environment))
        self.may_change = Globs(may_change).match
        self._view_of = cache(lambda checkpoint: view_of(checkpoints, checkpoint, now))
        self._start, self._now = self._view_of(terms.checkpoint), self._view_of(now.id)
        self._old_project = Project(self._start, checkpoints.workspace)
        installed = partial(self._environments.paths, terms.environment)
        self.rig = Rig(checkpoints, runners, self._old_project, installed)
        self.now = self._as_it_is(self._now)

    @cached_property
    def changed_rig(self) -> list[str]:
        """The files whose rig is not as at the start."""
        return list(self.rig.differences(self._start.files, self._now.files))

    @cached_property
    def had_tests(self) -> bool:
        return any(map(self.rig.is_all_rig, self._old_project.paths))

    def is_changed(self, path: str | None) -> bool:
        """Whether a file differs from the start. Of one that is not known, whether any of the rig does."""
        return self._start.files.get(path) != self._now.files.get(path) if path else bool(self.changed_rig)

    def is_old_rig(self, path: str) -> bool:
        return path in self._start.files and self.rig.is_all_rig(path)

    def changes(self) -> list[Change]:
        """Of all files, since the start."""
        old, new = self._start.files, self._now.files
        paths = sorted({path for path, _ in old.items() ^ new.items()})
        return [it for it in (Change(it, _entry(old.get(it)), _entry(new.get(it))) for it in paths) if it.old != it.new]

    def nearest_first(self, paths: Iterable[str]) -> list[str]:
        """By how deep a folder each shares with a changed file. Files that hold code too come after their equals."""
        near = {it for path, _ in self._start.files.items() ^ self._now.files.items() for it in folders_above(path)}
        return sorted(paths, key=lambda it: (-len(near & {*folders_above(it)}), not self.rig.is_all_rig(it), it))

    def baseline(self) -> Setup | None:
        """None if the environment can't be had as it was."""
        start = self._terms.environment
        if (setup := self._as_at(self._start, start, lambda _: False)) is None:
            return None
        view = self._environments.trusted(setup.view, self._checkpoint)
        return replace(setup, view=view, is_start=True, vouch=self._vouch)

    def late_baseline(self) -> Setup:
        """The start's files in the environment as it is now."""
        return self._as_it_is(self._start)

    def old_code(self) -> Setup:
        return self._as_it_is(self._start.changed(self.rig.differences(self._now.files, self._start.files)))

    def old_rig(self, terms: Terms, frozen: Frozen | None = None) -> Setup | None:
        """The code as it is, with the rig of the start or of frozen tests, and the environment that is trusted."""
        return self.trusted(terms, self._now.changed(self._back_to(terms, frozen)))

    def trusted(self, terms: Terms, view: View | None = None) -> Setup | None:
        return self._as_at(view or self._now, terms.trusted_environment, self.may_change)

    def unwaived(self, terms: Terms, frozen: Frozen | None = None) -> list[Change]:
        """The changes of the rig that nobody has allowed."""
        old, new = self._rig_of(terms, frozen).files, self._now.files
        return [Change(path, _entry(old.get(path)), _entry(new.get(path))) for path in self._back_to(terms, frozen)]

    def unwaived_environment(self, terms: Terms) -> list[str]:
        return [path for path in self._since(terms.trusted_environment) if not self.may_change(path)]

    def describe_environment(self, terms: Terms) -> str:
        paths = self.unwaived_environment(terms)
        return self._environments.describe(terms.trusted_environment, self.environment, paths)

    def _rig_of(self, terms: Terms, frozen: Frozen | None) -> View:
        view = self._view_of(frozen.checkpoint) if frozen else self._start
        waived = {path: it for waiver in terms.waivers(frozen) for path, it in waiver.files.items()}
        return view.changed(waived) if waived else view

    def _back_to(self, terms: Terms, frozen: Frozen | None) -> dict[str, Item | None]:
        """`may_change` does not thaw a frozen test."""
        found = self.rig.differences(self._rig_of(terms, frozen).files, self._now.files)
        held = {it.file for it in frozen.tests} if frozen else ()
        return {path: it for path, it in found.items() if path in held or not self.may_change(path)}

    def _as_it_is(self, view: View) -> Setup:
        """An environment with the content of an earlier one goes by that one's name, so that results are found."""
        earlier = self._terms.trusted_environment
        return Setup(view, self.environment if self._since(earlier) else earlier)

    def _as_at(self, view: View, environment: str, stays: Callable[[str], bool]) -> Setup | None:
        changed = self._since(environment)
        if not (back := [path for path in changed if not stays(path)]):
            return self._as_it_is(view) if changed else Setup(view, environment)
        view = self._without_adopted(view, {*back}.intersection(self._environments.paths(environment)))
        restored = self._environments.restore(view, environment, self.environment, back)
        name = environment if back == changed else f"{environment}+{self.environment}"
        return Setup(restored, name) if restored else None

    def _without_adopted(self, view: View, lent: set[str]) -> View:
        """Files that were `lent`, and their folders, do not become code when git stops ignoring them."""
        own = {it for path in self._start.files for it in (path, *folders_above(path))}
        places = {it for path in lent for it in (path.rstrip("/"), *folders_above(path))} - own
        adopted = [path for path in view.files if not places.isdisjoint((path, *folders_above(path)))]
        return view.changed(dict.fromkeys(adopted)) if adopted else view

    def _vouch(self) -> None:
        """The baseline is worked out while the agent works, and what a view is lent is the workspace's own."""
        if not self._environments.is_untouched(self._checkpoint):
            raise EnvironmentChanged


def _entry(item: Item | None) -> Entry | None:
    return item if isinstance(item, Entry) and not item.is_folder else None

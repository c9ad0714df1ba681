"""What a gate holds the files to: the baseline, and all that has been frozen or waived since."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from handrail.base.values import Value
from handrail.suite.results import Case
from handrail.workspace.entries import Entry


class Frozen(Value):
    """Tests that must pass with the rig that an earlier gate saw."""

    checkpoint: str
    tests: tuple[Case, ...]
    """Each as that gate saw it."""
    may_fail: bool = False
    """Their fix is still to come."""


class Waiver(Value):
    """A change of the rig or the environment that a person allows."""

    files: Mapping[str, Entry | None] = {}
    environment: str | None = None
    tests: tuple[str, ...] = ()
    """The tests that may be missing or skipped because of it."""


@dataclass(frozen=True)
class Terms:
    checkpoint: str
    environment: str
    """With `checkpoint`, how things stood before any work."""
    since: Sequence[Frozen | Waiver] = ()
    """Oldest first."""
    hidden: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def frozen(self) -> list[Frozen]:
        return [it for it in self.since if isinstance(it, Frozen)]

    def waivers(self, after: Frozen | None = None) -> list[Waiver]:
        later = self.since[self.since.index(after) :] if after else self.since
        return [it for it in later if isinstance(it, Waiver)]

    @property
    def trusted_environment(self) -> str:
        return next((it.environment for it in reversed(self.waivers()) if it.environment), self.environment)

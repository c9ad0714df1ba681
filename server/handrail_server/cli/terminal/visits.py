"""Which visits a transcript shows. Of a long loop or a wide fan-out it shows the first few, and counts the rest."""

from collections import Counter
from dataclasses import dataclass

from handrail.authoring.planning.plan import THREAD_PREFIX
from handrail.base.events import MAIN, agent_of
from handrail.run import events as e
from handrail.run.record import tracks_around

_REPEATS_SHOWN = 3
_TRACKS_SHOWN = 8
_STAGES_NAMED = 4


@dataclass
class ShownVisit:
    thread: str | None = MAIN
    """None if no agent does it."""
    scope: str = ""
    name: str = ""
    """Its agent's name, with a number if another agent at work has the same."""
    folded: bool = False
    has_effect: bool = False
    routed: bool = False


class Visits:
    def __init__(self, *, fold: bool) -> None:
        self._fold = fold
        self._open: dict[str, ShownVisit] = {}
        self._threads: dict[str, ShownVisit] = {}
        self._entered: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        self._hidden: Counter[tuple[str, str]] = Counter()

    def follow(self, fact: e.VisitFact) -> ShownVisit:
        """Take note of the fact, and return what is known of its visit."""
        if isinstance(fact, e.StageOpened):
            return self.enter(fact.visit, fact.stage, fact.scope, fact.thread or None)
        seen = self.get(fact.visit)
        seen.routed |= isinstance(fact, e.Routed)
        seen.has_effect |= isinstance(fact, e.EffectStarted | e.EffectReused)
        if isinstance(fact, e.StageFinished | e.StageCancelled):
            self._open.pop(fact.visit, None)
            if self._threads.get(seen.thread or "") is seen:
                del self._threads[seen.thread or ""]
            if seen.folded:
                self._hidden[fact.stage, fact.status if isinstance(fact, e.StageFinished) else "cancelled"] += 1
        return seen

    def enter(self, visit: str, stage: str, scope: str, thread: str | None) -> ShownVisit:
        if thread == MAIN:
            self.start_over()
        seen = self._open[visit] = ShownVisit(thread, scope, folded=self._is_too_many(stage, scope) and thread != MAIN)
        if thread and (name := agent_of(thread)):
            others = {it.name for key, it in self._threads.items() if key != thread}
            names = (name if number == 1 else f"{name} {number}" for number in range(1, len(others) + 2))
            seen.name = next(it for it in names if it not in others)
            self._threads[thread] = seen
        return seen

    def is_open(self, visit: str) -> bool:
        return visit in self._open

    def get(self, visit: str) -> ShownVisit:
        return self._open.get(visit) or ShownVisit()

    def shows_skip(self, stage: str) -> bool:
        if hidden := self._is_too_many(stage, ""):
            self._hidden[stage, "skipped"] += 1
        return not hidden

    def shows_error(self, stage: str) -> bool:
        """A folded visit's error is shown too, since that may be the only visit that went wrong."""
        self._errors[stage] += 1
        if hidden := self._fold and self._errors[stage] > _REPEATS_SHOWN:
            self._hidden[stage, "errors"] += 1
        return not hidden

    def is_folded(self, thread: str) -> bool:
        seen = self._threads.get(thread) or self._open.get(_audited_visit(thread, self._open))
        return bool(seen and seen.folded)

    def name_of(self, thread: str) -> str:
        if seen := self._threads.get(thread):
            return seen.name
        return agent_of(thread) or ("planner" if thread.startswith(THREAD_PREFIX) else "reviewer")

    def forget(self) -> None:
        """A new run numbers its visits anew."""
        self._open, self._threads = {}, {}
        self.start_over()

    def start_over(self) -> None:
        """Count repeats from zero again: stages that wait for a person or for the chat never flood the screen."""
        self._entered.clear()
        self._errors.clear()

    def take_hidden(self) -> str:
        """What was left out since the last call, in words."""
        hidden, self._hidden = self._hidden, Counter()
        if len(hidden) <= _STAGES_NAMED:
            return ", ".join(f"{stage} ×{count:,} {how}" for (stage, how), count in hidden.items())
        endings: Counter[str] = Counter()
        for (_, how), count in hidden.items():
            endings[how] += count
        stages = len({stage for stage, _ in hidden})
        return f"{', '.join(f'{count:,} {how}' for how, count in endings.items())} in {stages:,} stages"

    def _is_too_many(self, stage: str, scope: str) -> bool:
        self._entered[stage] += 1
        is_far_along = any(track.number >= _TRACKS_SHOWN for track in tracks_around(scope))
        return self._fold and (self._entered[stage] > _REPEATS_SHOWN or is_far_along)


def _audited_visit(thread: str, visits: dict[str, ShownVisit]) -> str:
    """The thread of a `review` stage has its visit in its name."""
    return next((part for part in thread.split(".") if part in visits), "")

"""A conversation's log in memory: it puts inputs to the rules, folds their events, and shows both to the judge."""

from dataclasses import fields, is_dataclass

from handrail.base.events import Claimed, Event
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.decide import decide
from handrail.run.fold import Runs, as_of
from handrail.run.phases import Ended
from handrail.run.refusal import Refusal
from handrail.run.trail import Trail
from handrail.store.codec import decode, encode


class Log:
    def __init__(self, judge, counts):
        self.now = 1000.0
        self.runs = Runs()
        self.events = []
        self._judge, self._counts = judge, counts
        self._stored = []
        self._story = []

    @property
    def run(self):
        return self.runs.current and as_of(self.runs.current, self.now)

    def give(self, given):
        """The facts that it led to, or None if it was refused."""
        run, name = self.run, type(given).__name__
        try:
            facts = decide(run, given, len(self.events))
        except Refusal as refusal:
            visit = run and run.active.get(getattr(given, "visit", ""))
            self._story.append((given, f"refused: {refusal}"))
            self._counts["refused", name] += 1
            self._judge.refused(given, refusal, (visit.phase if visit else Ended).name)
            return None
        except Exception:
            self._story.append((given, "raised"))
            raise
        if facts or not isinstance(given, i.Tick):
            self._story.append((given, facts))
            self._counts["input", name] += 1
            self._judge.took(given, facts, self.now)
            self.runs.cache(facts)
            self.add(*facts)
        return facts

    def add(self, *facts):
        events = [Event(seq, self.now, fact) for seq, fact in enumerate(facts, len(self.events) + 1)]
        self.events += events
        for event in events[self.runs.apply_cached(events) :]:
            self.runs.apply(event)

    def tell(self, what):
        """Adds something that is no input to the story."""
        self._story.append((what, ()))

    def crash(self):
        """The process dies, and another reads the log as it was stored."""
        for event in self.events[len(self._stored) :]:
            self._stored.append(decode(*encode(event.seq, event.at, event.fact, {})[1]))
        self.runs = self.check_fold(self._stored)
        self.now += 1
        self.add(Claimed(owner="another"))

    def check_fold(self, events, watch=None):
        """Folds the events anew, which must give the state in memory. `watch` gets each, between its two states."""
        runs = Runs()
        for event in events:
            before = runs.current
            runs.apply(event)
            if watch:
                watch(before, event.fact, runs.current)
        for name, run in self.runs.all.items():
            differ = _differences(run, runs.all[name])
            assert not differ, f"fold differs: in {differ}, the state in memory is not what the log gives"
        return runs

    def story(self):
        """Each input with what came of it, for a person to read."""
        lines = []
        for given, outcome in self._story:
            said = outcome if isinstance(outcome, str) else ", ".join(map(_shown, outcome))
            shown = type(given).__name__ if isinstance(given, i.Start | i.Amend) else given
            if isinstance(given, i.GiveFeedback):
                shown = f"GiveFeedback(on {given.revised.feedback.visit}, repeat_effects={given.repeat_effects})"
            lines.append(f"{shown} -> {said}" if said else str(shown))
        return "\n".join(lines)


def _differences(one, other):
    return [it.name for it in fields(one) if not _is_same(getattr(one, it.name), getattr(other, it.name))]


def _is_same(one, other):
    """`==`, but that it also looks into a `Trail`."""
    if one is other or type(one) is not type(other):
        return one == other
    if isinstance(one, Trail | tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if isinstance(one, dict):
        return list(one) == list(other) and all(map(_is_same, one.values(), other.values()))
    return one == other or (is_dataclass(one) and not _differences(one, other))


def _shown(fact):
    about = [getattr(fact, key, None) for key in ("visit", "stage", "status", "reason")]
    about += [fact.scope] if isinstance(fact, e.ScopeOpened | e.ScopeClosed) else []
    return " ".join(filter(None, [fact.TYPE, *about, "retrying" if getattr(fact, "retry_at", None) else None]))

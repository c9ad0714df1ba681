"""Today's rules give the public events that 0.1.0 gave.

`events-0.1.0.jsonl.gz` holds 400 random workflows, the seeded answers of a dry run of each, and the public events of
those runs. It was made in a checkout of 0.1.0 (commit c112668), with `recording.py` and `workflows.py` of commit
f40c3eb copied into it:

    from handrail.app.projection import project
    from tests.net.recording import record
    record(project, range(400))

An event may have gained fields since. Any other difference must be one of the deliberate changes in `changes.py`.
"""

from collections import Counter

from handrail.runtime.projection import project
from tests.net.changes import DIVERGENCES, EXTRA_EVENTS, REWORDINGS, Event
from tests.net.recording import public_events, stored_runs


def has_all_of(new, old):
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and has_all_of(new[key], it) for key, it in old.items())
    if isinstance(old, list | tuple):
        return isinstance(new, list | tuple) and len(new) == len(old) and all(map(has_all_of, new, old))
    return new == old


def compare(run, seen):
    """The first difference that no deliberate change explains. `seen` counts the changes that explained one."""
    olds = [Event(*it) for it in run["events"]]
    news = [Event(*it) for it in public_events(project, run["definition"], run["answers"])]
    before = []
    while olds or news:
        old, new = (events[0] if events else Event("", "", {}) for events in (olds, news))
        if has_all_of(new, old):
            pass
        elif change := next((it for it in REWORDINGS if has_all_of(new, old.with_data(it(old, new)))), None):
            seen[change.__name__] += 1
        elif change := next((it for it in EXTRA_EVENTS if it(old, new)), None):
            seen[change.__name__] += 1
            del news[0]
            continue
        elif change := next((it for it in DIVERGENCES if it(old, new, before)), None):
            seen[change.__name__] += 1
            return None
        else:
            return old, new
        seen["events compared"] += 1
        before.append(olds.pop(0))
        del news[0]
    return None


def test_dry_runs_give_the_public_events_of_the_first_release():
    seen, runs = Counter(), stored_runs()
    assert {run["seed"]: found for run in runs if (found := compare(run, seen))} == {}
    assert [it.__name__ for it in (*REWORDINGS, *EXTRA_EVENTS, *DIVERGENCES) if not seen[it.__name__]] == []
    assert seen["events compared"] > 0.95 * sum(len(run["events"]) for run in runs)


def test_the_recording_covers_all_sixteen_kinds_of_stage_and_every_ending():
    events = [data for run in stored_runs() for _, _, data in run["events"]]
    assert len({it["kind"] for it in events if it.get("step") == "entered"}) == 16
    assert {it["reason"] for it in events if "status" in it and "reason" in it} == {None, "error", "rejected", "budget"}

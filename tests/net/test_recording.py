"""Today's rules give the public events that 0.1.0 gave.

`events-0.1.0.jsonl.gz` holds 400 random workflows, the seeded answers of a dry run of each, and the public events of
those runs. It was made in a checkout of 0.1.0 (commit c112668), with `recording.py` and `workflows.py` copied into it:

    from handrail.app.projection import project
    from tests.net.recording import record
    record(project, range(400))

An event may have gained fields since. Any other difference must be one of the deliberate changes below.
"""

from itertools import zip_longest

from handrail.runtime.projection import project
from tests.net.recording import public_events, stored_runs


def has_all_of(new, old):
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and has_all_of(new[key], it) for key, it in old.items())
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(has_all_of, new, old))
    return new == old


def first_difference(run):
    today = public_events(project, run["definition"], run["answers"])
    # A dry run now logs the start of an effect, as a live run always did, so that later stages can read its arguments.
    today = [event for event in today if event[2].get("step") != "effect_started"]
    return next(((old, new) for old, new in zip_longest(run["events"], today) if not has_all_of(new, old)), None)


def test_dry_runs_give_the_public_events_of_the_first_release():
    differences = {run["seed"]: found for run in stored_runs() if (found := first_difference(run))}
    assert differences == {}


def test_the_recording_covers_all_sixteen_kinds_of_stage_and_every_ending():
    events = [data for run in stored_runs() for _, _, data in run["events"]]
    assert len({it["kind"] for it in events if it.get("step") == "entered"}) == 16
    assert {it["reason"] for it in events if "status" in it and "reason" in it} == {None, "error", "rejected", "budget"}

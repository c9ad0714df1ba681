"""Every deliberate difference between the public events of a dry run in 0.1.0 and today.

Each function gets the recorded event and today's, at the first place where they differ.
"""

import re
from itertools import takewhile
from typing import NamedTuple


class Event(NamedTuple):
    at: str
    type: str
    data: dict

    @property
    def step(self):
        return self.data.get("step")

    def with_data(self, changes):
        return self._replace(data=self.data | changes)


# Each of these gives the fields of the recorded event that read otherwise today. All of them are now as in a live run.


def a_persons_answer_names_them(old, new):
    approved = "Filled in by ann." if old.data.get("output") else "Approved by ann."
    return _replaced(old, "Approved.", approved) | _replaced(old, "Refused.", "Refused by ann.")


def the_final_reviews_verdict_is_marked_final(old, new):
    return {"final": True} if (old.step, old.data.get("stage")) == ("reviewed", "final review") else {}


def a_failed_check_is_named(old, new):
    if old.data.get("by") != "check":
        return {}
    return {"feedback": f"The check `check {old.data['stage']} 0` exited with 1.\n{old.data['feedback']}"}


def a_routers_summary_is_its_label_and_reason(old, new):
    output = old.data.get("output", {})
    return {"summary": f"{output['label']}: {output['reason']}"} if "label" in output else {}


def an_unsure_router_gives_its_reason(old, new):
    return _replaced(old, "confidence was 0.1.", "confidence was 0.1. Chosen in the dry run.")


def _replaced(event, before, after):
    texts = {key: event.data.get(key) or "" for key in ("summary", "feedback", "detail")}
    return {key: text.replace(before, after) for key, text in texts.items() if before in text}


REWORDINGS = [
    a_persons_answer_names_them,
    the_final_reviews_verdict_is_marked_final,
    a_failed_check_is_named,
    a_routers_summary_is_its_label_and_reason,
    an_unsure_router_gives_its_reason,
]


# Each of these is an event that a live run always logged, and that a dry run now logs too.


def an_effect_logs_its_start(old, new):
    return new.step == "effect_started"


def a_router_logs_its_choice(old, new):
    return new.step == "routed" and old.step in ("reported", "errored")


def a_check_logs_its_result(old, new):
    return new.step == "checked" and (new.data["exit_code"] == 0 or old.data.get("by") == "check")


def a_reviewer_logs_its_rejection(old, new):
    return new.step == "reviewed" and not new.data["passed"] and old.data.get("by") == "reviewer"


EXTRA_EVENTS = [
    an_effect_logs_its_start,
    a_router_logs_its_choice,
    a_check_logs_its_result,
    a_reviewer_logs_its_rejection,
]


# Each of these is a fault of 0.1.0 that has been mended. The runs part there, so the rest is not compared.
# `before` is the recorded events up to that place.


def a_called_workflows_budget_holds(old, new, before):
    return new.data.get("reason") == "budget" and new.data["detail"].startswith("The called workflow")


def a_wait_needs_an_approval_of_its_own(old, new, before):
    """In 0.1.0 it ended on the approval that another visit to its `parallel` had asked for."""
    if not (awaited := re.fullmatch(r"`steps\.(\w+)\.status == 'done'` is true\.", old.data.get("summary", ""))):
        return False
    since = takewhile(lambda it: it.data.get("visit") != old.data["visit"], reversed(before))
    return not any(it.step == "entered" and it.data["stage"] == awaited[1] for it in since)


DIVERGENCES = [a_called_workflows_budget_holds, a_wait_needs_an_approval_of_its_own]

"""What reviewers and people have asked of a stage, which its agent must be told."""

from handrail.run import events as e
from handrail.run.state import Finished, Run, Visit


def open_feedback(run: Run, visit: Visit) -> list[e.ReportRefused]:
    """What people asked of the stage in revisions, then the last objection of each kind: from a stage that sent the
    work back, from going back, and in this visit."""
    visits, caller = [*_senders_back(run, visit), visit], visit
    while (opener := run.flow(caller.scope).opener) in run.active:
        caller = run.active[opener or ""]
        visits = [*_senders_back(run, caller), *visits]
    asked = [e.ReportRefused(**run.where(visit), by="person", feedback=words) for words in asked_of(run, visit)]
    return [*asked, *{refusal.by: refusal for each in visits for refusal in each.refusals}.values()]


def _senders_back(run: Run, visit: Visit) -> list[Visit]:
    """The visits in its own workflow whose objections still stand, oldest first."""
    steps = {name: step for here in reversed(list(run.around(visit.scope))) for name, step in here.steps.items()}
    sent_back = {name for name, step in steps.items() if "rejections" in step}
    visits: list[Visit] = []
    if (last := run.scopes[visit.scope].last) and last.went_back:
        visits.insert(0, last.visit)
    for done in reversed(run.history) if sent_back else ():
        if done.status == "rejected" and steps.get(done.visit.stage.id, {}).get("summary") == done.report.summary:
            visits.insert(0, done.visit)
            sent_back.discard(done.visit.stage.id)
            if not sent_back:
                break
    return visits


def asked_of(run: Run, visit: Visit) -> list[str]:
    """Each piece of feedback that holds, after what its agent was told during the work that it is about."""
    return [words for it, old in corrections(run, visit) for words in (*old.visit.messages, it.words)]


def corrections(run: Run, visit: Visit) -> list[tuple[e.Feedback, Finished]]:
    """Feedback holds for its stage, and the stages within it, in every later revision."""
    places, here = [], visit if run.corrections else None
    while here:
        places.append((here.track, here.item))
        here = run.active.get(here.parent or "")
    return [(it, old) for it, old in run.corrections if (old.visit.track, old.visit.item) in places]

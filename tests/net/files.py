"""The workspace and one plan in `$RUN_DIR`. A checkpoint is the number of writes so far, as text."""

from handrail.run import gate
from handrail.run import inputs as i
from handrail.run.signatures import signatures


class Files:
    """They are compared as `handrail.gate` does with real ones: by the checkpoints and signatures in the run."""

    def __init__(self, judge):
        self.plan = "the first plan"
        self._judge = judge
        self._writes = []
        self.write()

    @property
    def now(self):
        return str(len(self._writes))

    def write(self, visit=None, *, by_check=False, plan=None):
        """With no visit, the user does it."""
        self._writes.append((visit, by_check))
        self.plan = plan or self.plan
        self._judge.files_written(visit and visit.id, by_check, self.plan)

    def difference(self, visit, signed=None):
        """The input that accounts for the writes since the gate's steps; None if there were none."""
        seen = visit.attempt.seen if visit.attempt else ()
        if not (writes := self._writes[min(map(int, seen)) :] if seen else []):
            return None
        by = {_author(visit, *it) for it in writes}
        by |= {"other"} if (signed or visit.attempt.signed) not in (None, self.plan) else set()
        return i.FilesDiffer(visit.id, tuple(sorted(by)), ("file",), 1, checkpoint=self.now)

    def signed_plan(self, run):
        return given[-1].changes if (given := signatures(run)) else self.plan

    def may_skip(self, run, visit):
        return gate.next_recheck(run, visit).passed_on(run) == self.now


def _author(visit, writer, by_check):
    if writer is None or writer.id == visit.id:
        return "check" if by_check else "other"
    return "overlap" if writer.number % 2 else "sibling"

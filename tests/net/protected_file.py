"""The one file that stages protect. Its content is a number, and a baseline's blob is that number as text."""

from handrail.run import inputs as i


class ProtectedFile:
    """It is surveyed and compared as `handrail.stages.protection` does with real ones: by the baselines in the run."""

    def __init__(self):
        self.content = "0"

    def survey(self, run, visit):
        tampered = {place: it.blob if it.blob != self.content else "" for place, it in run.unchecked.items()}
        held, first = tampered.get(visit.place), run.baselines.get(run.baseline_key(visit))
        is_new = getattr(visit.stage, "protect", ()) and (held or not first)
        return i.Survey(visit.id, protected=(held or self.content) if is_new else None, tampered=tampered)

    def wanted_by(self, run, visit):
        """The content that the visit's gate would ask to have put back; None if it is satisfied."""
        if visit.audit:
            baselines = [] if visit.scope else run.unchecked.values()
        else:
            baselines = [run.baselines[run.baseline_key(visit)]] if getattr(visit.stage, "protect", ()) else []
        return next((it.blob for it in baselines if it.blob != self.content), None)

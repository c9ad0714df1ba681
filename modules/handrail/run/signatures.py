"""Which signatures of files in `$RUN_DIR` still hold. `gate/signed_files.py` compares the files with them."""

from handrail.run.rechecks import lost_tracks
from handrail.run.state import Run, Signature


def signatures(run: Run) -> list[Signature]:
    """Oldest first. One goes with the work at which it was given, if feedback undoes that or its branch is lost."""
    if not run.signatures:
        return []
    finished = (done.visit for done in (*run.history, *run.audits))
    standing, is_lost = {it.id for it in (*finished, *run.cancelled, *run.active.values())}, lost_tracks(run)
    return [it for it in run.signatures if it.visit.id in standing and not is_lost(it.visit.scope)]

"""A gate's results belong to the files that its steps saw. These rules say what a change of those files undoes.

Each step logs a checkpoint, which `AtGate.seen` collects. A visit may leave only with the checkpoint that all of them
saw, or with one that a `FilesDiffered` accounts for. `gate/changed_files.py` compares the files and finds the authors.
"""

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.moves import Moves
from handrail.run.phases import AtGate
from handrail.run.refusal import Refusal
from handrail.run.state import Visit
from handrail.workflow.kinds import GatedStage

MAX_NAMES = 20
MAX_REPEATS: dict[e.Author, int] = {"other": 3, "overlap": 2, "sibling": 2, "check": 1}
"""How often each author can void a report's results, the gravest first. After that, a change by a check or a sibling is
only logged, so that neither can starve a stage, unless the check rewrote the run's own work: that counts as a failed
check. A change by anyone else then fails the stage."""


def reach_gate(moves: Moves, visit: Visit, given: i.ReachGate) -> None:
    moves.add(e.GateReached(**moves.run.where(visit), checkpoint=given.checkpoint))


def take_difference(moves: Moves, visit: Visit, given: i.FilesDiffer) -> None:
    at = visit.at_gate
    graver = (it for it in MAX_REPEATS if it in given.by and (it == "other" or at.repeats.count(it) < MAX_REPEATS[it]))
    cause = next(graver, None)
    voids = _voided(at, cause)
    if "sign-off" in voids or "review" in voids:
        moves.withdraw(visit)
    named = {"files": given.files[:MAX_NAMES], "count": given.count, "by": given.by, "cause": cause if voids else None}
    fact = e.FilesDiffered(
        **moves.run.where(visit), checkpoint=given.checkpoint, voids=voids, rewritten=given.rewritten, **named
    )
    moves.add(fact)
    if given.rewritten and not voids:
        problem = (
            f"The checks keep rewriting {', '.join(given.rewritten)}, so no check has tested what is there now. If the "
            "code that they run writes there, change that code. If it is only their output, list it in .gitignore."
        )
        fail_checks(moves, moves.run.active[visit.id], problem, given.checkpoint)
    elif cause == "other" and moves.run.active[visit.id].at_gate.repeats.count(cause) > MAX_REPEATS[cause]:
        moves.give_up(
            visit,
            f"Files keep changing while stage {visit.stage.id} is at its gate: {fact.names}. "
            "Stop the program that writes them, or list them in .gitignore, then resume.",
        )


def fail_checks(moves: Moves, visit: Visit, problem: str, checkpoint: str | None, by: e.Refuser = "check") -> None:
    """An agent is sent back to work. A final review stops the run, and a join fails."""
    if isinstance(visit.stage, GatedStage):
        moves.withdraw(visit)
        moves.add(e.ReportRefused(**moves.run.where(visit), by=by, feedback=problem, checkpoint=checkpoint))
    elif visit.audit:
        moves.send_back(visit, by, problem, None, checkpoint)
    else:
        moves.fail(visit, problem)


def require_seen(at: AtGate | None, checkpoint: str | None, shown: str | None = None) -> None:
    """Refuses files that differ from what a step saw. `shown` is what a person saw, if the log does not have it yet."""
    seen = (at.seen if at else ()) or ((shown,) if shown else ())
    if any(it != checkpoint for it in seen):
        raise Refusal("gate_shut", "The files are not those that the gate saw, and the log does not say what changed.")


def _voided(at: AtGate, cause: e.Author | None) -> tuple[e.Voided, ...]:
    has: dict[e.Voided, object] = {"checks": cause and (at.checks or at.rechecks), "tests": cause and at.tests}
    if cause in ("other", "overlap"):
        has |= {"review": at.review or at.reviewing, "sign-off": at.signed_by or at.approved}
    return tuple(step for step, passed in has.items() if passed)

"""A Hypothesis state machine over the rules of a run, with no I/O.

Each of its rules first lets some work happen, and then disturbs the run in one way. The work is drawn as bytes, one for
each step: that costs Hypothesis one draw for many inputs, and it shrinks towards no work and no mishaps.
"""

from collections import Counter
from contextlib import contextmanager
from typing import get_args
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture import engine, providers
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.phases import MOVES, Ended
from handrail.workflow.kinds import STAGE_KINDS
from tests.net.world import MISHAPS, USER, World

DISTURBANCES = 6
MOST_STEPS = 1000
"""Of helpful work, within which a run must end."""
RESUMES = 2

_WORK = st.binary(min_size=10, max_size=10).map(lambda drawn: drawn[1 : 1 + drawn[0] % 10])
"""Its first byte is its length. Left to choose one, Hypothesis would make half of them empty."""
_UNSEEN_MOVES = {"working -> working", "acting -> acting", "retrying -> retrying"}
"""These phases hold no data, so a move from one to itself leaves nothing to count."""
_CHOICE = st.integers(0, 255)


class RunMachine(RuleBasedStateMachine):
    def __init__(self, counts):
        super().__init__()
        self._counts = counts
        self._world = None

    @initialize(workflow=st.binary(min_size=4, max_size=4), length=st.integers(1, 5), hosted=st.booleans(), work=_WORK)
    def start(self, workflow, length, hosted, work):
        self._world = World(workflow, length, self._counts, hosted=hosted)
        with self._after(b"") as world:
            world.start()
        with self._after(work):
            pass

    @rule(work=_WORK, which=_CHOICE, times=st.integers(1, 6))
    def keep_failing(self, work, which, times):
        with self._after(work) as world:
            world.keep_failing(which, times)

    @rule(work=_WORK, which=_CHOICE)
    def tamper(self, work, which):
        with self._after(work) as world:
            world.tamper(which)

    @rule(work=_WORK, steps=st.integers(1, 4), plan=st.booleans())
    def edit_files(self, work, steps, plan):
        with self._after(work) as world:
            world.edit_files(steps, plan=plan)

    @rule(work=_WORK, seconds=st.sampled_from([1, 6, 31, 61]), for_person=st.booleans())
    def wait(self, work, seconds, for_person):
        with self._after(work) as world:
            (world.wait_for_permission if for_person else world.wait)(seconds)

    @rule(work=_WORK, why=st.sampled_from([("paused", "person"), ("cancelled", "agent"), ("budget", None)]))
    def stop(self, work, why):
        with self._after(work) as world:
            world.log.give(i.Stop(why[0], "Stopped.", why[1]))
            if why[0] == "budget":
                world.log.give(i.Release())

    @rule(work=_WORK, fresh=st.booleans())
    def resume(self, work, fresh):
        with self._after(work) as world:
            world.log.give(i.Resume(fresh, i.Message("", "Try this.", "ann") if world.run.blocked else None))

    @rule(work=_WORK)
    def restart(self, work):
        with self._after(work) as world:
            world.restart()

    @rule(work=_WORK, route=_CHOICE)
    def pass_by_hand(self, work, route):
        with self._after(work) as world:
            world.pass_by_hand(route)

    @rule(work=_WORK, where=_CHOICE, edit=_CHOICE)
    def amend(self, work, where, edit):
        with self._after(work) as world:
            world.amend(where, edit)

    @rule(work=_WORK, on=_CHOICE, repeat_effects=st.booleans())
    def give_feedback(self, work, on, repeat_effects):
        with self._after(work) as world:
            world.give_feedback(on, repeat_effects=repeat_effects)

    @rule(work=_WORK, to=_CHOICE)
    def message(self, work, to):
        with self._after(work) as world:
            names = [*world.run.active, "nobody"]
            world.log.give(i.Message(names[to % len(names)], "Mind this.", USER))

    @rule(work=_WORK)
    def crash(self, work):
        with self._after(work) as world:
            world.crash()

    @rule(work=_WORK, inputs=_WORK)
    def send_any_inputs(self, work, inputs):
        with self._after(work) as world:
            for byte in inputs:
                world.send_any_input(byte // 20, byte)

    def teardown(self):
        """From wherever the run stands, helpful inputs must bring it to an end."""
        if self._world is None:
            return
        with self._after(b"") as world:
            for _ in range(RESUMES):
                if world.run.status != "done":
                    world.log.give(i.Resume())
                    self._work_to_the_end(world)
            # A refusal that had changed the state in place would show here too.
            world.log.check_fold(world.log.events, self._count)
            self._counts["sequences", "all"] += 1

    def _work_to_the_end(self, world):
        for _ in range(MOST_STEPS):
            world.tick()
            if not world.work(0):
                assert not world.run.live, "endless run: it is live, but waits for nothing"
                return
        raise AssertionError(f"endless run: it is still live after {MOST_STEPS} helpful steps")

    @contextmanager
    def _after(self, work):
        """Does the work, and then the block. A failure gets the workflow and the story so far as a note."""
        world = self._world
        try:
            for byte in work:
                luck, choice = divmod(byte, 8)
                if world.run.end and world.run.status != "done" and choice % 2:
                    world.log.give(i.Resume(fresh=choice > 1))
                else:
                    world.work(choice, max(luck - (31 - MISHAPS), 0))
                if choice != 7:  # Otherwise the next input comes before the engine has moved.
                    world.tick()
            yield world
        except Exception as error:
            self._world = None
            error.add_note(f"{_shown(world.first_definition)}\n{world.log.story()}")
            raise

    def _count(self, before, fact, after):
        counts = self._counts
        if isinstance(fact, e.StageOpened):
            counts["kind", "final review" if fact.audit else fact.kind] += 1
            counts["phase", after.active[fact.visit].phase.name] += 1
        elif isinstance(fact, e.FilesDiffered):
            counts.update(("voided", step) for step in fact.voids)
        elif isinstance(fact, e.CheckRan) and fact.origin:
            counts["rechecked", "at a join" if before.active[fact.visit].opened else "before done"] += 1
        elif isinstance(fact, e.TestsRan) and fact.origin:
            counts["tested again", "at a join" if before.active[fact.visit].opened else "before done"] += 1
        elif isinstance(fact, e.RunEnded):
            counts["ending", fact.reason or fact.status] += 1
        for name, visit in before.active.items() if before and before.first_id == after.first_id else ():
            phase = after.active[name].phase if name in after.active else Ended
            if phase is not visit.phase:
                counts["phase", phase.name] += 1
                counts["move", f"{visit.phase.name} -> {phase.name}"] += 1


def run_sequences(first_seed, sequences, *, shrink=True):
    """Gives counts, by sort and name, of what the sequences reached. Raises the first failure, shrunk."""
    counts = Counter()
    chosen = settings(
        max_examples=sequences,
        stateful_step_count=1 + DISTURBANCES,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        derandomize=False,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    # Hypothesis has no setting for either. It mixes in the constants of whatever modules are loaded, so a seed alone
    # would not repeat a failure. And it makes four sequences in five by mutating the last, with the same workflow.
    with (
        patch.object(providers, "_get_local_constants", providers.Constants),
        patch.object(engine.ConjectureRunner, "generate_mutations_from", lambda *_: None),
    ):
        run_state_machine_as_test(seed(first_seed)(lambda: RunMachine(counts)), settings=chosen)
    return counts


def unreached(counts):
    """What the rules have, and no sequence came to."""
    kinds = (*i.VisitInput.__subclasses__(), *i.GateInput.__subclasses__())
    visit_inputs = [it.__name__ for it in kinds if it is not i.GateInput]
    wanted = {
        "kind": [*STAGE_KINDS, "final review"],
        "phase": [it.name for it in MOVES],
        "move": {f"{it.name} -> {to.name}" for it, moves in MOVES.items() for to in moves.values()} - _UNSEEN_MOVES,
        "input": [*(it.__name__ for it in get_args(i.Input) if it is not i.VisitInput), *visit_inputs],
        "refused": visit_inputs,
        "voided": get_args(e.Voided),
        "rechecked": ["at a join", "before done"],
        "tested again": ["at a join", "before done"],
        "ending": ["done", *get_args(e.Reason)],
    }
    return [f"{sort}: {name}" for sort, names in wanted.items() for name in sorted(names) if not counts[sort, name]]


def _shown(definition):
    lines = []
    for head in definition.values():
        lines.append(str({key: it for key, it in head.items() if key not in ("stages", "description")}))
        lines += (f"  {stage}" for stage in head["stages"])
    return "\n".join(lines)

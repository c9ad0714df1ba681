"""All that lies outside the rules: the engine, agents, commands, people, the files and the clock.

The world reads the run to see what is wanted of it, as the engine does. What it then does is chosen by `luck`: 0 is
the helpful outcome, and each other number is a mishap. It judges nothing.
"""

import random
from dataclasses import replace
from functools import lru_cache

from handrail.base.events import ModelUsed, Usage
from handrail.base.requests import Answer, Answered, PastEffect, Request, Requested
from handrail.base.test_results import Names, TestSummary
from handrail.run import feedback, gate
from handrail.run import inputs as i
from handrail.run.events import Feedback
from handrail.run.refusal import Refusal
from handrail.run.reports import output_fields
from handrail.run.schedule import next_tick, retry_times, runnable
from tests.net.amendments import amended
from tests.net.files import Files
from tests.net.judge import AGENTS, EFFECTS, REVIEWS, Judge
from tests.net.log import Log
from tests.net.protected_file import ProtectedFile
from tests.net.workflows import random_definition, run_started

USER = "ann"
MISHAPS = 8
_REPLY = {"tokens": 100, "cost": 0.01, "seconds": 7}
_USAGE = Usage(input_tokens=_REPLY["tokens"], cost=_REPLY["cost"])
_MOST_TICKS = 200


@lru_cache(maxsize=256)
def generated(seed, length):
    definition = random_definition(random.Random(seed), length)
    return definition, run_started(definition)


def _tested(visit, problem=None):
    return i.TestsResult(visit, TestSummary(command="test", problem=problem))


def _waiver(visit, *, approve):
    return i.TestsAnswer(visit, approve, USER, None, "change", Names.of(["test.py"]), Names.of(["test"]), "waiver")


class World:
    def __init__(self, seed, length, counts, *, hosted=False):
        """With `hosted`, the chat's agent is another program's, whose replies Handrail does not see."""
        self.judge = Judge()
        self.log = Log(self.judge, counts)
        self.first_definition, self._first_start = generated(seed, length)
        self._hosted = hosted
        self._definition = self.first_definition
        self._names = 0
        self._file = ProtectedFile()
        self._files = Files(self.judge)
        self._shown = {}
        """The checkpoint that each asker's person was last shown."""
        self._in_flight = set()
        """The tries whose command is running."""
        self._results = {}
        """By stage, for those with an `idempotency_key`: whether its result is stored, or only its start."""
        self.judge.define(self._first_start.hash, self._definition)

    def start(self):
        self.log.give(i.Start(self._first_start))

    @property
    def run(self):
        return self.log.runs.current

    # The engine and the clock.

    def tick(self):
        self._disturb_blocked()
        for _ in range(_MOST_TICKS):
            run = self.run
            if not (run.engine_has_work or run.is_due(self.log.now)) or not self.log.give(i.Tick()):
                return
        raise AssertionError("endless run: the engine never stops moving")

    def _disturb_blocked(self):
        """A tick ends this phase at once, so chance alone would hardly ever bring a person's command before it."""
        if self.run.live and any(it.fault for it in self.run.active.values()) and (choice := self._number() % 4) < 2:
            if choice:
                self.pass_by_hand(0)
            else:
                self.log.give(i.Stop("paused", "Stopped.", "person"))
                self.log.give(i.Resume(fresh=False))

    def wait(self, seconds):
        self.log.tell(f"{seconds:g} s pass")
        self.log.now += seconds
        self.tick()

    def wait_for_permission(self, seconds):
        """The engine does nothing until a person lets it."""
        if self.run.live:
            self.log.add(Requested(key="clearance", request=Request(id="may", kind="permission", prompt="May it?")))
            self.log.give(i.Wait())
            self.log.now += seconds
            self.log.add(Answered(request_id="may", answer=Answer(by=USER)))

    def wait_for_timer(self):
        """False if there is none."""
        if (due := next_tick(self.log.run)) is None:
            return False
        self.wait(max(due - self.log.now, 0) + 1e-6)
        return True

    def crash(self):
        self.log.tell("crash")
        self._in_flight.clear()
        self.log.crash()

    # The work of stages.

    def work(self, choice, luck=0):
        """One of the visits that wait for the world goes a step further. False if none does, and no timer runs."""
        if not (visits := self._at_work()):
            before = len(self.log.events)
            self.tick()
            return len(self.log.events) > before or (self.run.live and self.wait_for_timer())
        visit = visits[choice % len(visits)]
        kind = visit.stage.kind
        if kind in AGENTS:
            self._gate(visit, luck) if visit.attempt else self._agent(visit, luck)
        elif kind in EFFECTS:
            self._effect(visit, luck)
        elif visit.stage.moved_by_rules:
            if self._settle(visit, luck):
                left = self._give(i.Leave(visit.id))
                assert left, "endless run: a join whose checks hold can't be left"
        elif visit.audit:
            self._final_review(visit, luck)
        elif kind in REVIEWS:
            if self._settle(visit, luck):
                self._review(self.run.active[visit.id], luck)
        elif kind == "human":
            self._person(visit, luck)
        else:
            self.log.give(self._failure(visit, luck) if luck > 4 else i.Result(visit.id, "Made."))
        return True

    def keep_failing(self, choice, times):
        """One stage's work fails each time that it is tried."""
        visits = self._at_work()
        for name in [visits[choice % len(visits)].id] * times if visits else ():
            if self.run.live and retry_times(self.log.run):
                self.wait_for_timer()
            if visit := next((it for it in self._at_work() if it.id == name), None):
                self.log.give(self._failure(visit, 0))
                self.tick()

    def tamper(self, choice):
        """An agent changes the protected file, at a stage that protects it if there is one."""
        agents = [it for it in self._at_work() if it.stage.kind in AGENTS]
        if agents := [it for it in agents if it.stage.protect] or agents:
            self._survey(visit := agents[choice % len(agents)])
            self._change_file(visit)

    def edit_files(self, steps, *, plan):
        """The user does, once a report has taken that many steps through its gate."""
        for visit in [it for it in self._at_work() if it.stage.kind in AGENTS and it.stage.gates][:1]:
            if not visit.attempt:
                self._agent(visit, 0)
            for _ in range(steps):
                if (visit := self.run.active[visit.id]).attempt and gate.next_step(self.run, visit):
                    self._gate(visit, 7)
        self.log.tell("the user edits a file")
        self._files.write(plan=f"plan {self._number()}" if plan else None)
        for where in range(len(self.run.active)):
            self.send_any_input(where, 0)  # It asks to leave, as if nobody had looked at the files.

    def _give(self, given):
        return self.log.give(replace(given, checkpoint=self._files.now))

    def _at_work(self):
        run, now = self.run, self.log.now
        if not run.live:
            return []
        tasks = [it for it in runnable(run) if it.since <= now and (run.steps_left >= 0 or it.effect_open)]
        asked = [run.active[it] for it in run.waits.values() if it]
        return [*tasks, *filter(None, [run.chat]), *asked]

    def _agent(self, visit, luck):
        give = self.log.give
        self._survey(visit)
        if not self._reply(visit, calls=luck != 1):
            return
        if luck == 1:
            for _ in range(3):
                give(i.Silence(visit.id))
                if not (self.run.live and self._names % 2):
                    break
        elif luck == 2 and self._hosted:
            give(i.Silence(visit.id))
            give(i.ToolUse(visit.id))
        elif luck in (2, 3, 4):
            self._change_file(visit)
            if luck == 4:
                give(self._report(visit, 0))
        elif luck in (5, 6):
            give(self._failure(visit, luck))
        else:
            if not luck:
                self._put_file_back(visit)
            self._files.write(visit)
            give(self._report(visit, luck))

    def _report(self, visit, luck):
        """With bad luck it takes its last route, which may lead back."""
        run, key, exits = self.run, f"report {self._number()}", visit.stage.exits
        route = exits[-1 if luck else 0] if exits else None
        if run.agent(visit).template == "router":
            return i.Routing(visit.id, key, {"label": route, "confidence": 0.1 if luck == 7 else 1, "reason": "So."})
        return i.Report(visit.id, key, "Done.", route, {"findings": []} if output_fields(run, visit) else {})

    def _gate(self, visit, luck):
        """Takes the report as far as it goes without a person, or with bad luck one step."""
        give = self._give
        while (visit := self.run.active.get(visit.id)) and visit.attempt:
            step, is_asking = gate.next_step(self.run, visit), visit.asker in self.run.waits.values()
            if self._is_changed(visit):
                give(i.ProtectedChanged(visit.id, "Put it back."))
            elif luck == 8 and step and not is_asking:
                self.log.give(self._failure(visit, luck))
            elif not is_asking and self._answer_on_plan(visit, luck):
                pass
            elif not is_asking and (differ := self._files.difference(visit)):
                give(differ)
            elif step is None:
                left = give(i.Leave(visit.id))
                assert left, "endless run: a report that has passed every step can't leave"
            elif step is gate.TESTS:
                self._tests(luck, visit)
            elif i.CheckResult in step.takes:
                self._check(visit, luck, again=step is gate.KEPT_CHECKS)
            elif i.Verdict in step.takes:
                self._review(visit, luck if luck < 5 else 0)
            else:
                return self._person(visit, luck if luck < 5 else 0)
            if luck:
                break
        return None

    def _check(self, visit, luck, *, again):
        if again and self._files.may_skip(self.run, visit):
            self._give(i.SkipCheck(visit.id))
            return
        if again and gate.next_recheck(self.run, self.run.active[visit.id]).tests:
            self._tests(luck, visit)
            return
        saw = self._files.now
        if luck in (5, 6):
            self._files.write(visit, by_check=True)
        self.log.give(i.CheckResult(visit.id, {1: 1, 2: 1, 3: None}.get(luck, 0), checkpoint=saw))

    def _tests(self, luck, visit):
        """They run in a view, so they write nothing. With bad luck they fail, or a person is asked about a change."""
        if self.run.tests is None:
            self._give(i.TestsStart(visit.id, "environment"))
        if luck in (3, 4, 5):
            self._give(_waiver(visit.id, approve=luck != 3))
        else:
            self._give(_tested(visit.id, "A test failed." if luck in (1, 2) else None))

    def _answer_on_plan(self, visit, luck):
        """If the plan is not as it was signed, a person signs the change, or with bad luck has it put back."""
        if (signed := self._files.signed_plan(self.run)) == self._files.plan:
            return False
        refuses = luck in (1, 2)
        self._give(i.ChangeAnswer(visit.id, not refuses, USER, None, self._files.plan, ("plan",)))
        if refuses:
            self._files.write(plan=signed)
        return True

    def _settle(self, visit, luck, signed=None):
        """For a visit that makes no report. False if that has ended it or, with bad luck, got only one step further."""
        while self.run.live and (visit := self.run.active.get(visit.id)) and visit in self._at_work():
            if self._answer_on_plan(visit, luck):
                pass
            elif gate.next_recheck(self.run, visit):
                if not visit.attempt:
                    self.log.give(i.ReachGate(visit.id))
                self._check(visit, luck, again=True)
            elif differ := self._files.difference(visit, signed):
                self.log.give(differ)
            else:
                return True
            if luck:
                break
        return False

    def _final_review(self, visit, luck):
        if not luck:
            self._put_file_back(visit)
        if self._is_changed(visit):
            self._give(i.ProtectedChanged(visit.id, "Put it back."))
        elif not self._settle(visit, luck):
            pass
        elif self.run.definition(visit.scope).workflow.end_conditions:
            self._review(self.run.active[visit.id], luck)
        else:
            self._give(i.Result(visit.id, "The file is as it was."))

    def _review(self, visit, luck):
        if not (visit.attempt and visit.attempt.reviewing):
            self._give(i.ReviewStart(visit.id, f"review of {visit.id}"))
        if luck != 6 and self._reply(visit, reviewer=True):
            verdict = i.Verdict(visit.id, not luck, "So.", checkpoint=self._files.now)
            self.log.give(self._failure(visit, luck) if luck > 6 else verdict)

    def _person(self, visit, luck):
        if luck == 8 and not visit.attempt and visit.id not in self.run.waits.values():
            self.log.give(self._failure(visit, luck))
        elif self._is_answered(visit):
            answer = i.Answer(
                visit.id, not 0 < luck < 7, USER, shown=self._shown[visit.id][0], signed=self._shown[visit.id][1]
            )
            if not answer.approve or visit.stage.kind in AGENTS or self._still_counts(visit, answer.shown):
                self._give(answer)

    def _still_counts(self, visit, shown):
        """Whether a `human` stage's approval holds for the files as they are."""
        if shown != self._files.now:
            self.log.give(i.ReachGate(visit.id, checkpoint=shown))
        return self._settle(visit, 0, self._shown[visit.id][1]) and self.run.active[visit.id].voided == visit.voided

    def _is_answered(self, visit):
        """Asks a person or, if that has been done, has them answer."""
        if asked := next((name for name, it in self.run.waits.items() if it == visit.asker), None):
            self.log.add(Answered(request_id=asked, answer=Answer(by=USER)))
            return True
        request = Request(id=f"q{self._number()}", kind="approval", prompt="May it?")
        self.log.tell(f"{visit.id} asks a person")
        self._shown[visit.id] = self._files.now, self._files.plan
        self.log.add(Requested(key=request.id, request=request, visit=visit.asker))
        return False

    def _effect(self, visit, luck):
        """It always tries to start without asking, so that only the rules can keep an effect from being repeated."""
        give, stage, run = self.log.give, visit.stage, self.run
        this_try, is_stored = (run.id, run.resumes, visit.id, visit.tries), self._results.get(stage.id)
        if run.unchecked:
            self._survey(visit)
        if this_try in self._in_flight:
            self._in_flight.remove(this_try)
            self._files.write(visit, plan=f"plan {self._number()}" if visit.number % 3 == 0 else None)
            unknown = luck > 5
            if stage.idempotency_key and not unknown:
                self._results[stage.id] = None if luck else True
            give(i.Failure(visit.id, "It failed.", unknown) if luck else i.Result(visit.id, "Ran."))
        elif is_stored:
            give(self._reuse(visit, "Done before."))
        elif visit.id not in run.waits.values():
            is_doubted = is_stored is False and not stage.idempotent
            if is_doubted or not self._start_effect(visit, this_try, allowed=False):
                self._is_answered(visit)
        elif self._is_answered(visit):
            if luck in (1, 2) and stage.confirm:
                give(i.Answer(visit.id, False, USER))
            elif luck in (3, 4):
                said = "They say that it happened."
                if stage.idempotency_key:
                    self._results[stage.id] = True
                give(i.Result(visit.id, said) if visit.effect else self._reuse(visit, said))
            elif luck > 6:
                give(i.Failure(visit.id, "They chose not to run it.", visit.effect_open))
            else:
                started = self._start_effect(visit, this_try, allowed=True)
                assert started, "endless run: an allowed effect can't start"

    def _start_effect(self, visit, this_try, *, allowed):
        if not self.log.give(i.EffectStart(visit.id, visit.arguments, self._key(visit), allowed)):
            return False
        self._in_flight.add(this_try)
        if visit.stage.idempotency_key:
            self._results[visit.stage.id] = False
        return True

    def _reuse(self, visit, summary):
        earlier = PastEffect(stage=visit.stage.id, name=visit.stage.name, run_id="earlier")
        return i.Reuse(visit.id, self._key(visit), earlier, summary)

    def _key(self, visit):
        return visit.effect_key or ("key" if visit.stage.idempotency_key else f"{self.run.first_id}.{visit.id}")

    def _failure(self, visit, luck):
        return i.Failure(visit.id, "It failed.", visit.effect_open, retryable=luck != 7)

    def _reply(self, visit, *, reviewer=False, calls=True):
        """A model replies, unless a limit has been reached."""
        if self.log.give(i.NextReply(visit.id, reviewer)) != []:
            return False
        if reviewer or not (self._hosted and visit.is_chat):
            self.log.now += _REPLY["seconds"]
            thread = f"review of {visit.id}" if reviewer else visit.thread
            self.log.add(ModelUsed(thread=thread, model="scripted", usage=_USAGE, calls=calls))
            self.judge.replied(visit.id, **_REPLY)
        return True

    # The protected file.

    def _survey(self, visit):
        if not visit.surveyed:
            self.log.give(self._file.survey(self.run, visit))

    def _is_changed(self, visit):
        return self._file.wanted_by(self.run, visit) is not None

    def _change_file(self, visit):
        self.log.tell(f"{visit.id} changes the protected file")
        self._file.content = str(self._number())
        self.judge.file_written(visit.id, self._file.content)

    def _put_file_back(self, visit):
        """If the visit has been told to."""
        if visit.refusals and visit.refusals[-1].by == "protect" and self._is_changed(visit):
            self.log.tell("the protected file is put back")
            self._file.content = self._file.wanted_by(self.run, visit)
            self.judge.file_written(None, self._file.content)

    # What a person can do to a run.

    def restart(self):
        self.log.give(i.Stop("cancelled", "It was restarted.", "person"))
        self._definition = self.first_definition
        self.log.give(
            i.Start(self._first_start.model_copy(update={"run_id": f"run{self._number()}", "is_restart": True}))
        )

    def pass_by_hand(self, choice):
        exits = self.run.visit.stage.exits if self.run.active else ()
        self.log.give(i.Override([None, *exits][choice % (len(exits) + 1)], USER))

    def amend(self, where, choice):
        """Edits a stage that the run is at, or has lately finished, or any other."""
        run, name = self.run, f"added{self._number()}"
        lately = [*run.active.values(), *(it.visit for it in list(run.history)[:-3:-1])]
        stages = [*(it.stage for it in lately), *run.start.every_stage()]
        definition, edit = amended(self._definition, stages[where % len(stages)].id, choice, name)
        self.log.tell(f"amendment {name}: {edit}")
        self.judge.define(name, definition)
        if self.log.give(i.Amend(run_started(definition, name, **self._lineage()))):
            self._definition = definition

    def give_feedback(self, choice, *, repeat_effects):
        run = self.run
        if not (finished := list(run.history)):
            return
        target = finished[choice % len(finished)].visit
        try:
            feedback.check_readable(run, target)
            starts = tuple(it.id for it in feedback.cut_at(run, target).starts)
        except Refusal:
            return
        said = Feedback(visit=target.id, stage=target.stage.id, text="Again.", by=USER, starts=starts)
        changes = {"run_id": f"run{self._number()}", "feedback": said, **self._lineage()}
        self.log.give(i.GiveFeedback(run.start.model_copy(update=changes), repeat_effects))

    def _lineage(self):
        start = self.run.start
        return {"revision": start.revision + 1, "parent": start.run_id, "parent_hash": start.hash, "amended_by": USER}

    # Inputs that nobody asked for.

    def send_any_input(self, where, choice):
        """To an active visit, one that has ended or one that has not begun. Most don't fit, and must be refused."""
        run = self.run
        names = [*run.active, *run.active, "v1", "v999"]
        name = names[where % len(names)]
        inputs = [
            i.Leave(name),
            i.CheckResult(name, 0),
            i.Verdict(name, True),
            i.Answer(name, True, USER, shown=self._files.now),
            i.Result(name, "Unasked."),
            i.Report(name, "unasked", "Unasked.", output={"findings": []}),
            i.EffectStart(name, {}, "key"),
            i.Reuse(name, "key", PastEffect(stage="any", name="any", run_id="earlier"), "Unasked."),
            i.Routing(name, "unasked", {"label": None, "confidence": 1, "reason": "Unasked."}),
            i.ReviewStart(name, f"review of {name}"),
            i.ProtectedChanged(name, "Unasked."),
            i.Failure(name, "Unasked.", unknown=True),
            i.NextReply(name),
            i.Silence(name),
            i.BlockedReport(name, "Unasked."),
            i.ToolUse(name),
            i.Survey(name),
            i.ReachGate(name),
            i.SkipCheck(name),
            i.TestsStart(name, "environment"),
            _tested(name),
            _waiver(name, approve=True),
            i.FilesDiffer(name, ("other",)),
            i.ChangeAnswer(name, True, USER, None, self._files.plan, ("plan",)),
        ]
        given, visit = inputs[choice % len(inputs)], run.active.get(name)
        if isinstance(given, i.GateInput) and not isinstance(given, i.ReachGate):
            given = replace(given, checkpoint=self._files.now)
        is_at_work = visit and run.live and visit.ready and not visit.error
        if is_at_work and visit.stage.kind in AGENTS:
            self._survey(visit)
        if not (is_at_work and self._is_untrue(given, visit)):
            self.log.give(given)

    def _is_untrue(self, given, visit):
        """Only the world can see the files, so the rules must be told the truth about them."""
        if isinstance(given, i.Survey):
            return not visit.moved_by_rules
        if isinstance(given, i.FilesDiffer) or (isinstance(given, i.SkipCheck) and visit.opened):
            return bool(visit.attempt)
        if isinstance(given, i.Leave | i.Result | i.Verdict) and self._files.signed_plan(self.run) != self._files.plan:
            return True
        if not (visit.audit or (visit.attempt and visit.stage.kind in AGENTS)):
            return False
        if self._is_changed(visit):
            return isinstance(given, i.Result | i.Verdict if visit.audit else i.Leave)
        return isinstance(given, i.ProtectedChanged)

    def _number(self):
        self._names += 1
        return self._names

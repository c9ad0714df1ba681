"""An input that does not fit a visit's phase is refused, with a message that names both."""

import pytest

from handrail.base.requests import Request, Requested
from handrail.run import inputs as i
from handrail.run.decide import decide
from handrail.run.fold import as_started, preview
from handrail.run.refusal import Refusal
from tests.net.workflows import JOB, run_started
from tests.support.engine import agent, command, engine

WORK = agent("it", checks=[{"run": "true"}], approve=True)
PAY = command("it", "true")
REPORT, START = i.Report("v1", "k", "Done."), i.EffectStart("v1", {}, "k")


def run_after(stage, inputs):
    head = {"name": JOB, "description": "A job.", "entry": "it", "stages": [stage]}
    facts = decide(None, i.Start(run_started({JOB: head})))
    run = preview(as_started(facts), facts[1:])
    for given in inputs:
        run = preview(run, decide(run, given))
    return run


@pytest.mark.parametrize(
    ("stage", "before", "given", "message"),
    [
        (WORK, [], i.CheckResult("v1", 0), "a check's result: it is opened."),
        (WORK, [], i.Leave("v1"), "a request to leave: it is opened."),
        (
            WORK,
            [REPORT],
            i.Answer("v1", True, "ann"),
            "a person's answer: it is at the gate, and waits for its checks.",
        ),
        (WORK, [REPORT, i.CheckResult("v1", 1)], i.Verdict("v1", True), "a verdict: it is working."),
        (WORK, [i.Stop("paused", "Paused.")], REPORT, "a report: it is opened, and the run has stopped."),
        (PAY, [], i.Result("v1", "Paid."), "a result: it is opened, and has started nothing."),
        (PAY, [START], REPORT, "a report: it is acting, and a stage of the kind command never does."),
        (PAY, [START, i.Failure("v1", "No.")], i.Result("v1", "Paid."), "a result: it is failed"),
        (PAY, [START, i.Result("v1", "Paid.")], START, "the start of an effect: it has ended"),
        (command("it", "true", **{"with": {"a": "vars.none"}}), [], START, "the start of an effect: it is blocked."),
        (engine("wait", "it", seconds=9), [], i.Result("v1", "Now."), "a result: it is opened"),
        (engine("review", "it"), [], i.Result("v1", "Fine."), "a result: it is opened, and waits for a verdict."),
    ],
)
def test_the_refusal_names_the_input_and_the_phase(stage, before, given, message):
    with pytest.raises(Refusal) as refused:
        decide(run_after(stage, before), given)
    assert refused.value.code == "wrong_phase" and f"can't take {message}" in str(refused.value)


@pytest.mark.parametrize("given", [i.ProtectedChanged("v1", "Put it back."), i.Report("v1", "other", "Done again.")])
def test_a_sign_off_is_withdrawn_with_the_report_that_it_was_for(given):
    asked = Requested(key="k:sign-off", request=Request(id="q1", kind="approval", prompt="Sign off?"), visit="v1")
    run = preview(run_after(WORK, [REPORT, i.CheckResult("v1", 0)]), [asked])
    assert run.waits and not preview(run, decide(run, given)).waits

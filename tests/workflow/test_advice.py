"""Advice about quotes gives what was meant when it is followed to the letter, in the file and in a form."""

import re

import pytest

from handrail.authoring.editor.form_data import written_form
from handrail.authoring.editor.rewriting import rewrite
from handrail.workflow.expressions import evaluate
from handrail.workflow.parser import load_workflow

STAGES = "- id: a\n  kind: set\n  vars:\n    it: {}"


def value_of(loaded, plan):
    assert loaded.problems == ()
    return evaluate(loaded.workflow.stages[0].vars["it"], {"input": {"plan": plan}})


@pytest.mark.parametrize("word", ["gold", "gold-plus", "plan.md", "金卡", "items"])
@pytest.mark.parametrize("written", ["input.plan == {}", "input.plan in [{}]", "{} == input.plan", "{}"])
def test_following_the_advice_for_bare_text_gives_that_text(load, written, word):
    wrong = load(STAGES.format(written.format(word)), "inputs: {plan: string}")
    meant = word if written == "{}" else True
    for_form, _, for_file = wrong.problems[0].message.partition(" In the file, ")
    typed = written.format(re.findall("`(.*?)`", for_form)[-1])

    data = written_form(wrong.text)
    data["stages"][0]["vars"]["it"] = typed
    assert value_of(load_workflow(wrong.path, text=rewrite(wrong.text, data)), word) == meant
    in_file = re.findall("`(.*?)`", for_file)[-1] if for_file else typed
    assert value_of(load(STAGES.format(in_file), "inputs: {plan: string}"), word) == meant


def test_text_in_two_pairs_of_quotes_is_warned_of(load):
    (problem,) = load(STAGES.format("""input.plan == "'gold'" """), "inputs: {plan: string}").problems
    assert problem.level == "warning" and problem.message.endswith("Write `'gold'`.")

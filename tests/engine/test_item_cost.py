"""An item of a `for_each` costs the same in a list of any length."""

import json

import pytest

from handrail.run import work
from handrail.run.trail import Trail
from handrail.stages import brief
from tests.support.engine import agent, command, engine, script, seen_at
from tests.support.rig import passes, report

INPUTS = {"names": {"type": "list", "items": "string"}, "licences": {"type": "list", "items": "string"}}
BODY = [agent("work", "audit", with_={"name": "item"}, review=True), engine("review", "audit")]


def each(source):
    return engine("loop", "each", for_each=source, body="work")


def printing(name, then, **fields):
    return command(name, f"cat {name}.txt", then, idempotent=True, **fields)


WAYS = {
    "an input": [each("input.names")],
    "a variable": [engine("set", "keep", "each", vars={"all": "input.names"}), each("vars.all")],
    "an output": [printing("nested", "each"), each("steps.nested.output.found.names")],
    "other forms": [printing("lines", "forms"), printing("forms", "each"), each("steps.forms.output.picked")],
    "earlier items": [
        engine("loop", "first", "each", for_each="input.names", body="look"),
        each("steps.first.output.results"),
        agent("look", with_={"name": "item"}, output={"size": "integer"}),
    ],
}


async def run_over(rig, count, conversation):
    """What the last item's agent and its two reviewers were sent."""
    names = [f"name-{n:03}" for n in range(count)]
    forms = {"picked": names[::-1], "all": [*names, "other"], "notes": dict.fromkeys(names, "Mind this.")}
    (rig.workspace / "nested.txt").write_text(json.dumps({"found": {"names": names}}))
    (rig.workspace / "forms.txt").write_text(json.dumps(forms))
    (rig.workspace / "lines.txt").write_text("\n".join(names))
    script(rig, look=[report(output={"size": 1})] * count, work=[report()] * count, reviewer=[passes()] * count * 2)
    ended = await rig.start(inputs={"names": names, "licences": ["MIT", "BSD"]}, conversation=conversation)
    assert ended.status == "done"
    return [seen.text for seen in (seen_at(rig, "work")[-1], *seen_at(rig, "reviewer")[-2:])]


@pytest.mark.parametrize("way", WAYS)
async def test_an_items_agent_and_reviewers_are_sent_as_much_in_a_long_list_as_in_a_short_one(rig, monkeypatch, way):
    monkeypatch.setattr(brief, "_LONG", 2)
    rig.workflow(*WAYS[way], *BODY, inputs=INPUTS)
    short = await run_over(rig, 3 if way in ("other forms", "earlier items") else 2, "c1")
    long = await run_over(rig, 6, "c2")
    assert [len(text) for text in long] == [len(text) for text in short]
    assert all('"licences": ["MIT", "BSD"]' in text and "name-002" not in text for text in long)
    assert ('"name-000": "Mind this."' in long[0]) == (way == "other forms")


async def test_a_stage_gets_the_list_if_it_asks_and_so_does_one_after_the_loop(rig):
    loop = engine("loop", "each", "after", for_each="input.names", body="work")
    rig.workflow(loop, agent("work", with_={"all": "input.names"}), agent("after"), inputs=INPUTS)
    script(rig, work=[report(), report()], after=[report()])
    await rig.start(inputs={"names": ["ant", "bee"], "licences": []})
    assert '"all": ["ant", "bee"]' in seen_at(rig, "work")[0].text
    assert '"names": ["ant", "bee"]' in seen_at(rig, "after")[0].text


async def test_a_late_item_looks_at_no_more_of_the_history_than_an_early_one(rig, monkeypatch):
    looked, bears_on = {}, work._bears_on

    def counting(run, visit, within):
        bears = bears_on(run, visit, within)
        return lambda other: looked.setdefault(visit.item[0], []).append(other) or bears(other)

    monkeypatch.setattr(work, "_bears_on", counting)
    rig.workflow(*WAYS["earlier items"], *BODY, inputs=INPUTS)
    await run_over(rig, 5, "c1")
    assert len(looked[4]) == len(looked[1]) > 0


def test_a_trail_is_cut_without_a_walk_along_it():
    trail, asked = Trail.of(range(5000)), []
    assert list(trail.until(lambda it: asked.append(it) or it > 2)) == [0, 1, 2] and len(asked) < 80
    short = Trail.of(range(40))
    assert all(list(short.until(lambda it, n=n: it >= n)) == list(range(n)) for n in range(41))


async def test_a_person_is_asked_the_same_in_a_long_list_as_in_a_short_one(rig):
    rig.workflow(each("input.names"), engine("human", "work", with_={"name": "item"}), inputs=INPUTS)
    asked = []
    for count in (2, 500):
        inputs = {"names": [f"name-{n}" for n in range(count)], "licences": []}
        [request] = (await rig.start(inputs=inputs, conversation=f"c{count}")).requests
        asked.append((request.prompt, request.detail, request.values, request.done_before))
    assert asked[0] == asked[1] and asked[0][2] == {"name": "name-0"}

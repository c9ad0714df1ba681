"""A stage of any kind, in words that an agent can follow without Handrail."""

import json
from collections.abc import Iterator, Mapping

from handrail.workflow import kinds as k
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.wording import as_assignments, as_code_block, as_fields


def step(stage: k.SomeStage, places: Mapping[str, str], agent: AgentSpec | None, *, is_inner: bool) -> Iterator[str]:
    """`places` says what each stage is called. `is_inner`: it is in a branch or a loop's body."""
    if stage.if_:
        first = f" and go to {places[stage.exits[0]]}" if stage.exits else ""
        yield f"Unless `{stage.if_}` holds, skip this step{first}."
    if stage.with_:
        yield f"Its data: {as_assignments(stage.with_)}."
    yield from stage.skill_text(places)
    if stage.agent_choice:
        yield from _role(stage.agent_choice.name, agent)
    rules = [rule for rule, applies in stage.skill_rules(places) if applies]
    yield "\n".join("- " + rule.replace("\n", "\n  ") for rule in rules)
    for check in stage.checks if isinstance(stage, k.GatedStage) else ():
        yield f"This must exit 0:\n\n{as_code_block(check.run)}"
    ways = [
        f"- Go to {places[route.to]}{f' when {route.when.strip()}' if route.when else ''}."
        + " That needs no checks, review or sign-off." * (not route.gate)
        for route in stage.next
    ]
    if ways:
        yield "Then:\n\n" + "\n".join(ways)
    elif stage.takes_next:
        yield "This branch or pass ends here." if is_inner else "The procedure ends here."


def _role(name: str | None, agent: AgentSpec | None) -> Iterator[str]:
    if name:
        yield f"Do this as the agent `{name}`.{' Its definition is not in this skill.' * (agent is None)}"
    if agent:
        yield agent.instructions.strip()
        yield "\n".join(f"- Choose the label `{label}`: {when}" for label, when in agent.labels.items())
        if given := agent.own_output():
            yield f"It gives: {as_fields(given)}."
        if rest := agent.model_dump(mode="json", exclude_defaults=True, exclude={"instructions", "labels", "schema_"}):
            yield f"Its settings: `{json.dumps(rest, ensure_ascii=False)}`."

"""A stage of any kind, in words that an agent can follow without Handrail."""

import json
from collections.abc import Iterator, Mapping

from handrail.workflow import kinds as k
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.wording import as_assignments, as_code_block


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
    rules = [rule for rule, applies in _rules(stage, places) if applies]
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


def field(name: str, spec: FieldSpec) -> str:
    facts = spec.model_dump(mode="json", exclude_defaults=True, exclude={"type"})
    return f"`{name}` ({spec.type}{f', {json.dumps(facts, ensure_ascii=False)}' if facts else ''})"


def _role(name: str | None, agent: AgentSpec | None) -> Iterator[str]:
    if name:
        yield f"Do this as the agent `{name}`.{' Its definition is not in this skill.' * (agent is None)}"
    if agent:
        yield agent.instructions.strip()
        yield "\n".join(f"- Choose the label `{label}`: {when}" for label, when in agent.labels.items())
        if given := agent.own_output():
            yield f"It gives: {_fields(given)}."
        if rest := agent.model_dump(mode="json", exclude_defaults=True, exclude={"instructions", "labels", "schema_"}):
            yield f"Its settings: `{json.dumps(rest, ensure_ascii=False)}`."


def _rules(stage: k.SomeStage, places: Mapping[str, str]) -> Iterator[tuple[str, object]]:
    if isinstance(stage, k.GatedStage):
        yield "Change nothing in the workspace.", stage.read_only
        yield f"Tools that you may use: {', '.join(stage.tools or ()) or 'none'}.", stage.tools is not None
        yield f"Leave these files as they are: {', '.join(f'`{glob}`' for glob in stage.protect)}.", stage.protect
    yield f"Commands need these variables: {', '.join(stage.secrets)}.", stage.secrets
    if isinstance(stage, k.GatedStage | k.EffectStage):
        yield f"State: {_fields(stage.output)}.", stage.output
    if isinstance(stage, k.GatedStage):
        yield f"Have the work reviewed, by another agent if you can. {stage.review_prompt or ''}".strip(), stage.review
        yield "Get the user's sign-off before you go on.", stage.approve
    if isinstance(stage, k.EffectStage):
        when = "First" if stage.confirm == "true" else f"If `{stage.confirm}` holds, first"
        yield f"{when} show the user the exact arguments, and get their consent.", stage.confirm
        yield f"Do it only once for each value of `{stage.idempotency_key}`, ever.", stage.idempotency_key
        yield "It is not safe to repeat. If you can't tell whether it happened, ask the user.", not stage.idempotent
    if isinstance(stage, k.HumanStage):
        yield f"Ask for: {_fields(stage.form)}.", stage.form
        yield f"They may change: {_fields(stage.editable)}.", stage.editable
    if isinstance(stage, k.ReviewStage | k.HumanStage):
        yield f"If the answer is no, {f'go to {places[stage.reject_to]}' if stage.reject_to else 'stop'}.", True
    if isinstance(stage, k.ReviewStage):
        yield f"Stop after {stage.max_rejections} rejections.", stage.reject_to
    if isinstance(stage, k.EngineStage):
        yield f"It has failed after {stage.timeout or 0:g} s.", stage.timeout
        yield f"If it fails, try again, at most {stage.retries} times.", stage.retries
        then = f"go to {places[stage.error_route]}" if stage.error_route else "go on all the same"
        yield f"If it fails for good, {then}.", stage.on_error != "fail"


def _fields(fields: Mapping[str, FieldSpec]) -> str:
    return "; ".join(field(name, spec) for name, spec in fields.items())

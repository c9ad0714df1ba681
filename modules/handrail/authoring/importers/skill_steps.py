"""A stage of any kind, in words that an agent can follow without Handrail."""

import json
from collections.abc import Iterator, Mapping

from handrail.base.text import fence_for
from handrail.workflow import kinds as k
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.overview import purpose


def step(stage: k.SomeStage, places: Mapping[str, str], agent: AgentSpec | None, *, is_inner: bool) -> Iterator[str]:
    """`places` says what each stage is called. `is_inner`: it is in a branch or a loop's body."""
    if stage.if_:
        first = f" and go to {places[stage.exits[0]]}" if stage.exits else ""
        yield f"Unless `{stage.if_}` holds, skip this step{first}."
    if stage.with_:
        yield f"Its data: {_assigned(stage.with_)}."
    yield from _work(stage, places)
    if isinstance(stage, k.AgentStage | k.ReviewStage):
        yield from _role(stage, agent)
    rules = [rule for rule, applies in _rules(stage, places) if applies]
    yield "\n".join("- " + rule.replace("\n", "\n  ") for rule in rules)
    for check in stage.checks if isinstance(stage, k.GatedStage) else ():
        yield f"This must exit 0:\n\n{_fenced(check.run)}"
    ways = [
        f"- Go to {places[route.to]}{f' when {route.when.strip()}' if route.when else ''}."
        + " That needs no checks, review or sign-off." * (not route.gate)
        for route in stage.next
    ]
    if ways:
        yield "Then:\n\n" + "\n".join(ways)
    elif not isinstance(stage, k.SwitchStage | k.EndStage):
        yield "This branch or pass ends here." if is_inner else "The procedure ends here."


def field(name: str, spec: FieldSpec) -> str:
    facts = spec.model_dump(mode="json", exclude_defaults=True, exclude={"type"})
    return f"`{name}` ({spec.type}{f', {json.dumps(facts, ensure_ascii=False)}' if facts else ''})"


def _work(stage: k.SomeStage, places: Mapping[str, str]) -> Iterator[str]:
    match stage:
        case k.Stage() | k.AgentStage():
            yield from (stage.goal.strip(), (stage.instructions or "").rstrip())
        case k.EvidenceStage():
            yield (
                f"Number the findings of {', '.join(places[it] for it in stage.from_)} as E1, E2 and so on, each with "
                "its claim, source and excerpt. Merge duplicates. Call one verified only if the excerpt is in that "
                "source. List the assumptions and gaps."
            )
        case k.ReportStage():
            cite = " Cite the evidence by id, as in [E1], and end with the sources." * stage.spec.citations
            yield f"Write a report from the evidence and the data alone.{cite}{_settings(stage.spec)}"
        case k.ReportQaStage():
            yield f"{purpose(stage)}{_settings(stage.rules)}"
            yield (
                f"Then have it reviewed, by another agent if you can. {stage.review_prompt or ''}" * stage.has_reviewer
            )
        case k.ReviewStage():
            yield f"Have the work since the last review audited, by another agent if you can. {purpose(stage)}"
        case k.CommandStage():
            yield f"Run this{', with the data as a JSON object on stdin' * bool(stage.with_)}:\n\n{_fenced(stage.run)}"
        case k.ToolStage():
            arguments = json.dumps(stage.args, ensure_ascii=False)
            yield f"Call the tool `{stage.tool}` with `{arguments}`{' and the data' * bool(stage.with_)}."
        case k.SwitchStage():
            cases = [f"- If `{case.if_}`, go to {places[case.to]}." for case in stage.cases]
            yield from (purpose(stage), "\n".join([*cases, f"- Otherwise go to {places[stage.default]}."]))
        case k.SetStage():
            yield f"Note these under `vars`: {_assigned(stage.vars)}."
        case k.HumanStage():
            who = ", ".join(stage.approvers) or "the user"
            count = f" {stage.quorum} of them must agree." * (stage.quorum > 1)
            yield f"Put this to {who}{', with the data' * bool(stage.with_)}, and wait for the answer.{count}"
            yield purpose(stage)
        case k.ParallelStage():
            width = f", at most {stage.max_concurrency} at once" if stage.max_concurrency else ""
            join = "Go on without waiting" if stage.join == "none" else f"Go on when {stage.join} of them are done"
            yield f"Do the branches that begin at {', '.join(places[it] for it in stage.branches)}{width}. {join}."
        case k.LoopStage() if stage.for_each:
            yield f"For each `item` of `{stage.for_each}`, do the steps from {places[stage.body]} on."
        case k.LoopStage():
            limit = f"It has failed after {stage.max_loops} passes."
            yield f"Do the steps from {places[stage.body]} on, and again until `{stage.until}` holds. {limit}"
        case k.WorkflowStage():
            yield f"Follow the procedure `{stage.workflow}`, with the data as its inputs. It is not in this skill."
        case k.WaitStage() | k.EndStage():
            yield purpose(stage) + " The data is its result." * (stage.kind == "end" and bool(stage.with_))


def _role(stage: k.AgentStage | k.ReviewStage, agent: AgentSpec | None) -> Iterator[str]:
    if stage.agent:
        yield f"Do this as the agent `{stage.agent}`.{' Its definition is not in this skill.' * (agent is None)}"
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


def _settings(part: k.ReportSpec | k.ReportRules) -> str:
    given = part.model_dump(mode="json", exclude_defaults=True)
    return f" Go by `{json.dumps(given, ensure_ascii=False)}`." if given else ""


def _fields(fields: Mapping[str, FieldSpec]) -> str:
    return "; ".join(field(name, spec) for name, spec in fields.items())


def _assigned(expressions: Mapping[str, str]) -> str:
    return "; ".join(f"`{name}` is `{source}`" for name, source in expressions.items())


def _fenced(command: str) -> str:
    fence = fence_for(command)
    return f"{fence}sh\n{command.rstrip()}\n{fence}"

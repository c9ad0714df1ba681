"""Keys of one stage that can't stand together, or that would do nothing where they stand."""

import re
from collections.abc import Collection, Iterator

from handrail.workflow import kinds as k
from handrail.workflow.hints import code
from handrail.workflow.problems import Findings, Place
from handrail.workflow.validation.tracks import is_guard

MAX_TRACKS = 256
"""The most branches of one `parallel`, and the most items of one `loop` at once."""

_Faults = Iterator[tuple[Place, str]]

_TEMPLATE = re.compile(r"\{\{\s*(?:(?:inputs?|vars|steps)\.|item\b)")
_EXPRESSION = re.compile(r"input\.task|steps\.\S+\.output\.\S+")
"""Not every `input.NAME`, which is as likely to be a file's name."""

_DECIDING = {"next", "idempotent", "seconds", "until", "for_each", "goal", "agent", "allow_self", "branches", "join"}


def check_stage(stage: k.AnyStage, place: Place, findings: Findings, faulty: Collection[str] = ()) -> None:
    """The `faulty` keys have errors of their own, and `stage` was built without them."""
    if not _DECIDING.isdisjoint(faulty):
        return
    if isinstance(stage, k.EngineStage):
        for where, message in (*_route_errors(stage), *_errors(stage)):
            findings.error((*place, *where), message)
    for where, message in _warnings(stage):
        findings.warning((*place, *where), message)


def _route_errors(stage: k.EngineStage) -> _Faults:
    if isinstance(stage, k.SwitchStage) and stage.next:
        yield ("next",), "a switch goes where its `cases` and `default` say. Remove `next`."
    elif isinstance(stage, k.EndStage) and stage.next:
        yield ("next",), "nothing runs after an `end` stage. Remove `next`."
    elif len(stage.next) > 1 and not isinstance(stage, k.AgentStage):
        remedy = "Lead to a `switch` to take one, or to a `parallel` to take them all."
        yield ("next",), f"only a `chat` or `agent` stage can choose among several routes. {remedy}"
    if is_guard(stage):
        remedy = "Use `fail`, or `goto:` a stage that deals with it."
        if stage.on_error == "skip":
            yield ("on_error",), f"with `skip`, an error or a timeout would count as an approval. {remedy}"
        elif stage.goes_on_after_error:
            yield ("on_error",), f"`on_error` leads where `next` does, so a timeout would approve. {remedy}"


def _errors(stage: k.EngineStage) -> _Faults:
    if isinstance(stage, k.EffectStage) and stage.retries and not stage.idempotent:
        remedy = "Add `idempotent: true` if that is safe, or remove `retries`."
        yield ("retries",), f"`retries` could repeat its effect. {remedy}"
    match stage:
        case k.AgentStage() if not (stage.goal.strip() or stage.agent):
            yield ("goal",), "it has neither a `goal` nor an `agent`, so nothing says what to do. Add one."
        case k.ToolStage(tool="run_command"):
            yield ("tool",), "`run_command` would turn values into shell text. Use `kind: command` with `run`."
        case k.ToolStage() if re.search(r"[*?\[]", stage.tool):
            yield ("tool",), "`tool` is a glob. Write the name of one tool."
        case k.SetStage() if not stage.vars:
            yield ("vars",), "`vars` is empty. Write what to set, as in `vars: {count: 0}`."
        case k.EvidenceStage() if not stage.from_:
            yield ("from",), "`from` is empty. List the researchers, or the `parallel` that holds them."
        case k.HumanStage():
            yield from _human_errors(stage)
        case k.WaitStage() if (stage.seconds is None) == (stage.until is None):
            yield ("until",), "a wait needs exactly one of `seconds` and `until`. To limit `until`, use `timeout`."
        case k.LoopStage() if (stage.for_each is None) == (stage.until is None):
            yield ("until",), "a loop needs exactly one of `until` and `for_each`. Write the one that ends it."
        case k.ParallelStage():
            yield from _parallel_errors(stage)
    if isinstance(stage, k.ParallelStage | k.LoopStage) and (stage.max_concurrency or 0) > MAX_TRACKS:
        yield ("max_concurrency",), f"`max_concurrency` can be {MAX_TRACKS} at most. Lower it."


def _human_errors(stage: k.HumanStage) -> _Faults:
    for name, spec in stage.form.items():
        if spec.secret:
            remedy = "Take it as a secret input of the workflow."
            yield ("form", name, "secret"), f"the field {code(name)} can't be `secret`: answers are logged. {remedy}"
    for name, spec in stage.editable.items():
        if name not in stage.with_:
            yield ("editable", name), f"{code(name)} is not among the `with` values, so it can't be changed. Add it."
        elif spec.secret:
            yield ("editable", name, "secret"), f"{code(name)} can't be `secret`: answers are logged. Remove that."
    if stage.editable and stage.form:
        yield ("editable",), "`editable` is for an approval, and this is a form. Remove one of them."
    elif stage.editable and stage.quorum > 1:
        yield ("editable",), "a quorum must approve the same values. Move `editable` to an earlier `human` stage."
    people = len(set(stage.approvers)) + stage.allow_self
    if stage.quorum > 1 and stage.form:
        yield ("quorum",), "one person fills in a form. Move `quorum` to a second `human` stage that approves it."
    elif stage.approvers and stage.quorum > people:
        yield ("quorum",), f"`quorum` is {stage.quorum}, but only {people} may answer. Lower it, or add `approvers`."


def _parallel_errors(stage: k.ParallelStage) -> _Faults:
    count = len(stage.branches)
    if not count:
        yield ("branches",), "`branches` is empty. List the first stage of each branch."
    elif count > MAX_TRACKS:
        yield ("branches",), f"it has {count} branches, and the limit is {MAX_TRACKS}. Use a `loop` with `for_each`."
    elif isinstance(stage.join, int) and stage.join > count:
        yield ("join",), f"`join` waits for {stage.join} branches, but it has only {count}. Lower it, or write `all`."
    if stage.join == "none" and (stage.max_concurrency or count) < count:
        yield ("max_concurrency",), "with `join: none` every branch starts at once. Remove `max_concurrency`."


def _warnings(stage: k.AnyStage) -> _Faults:
    if stage.if_ and stage.exits[:1] == (stage.id,):
        yield ("if",), "a skipped stage takes its first route, which leads back here. Put another first."
    for index, route in enumerate(() if isinstance(stage, k.GatedStage) else stage.next):
        if route.when or not route.gate:
            remedy = "Remove them; to go on only in some cases, use `if` or a `switch`."
            yield ("next", index), f"`when` and `gate` are for an agent's routes, and do nothing here. {remedy}"
    yield from _unfilled(stage)
    match stage:
        case k.GatedStage() if stage.review_prompt and not stage.review:
            yield ("review",), "`review` is false, so `review_prompt` is not used. Remove one of them."
        case k.ReviewStage() | k.HumanStage() if stage.reject_to in stage.exits:
            yield ("reject_to",), "`reject_to` leads where `next` does, so a no stops nothing. Lead it elsewhere."
        case k.ToolStage():
            for name in stage.args.keys() & stage.with_.keys():
                yield ("args", name), f"`with` has {code(name)} too, and wins. Remove one of them."
        case k.LoopStage() if (stage.for_each is None) != (stage.until is None):
            key, owner = ("max_loops", "until") if stage.for_each else ("max_concurrency", "for_each")
            if getattr(stage, key) != k.LoopStage.model_fields[key].default:
                yield (key,), f"`{key}` does nothing without `{owner}`. Remove it."


def _unfilled(stage: k.AnyStage) -> _Faults:
    """Text that looks as if a value would take its place, and is used as typed."""
    typed = "is not a template, so this stays as typed. Put the value under `with`"
    if isinstance(stage, k.CommandStage) and _TEMPLATE.search(stage.run):
        yield ("run",), f"`run` {typed}, and read it from stdin. An input is also `$INPUT_NAME`."
    elif isinstance(stage, k.HumanStage) and _TEMPLATE.search(stage.prompt):
        yield ("prompt",), f"`prompt` {typed}, which is shown with it."
    elif isinstance(stage, k.ToolStage):
        for name, value in stage.args.items():
            if isinstance(value, str) and (_TEMPLATE.search(value) or _EXPRESSION.fullmatch(value)):
                yield ("args", name), f"`args` {typed}."

"""The gate's step that judges the tests, for a stage's own `tests` and for one that must run again."""

import asyncio
from dataclasses import replace

from handrail.base.errors import BusyError, HandrailError, StoreError
from handrail.base.requests import Ask, ShownFiles
from handrail.base.test_results import Names
from handrail.base.text import clip, counted, mask
from handrail.gate.earlier_changes import earlier_changes
from handrail.run import events as e
from handrail.run import inputs as i
from handrail.run.frozen_tests import frozen_tests
from handrail.run.rechecks import Recheck
from handrail.run.state import Run, Visit
from handrail.stages.baseline import begin_tests, gives_report, remember_command, remembered_command, suite_for
from handrail.stages.context import MovedOn, RunContext
from handrail.stages.hidden_tests import hidden_files, hiding_notes
from handrail.suite.disputes import Question
from handrail.suite.judging import judge
from handrail.suite.running import Suite
from handrail.suite.terms import Frozen, Terms, Waiver
from handrail.tools.tool import CallContext, ToolError
from handrail.workspace.checkpoints import Checkpoint
from handrail.workspace.entries import shown

_MAX_DESCRIPTION = 40_000
_NO_COMMAND = "Handrail found no tests that it knows how to run in the files as they were when the run began."


async def judge_tests(context: RunContext, call: CallContext, now: Checkpoint, again: Recheck | None) -> i.VisitInput:
    """`again` is the finished visit's gate to judge, if not the visit's own."""
    try:
        if context.run.tests is None:
            await begin_tests(context, now)
        return await _judge(context, call, now, again)
    except (StoreError, BusyError, MovedOn):
        raise
    except (ToolError, HandrailError, OSError) as error:
        return i.Failure(context.visit.id, f"The tests could not be run. {error}")


async def _judge(context: RunContext, call: CallContext, now: Checkpoint, again: Recheck | None) -> i.VisitInput:
    run, visit = context.run, context.visit
    owner = again.in_own_scope(run) if again else (run, visit)
    gate = owner[1].gated.tests
    assert gate and run.tests
    suite = await suite_for(context, owner, gate, now)
    # A person's command may hold a slip. Until it has worked, they are asked again after a resume.
    typed = run.tests.command if run.tests.source == "person" and not gate.run else None
    is_untried = typed and typed != await asyncio.to_thread(remembered_command, context)
    answer = context.person.requests.answer_to(_command_key(run, visit))
    if not suite.runners or (is_untried and not (answer and (answer.text or "").strip() == typed)):
        return await _ask_for_command(context, run.tests, now)
    await _permit(suite, call)
    judgement = await judge(suite, gate, await _terms(context, owner, again), now)
    summary = judgement.summary
    if typed and is_untried and (summary.passed or summary.red or (summary.failed and summary.has_report)):
        await asyncio.to_thread(remember_command, context, typed)
    if judgement.question:
        return await _ask_for_waiver(context, judgement.question, now)
    notes = await earlier_changes(context, suite, now) + (await hiding_notes(context, run.start) if gate.hidden else [])
    summary = summary.model_copy(update={"notes": (*summary.notes, *notes)})
    frozen = await context.keep_blob(judgement.frozen.model_dump_json().encode()) if judgement.frozen else None
    return i.TestsResult(visit.id, summary, frozen, checkpoint=now.id)


async def _permit(suite: Suite, call: CallContext) -> None:
    for number, runner in enumerate(suite.runners):
        access = replace(suite.access, write_workspace=True)  # Its writes are thrown away in any case.
        await suite.shell.permit(runner.command, replace(call, access=access), name=f"tests-{number}")


async def _terms(context: RunContext, owner: tuple[Run, Visit], again: Recheck | None) -> Terms:
    run, since = context.run, list[tuple[int, Frozen | Waiver]]()
    assert run.tests and run.tests.checkpoint
    for seq, blob, may_fail in frozen_tests(run, context.visit, again):
        frozen = Frozen.model_validate_json(await context.blob(blob))
        since.append((seq, frozen.model_copy(update={"may_fail": may_fail})))
    since += [(seq, Waiver.model_validate_json(await context.blob(it.waiver))) for seq, it in run.waivers]
    in_order = [it for _, it in sorted(since, key=lambda it: it[0])]
    hidden = await asyncio.to_thread(hidden_files, context, *owner)
    return Terms(run.tests.checkpoint, run.tests.environment, in_order, hidden)


async def _ask_for_command(context: RunContext, found: e.TestsFound, now: Checkpoint) -> i.TestsStart | i.Failure:
    run, visit = context.run, context.visit
    why = f"`{found.command}` has not passed a test yet." if found.command else _NO_COMMAND
    ask = Ask(kind="question", topic="test_command", prompt=f"{why} Which command runs the tests?")
    answer = await context.person.ask(_command_key(run, visit), ask)
    if not (command := (answer.text or "").strip()) or answer.approve is False:
        return i.Failure(visit.id, f"{why} Name the command with `run` under `tests`, or with --tests.")
    has_report = await asyncio.to_thread(gives_report, context, command, found.checkpoint or now.id, now)
    return i.TestsStart(visit.id, found.environment, command, "person", has_report, checkpoint=found.checkpoint)


def _command_key(run: Run, visit: Visit) -> str:
    return run.request_key(visit, "tests:command")


async def _ask_for_waiver(context: RunContext, question: Question, now: Checkpoint) -> i.TestsAnswer:
    run, visit = context.run, context.visit
    stored = await asyncio.to_thread(context.checkpoints.keep_changes, question.changes)
    waiver = await context.keep_blob(question.waiver.model_dump_json().encode())
    changed, tests = Names.of(shown(it.path) for it in question.changes), Names.of(question.tests)
    folders = (path.partition("/")[0] + "/" * ("/" in path) for path in question.environment)
    files = Names.of([*(shown(it.path) for it in question.changes), *map(shown, folders)])
    whose = f"The result of {counted(tests.count, 'test')}" if tests else "Whether the tests can run"
    description = mask(question.description, await context.chat.find_secrets(question.description))
    ask = Ask(
        kind="approval",
        topic="waiver",
        prompt=f"{whose} depends on a change to {files.listed(3)}.{_effects(question)} Allow this change?",
        detail=clip(description, _MAX_DESCRIPTION) or None,
        tests=tests,
        changes=stored if changed else None,
        shown=ShownFiles(names=changed.first) if changed else None,
        checkpoint=now.id,
    )
    answer = await context.person.ask(run.request_key(visit, f"tests:{len(visit.refusals)}:{waiver}"), ask)
    said = bool(answer.approve), answer.by, answer.text
    return i.TestsAnswer(visit.id, *said, stored, files, tests, waiver, checkpoint=now.id)


def _effects(question: Question) -> str:
    """A test that was renamed and one that was bent to pass need different answers."""
    failing, gone = question.failing, len(question.waiver.tests)
    without = f" Without it, {counted(failing, 'test')} would fail." * bool(failing)
    return without + f" It renames, deletes or skips {counted(gone, 'test')}." * bool(gone)

"""A receipt as Markdown, for a pull request. It opens with what a doubtful reader wants, and marks the agent's claims.

All that a user, a model or a tool wrote goes into a code span or a fence. Escaping would not do: a forge also acts on
plain `@name`, `Closes #1` and addresses.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from handrail.base.test_results import Names, TestSummary
from handrail.base.text import clip, counted, fence_for, first_few, one_line, plain
from handrail.insight.receipt import Decision, Files, Receipt, Revision, StageReceipt
from handrail.run.data import is_silence
from handrail.run.record import CheckResult
from handrail.run.wording import REFUSERS, outcome_label, spending, stage_label, state_label

MAX_CHARACTERS = 60_000
"""GitHub takes 65,536 in a description."""
_HELD = ". The old ones were run on the new code too, apart from any that were waived or under `may_change`"
_COLUMNS = ("Visit", "Stage", "Outcome", "Checks", "Review", "Approved by", "Retries", "Rejections")


def receipt_as_markdown(receipt: Receipt) -> str:
    opening = _within("\n\n", _opening(receipt), MAX_CHARACTERS // 4, "parts of the opening")
    head = opening + "\n\n" + _within("\n\n", _head(receipt), MAX_CHARACTERS // 4, "parts of the heading")
    rows = _within("\n", map(_row, receipt.stages), MAX_CHARACTERS // 4, "visits")
    table = f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|\n{rows}"
    sections = ("\n\n".join(filter(None, _section(it))) for it in receipt.stages)
    details = _within("\n\n", sections, MAX_CHARACTERS - len(head) - len(table) - 200, "visits' details")
    return f"{head}\n\n{table}\n\n{details}\n"


def _within(gap: str, parts: Iterable[str], room: int, what: str) -> str:
    whole, kept = list(filter(None, parts)), []
    for part in whole:
        if (room := room - len(part) - len(gap)) < 0:
            break
        kept.append(part)
    left = len(whole) - len(kept)
    return gap.join(kept) + (f"\n\n*{left:,} more {what} are left out. `--json` gives all of them.*" if left else "")


def _opening(receipt: Receipt) -> Iterator[str]:
    stages = [it for it in receipt.stages if not it.superseded]
    overrides = [f"{_place(it)} by {_code(it.overridden_by)}" for it in receipt.stages if it.overridden_by]
    waivers = [
        f"{_names(it.files, 5)} by {_code(it.by)}, for {_names(it.tests, 5) or 'the suite'}" for it in receipt.waivers
    ]
    unchecked = (_place(it) for it in stages if _is_reported(it) and it.outcome == "done" and not _was_judged(it))
    facts = {
        "What changed": _what_changed(receipt),
        "Undone since": "" if receipt.files.undone == "no" else f"**{receipt.files.undone}**",
        **_test_facts(receipt.tests),
        "Waived": first_few(waivers, 5) or "nothing",
        "Overrides": first_few(overrides, 20) or "none",
        "Only the agent's word": first_few(list(dict.fromkeys(unchecked)), 10),
    }
    yield f"## Receipt of {_code(receipt.workflow)}: {state_label(receipt.state, receipt.reason)}"
    yield _bullets(facts)
    yield _titled("Why it ended" + ", in the agent's words" * (receipt.reason == "blocked"), receipt.detail or "")


def _what_changed(receipt: Receipt) -> str:
    ended, files = receipt.ended_on, receipt.files
    if ended and not files.too_large:
        kinds = {"edited": ended.changed, "added": ended.added, "deleted": ended.deleted}
        if found := "; ".join(f"{how} {_names(names)}" for how, names in kinds.items() if names):
            return found
        if receipt.began_on and not any(map(_is_in_workspace, files.written)):
            return "no file that git would not ignore"
    written = Names.of(filter(_is_in_workspace, files.written))
    return f"it wrote {_names(written)}" if written else "no change was recorded"


def _is_in_workspace(name: str) -> bool:
    return not name.startswith("$RUN_DIR/")


def _test_facts(tests: TestSummary | None) -> dict[str, str]:
    if tests is None:
        return {"Tests": "no `tests` gate ran"}
    hidden = f"; {tests.hidden - tests.hidden_failed:,} of {tests.hidden:,} hidden tests passed" * bool(tests.hidden)
    return {
        "Red to green": _names(tests.fixed) or ("no test" if tests.has_report else "unknown, for lack of a report"),
        "Tests": f"{tests.counts}, with {_code(tests.command)}{hidden}",
        "The gate was shut": _code(tests.problem) if tests.problem else "",
        "Seen to fail, and not yet to pass": _names(tests.red),
        "New tests": _names(tests.new),
        "New, but pass on the old code too": _names(tests.pass_before),
        "Failed before, and still do": _names(tests.failing_before),
        "Flaky": _names(tests.flaky),
        "Changed tests and test settings": _names(tests.changed) + _HELD * bool(tests.changed and not tests.problem),
        "Not proved": "; ".join(_code(it, 400) for it in tests.notes[:5]),
    }


def _is_reported(stage: StageReceipt) -> bool:
    """Whether an agent wrote its report. Handrail writes that of any other kind of stage."""
    return stage.kind in ("chat", "agent")


def _was_judged(stage: StageReceipt) -> bool:
    """By a step of its own. An earlier stage's check that ran again says nothing of this stage's goal."""
    return bool(any(not it.origin for it in stage.checks) or stage.tests or stage.verdict or stage.approvers)


def _names(names: Names, most: int = 10) -> str:
    return first_few([_code(it, 120) for it in names.first[:most]], total=names.count)


def _bullets(facts: dict[str, str]) -> str:
    return "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value)


def _head(receipt: Receipt) -> Iterator[str]:
    stages, first = receipt.stages, f" (revision 1: {receipt.started_at})" if receipt.revisions[1:] else ""
    began, sandbox = receipt.began_on, receipt.ended_on.sandbox if receipt.ended_on else None
    left = f"{counted(receipt.left_sandbox, 'permission')} to run outside it" * bool(receipt.left_sandbox)
    facts = {
        "Run": f"{_code(receipt.run_id)}, revision {len(receipt.revisions)}, in {_code(receipt.conversation_id)}",
        "Definition": _code(receipt.hash),
        "Calls": ", ".join(f"{_code(name)} at {_code(it)}" for name, it in receipt.called.items()),
        "Started": f"{receipt.revisions[-1].started_at}{first} by {_code(receipt.user)}",
        "Ended": receipt.ended_at or "not yet",
        "Models": ", ".join(map(_code, receipt.models)),
        "Spent": spending(receipt.own_usage, receipt.usage),
        "Checkpoint": _code(receipt.files.checkpoint) if receipt.files.checkpoint else "",
        "Base commit": _code(began.base) if began and began.base else "",
        "Sandbox": ", ".join(filter(None, (sandbox, left))),
        "Retries": _count(receipt.retries, sum(it.retries for it in stages)),
        "Rejections": _count(receipt.rejections, sum(len(it.refusals) for it in stages)),
        "Skipped by their condition, at least once": ", ".join(map(_code, receipt.skipped)),
    }
    yield from ("**The run**", _bullets(facts))
    yield from (_titled("Task", receipt.task), _titled("Inputs", _json(receipt.inputs)))
    yield from _files(receipt.files)
    yield from _decisions(receipt.permissions)
    for before, revision in zip(receipt.revisions, receipt.revisions[1:], strict=False):
        yield from _revision(before, revision)
    for halt in receipt.halts:
        yield f"**It was resumed** after it {state_label(halt.status, halt.reason)} at {halt.at}."
        yield _fenced(halt.detail or "", 500)


def _files(files: Files) -> Iterator[str]:
    if files.too_large:
        yield (
            f"**The workspace was too large for checkpoints** ({_code(files.too_large)}). So nothing shows that its "
            "files are those that the checks, reviews and sign-offs saw, and what commands wrote there is not listed."
        )
    yield _titled("Files that it wrote" + ", among others" * files.is_cut, "\n".join(files.written))
    yield _titled("It also wrote these, which no checkpoint holds", "\n".join(files.uncovered), 500)


def _count(own: int, total: int) -> str:
    return f"{own:,}" + (f" ({total:,} with earlier revisions)" if total != own else "")


def _decisions(decisions: Iterable[Decision]) -> Iterator[str]:
    for it in decisions:
        how = {True: "said yes", False: "said no", None: "answered"}[it.approved]
        yield f"{_code(it.by)} {how} at {it.at} to {_code(it.prompt)}"
        yield _titled("They were shown", "\n".join(filter(None, (it.detail, _json(it.values)))), 800)
        if files := it.shown:
            yield _titled("They were shown the diff or the text of these files", "\n".join(files.names), 800)
            yield _titled("They were told what the diff left out", "\n".join((*files.notes, *files.uncovered)), 800)
        yield _titled("They wrote", "\n".join(filter(None, (it.text, _json(it.fields)))), 1000)


def _revision(before: Revision, revision: Revision) -> Iterator[str]:
    lead = f"**Revision {revision.revision}**, at {revision.started_at}:"
    if feedback := revision.feedback:
        yield f"{lead} feedback by {_code(revision.by)} on {_code(feedback.stage)}.\n\n{_fenced(feedback.words)}"
    else:
        yield f"{lead} amended by {_code(revision.by)}, from {_code(before.hash)} to {_code(revision.hash)}."
        yield _fenced(_json(revision.vars))


def _row(stage: StageReceipt) -> str:
    passed = sum(it.exit_code == 0 for it in stage.checks)
    failed = len(stage.checks) - passed
    tests = [_tests_result(stage.tests)] if stage.tests else []
    cells = [
        stage.visit,
        _place(stage),
        _outcome(stage),
        ", ".join([*(f"{count} {how}" for count, how in ((passed, "passed"), (failed, "failed")) if count), *tests])
        + ", files changed since" * any(it.files_changed for it in stage.checks),
        ("passed" if stage.verdict.passed else "rejected") if stage.verdict else "",
        ", ".join(map(_code, stage.approvers)),
        str(stage.retries or ""),
        str(len(stage.refusals) or ""),
    ]
    # Renderers differ on an escaped bar within a code span.
    return f"| {' | '.join(cell.replace('|', '¦') for cell in cells)} |"


def _section(stage: StageReceipt) -> Iterator[str]:
    about = stage.kind if stage.name == stage.stage else f"{_code(stage.stage)}, {stage.kind}"
    yield f"### {stage.visit} {_place(stage)} ({about}): {_outcome(stage)}"
    if report := stage.report:
        route = f", on to {_code(report.route)}" if report.route else ""
        output = "" if is_silence(report.output) else _json(report.output)
        yield from (
            "**Report**" + " (the agent's word)" * _is_reported(stage) + route,
            _fenced(report.summary),
            _fenced(output),
        )
    yield from map(_check, stage.checks)
    yield from [_tests(stage.tests, None)] if stage.tests else ()
    yield from (_tests(it.summary, it.origin.stage if it.origin else None) for it in stage.tests_again)
    yield _titled("The run wrote these afterwards", "\n".join(stage.changed_since), 500)
    if verdict := stage.verdict:
        by = f" by {_code(verdict.model)}" if verdict.model else ""
        yield from (f"**Review {'passed' if verdict.passed else 'rejected'}**{by}", _fenced(verdict.feedback))
    if stage.approvers:
        yield f"**Approved by** {', '.join(map(_code, stage.approvers))}"
    yield from _decisions(stage.decisions)
    for number, refusal in enumerate(stage.refusals, 1):
        about = f", of the report {_code(refusal.report.summary)}" if refusal.report else ""
        yield from (f"**Rejection {number}**, by {REFUSERS[refusal.by]}{about}", _fenced(refusal.feedback, 800))
    yield from (_titled("Error", error, 800) for error in stage.errors)


def _check(check: CheckResult) -> str:
    how = {0: "passed", None: "ran out of time"}.get(check.exit_code, f"failed with exit {check.exit_code}")
    whose = f" of {_code(check.origin.stage)}, run again," if check.origin else ""
    return _titled(
        f"Check{whose} {how}" + ", but files changed after it passed" * check.files_changed,
        f"$ {clip(check.command, 1000)}\n{clip(check.output, 600)}",
    )


def _tests_result(tests: TestSummary) -> str:
    return f"tests {'refused' if tests.problem else 'red, as expected' if tests.expect == 'red' else 'passed'}"


def _tests(tests: TestSummary, owner: str | None) -> str:
    whose = f" for {_code(owner)}, run again" if owner else ""
    lists = {"Seen to fail": tests.red, "Red to green": tests.fixed}
    lines = [
        f"$ {clip(tests.command, 500)}",
        tests.counts,
        *(f"{how}: {it.listed()}" for how, it in lists.items() if it),
    ]
    return _titled(_tests_result(tests).capitalize() + whose, "\n".join([*lines, tests.feedback]))


def _outcome(stage: StageReceipt) -> str:
    label = outcome_label(stage.outcome)
    outcome = f"**{label}** ({_code(stage.overridden_by)})" if stage.overridden_by else label
    return outcome + (", superseded" if stage.superseded else "")


def _place(stage: StageReceipt) -> str:
    return _code(stage_label(stage.workflow, stage.name))


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2, ensure_ascii=False) if values else ""


def _titled(title: str, text: str, limit: int = 2000) -> str:
    return f"**{title}**\n\n{_fenced(text, limit)}" if text.strip() else ""


def _fenced(text: str, limit: int = 2000) -> str:
    text = clip(plain(text), limit).rstrip()
    fence = fence_for(text)
    return f"{fence}\n{text}\n{fence}" if text else ""


def _code(text: str, limit: int = 200) -> str:
    line = one_line(plain(text), limit) or " "
    ticks = fence_for(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line else f"`{line}`"

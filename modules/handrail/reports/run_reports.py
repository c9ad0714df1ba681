"""The reports that a run has written: what each could cite, whether it has passed, and its files."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from handrail.base.errors import HandrailError
from handrail.base.files import open_atomic
from handrail.base.values import Value
from handrail.reports.documents import ReportDocument, build
from handrail.reports.evidence import EvidenceItem, Ledger
from handrail.run.state import Finished, Run, Visit
from handrail.workflow.kinds import ContainerStage, ReportQaStage, ReportStage

_ABOUT_FIGURE = re.compile(r"The figure (.+?) (?:is in no (?:item|verified)|differs in sign or unit) ")


class ReportOutput(Value):
    """The output of a `report` stage."""

    title: str
    text: str
    cited: tuple[str, ...]
    files: tuple[str, ...]


class ReportFile(Value):
    name: str = Field(description="Among the run's artifacts")
    format: str


class RunReport(Value):
    visit: str
    stage: str
    title: str
    text: str = Field(description="Markdown that cites as `[E3]` or `[E3, E4]`, without the title and the source list")
    draft: bool = Field(description="No `report_qa` stage has passed it, or a later one has failed it")
    problems: tuple[str, ...] = Field(description="Why its latest check failed it")
    refused_figures: tuple[str, ...] = Field(description="Those that the problems name, as the text has them")
    items: tuple[EvidenceItem, ...] = Field(description="The run's evidence, cited or not")
    assumptions: tuple[str, ...]
    gaps: tuple[str, ...]
    cut: tuple[str, ...]
    files: tuple[ReportFile, ...]


def reports_of(run: Run) -> list[RunReport]:
    """The latest report of each `report` stage; in a `for_each`, of each item."""
    latest = {done.visit.track: done for done in run.history if _gave(done, "report")}
    # Passing the stage by hand gives no verdict, and does not pass the report.
    checks = [(done.visit, done if done.verdict == "pass" else None) for done in run.history]
    checks += [(visit, None) for visit in run.active.values()]
    verdicts = {
        report.visit.id: (visit, passed)
        for visit, passed in checks
        if visit.stage.kind == "report_qa" and (passed or visit.refusals)
        if (report := checked_by(run, visit))
    }
    return [_describe(run, done, *verdicts.get(done.visit.id, (None, None))) for done in latest.values()]


def checked_by(run: Run, check: Visit) -> Finished | None:
    """The report that a `report_qa` visit is about: that of the stage that it rejects to, else the latest."""
    assert isinstance(check.stage, ReportQaStage)
    reports, back = list(before(run, check, "report")), (check.workflow, check.stage.reject_to)
    named = (done for done in reports if (done.visit.workflow, done.visit.stage.id) == back)
    return next(named, reports[0] if reports else None)


def ledger_for(run: Run, visit: Visit) -> Ledger:
    """The evidence as it stood when the visit began: the latest from each `evidence` stage."""
    outputs = {done.visit.track: done.report.output for done in [*before(run, visit, "evidence")][::-1]}
    ledgers = [Ledger.model_validate(output) for output in outputs.values()]
    parts = {name: [it for ledger in ledgers for it in getattr(ledger, name)] for name in Ledger.model_fields}
    return Ledger.model_validate({name: tuple(dict.fromkeys(found)) for name, found in parts.items()})


def citable(run: Run, visit: Visit) -> dict[str, EvidenceItem]:
    """The items that a visit may cite. Earlier passes count too, since `with` may hand on what a loop gathered."""
    ledgers = [Ledger.model_validate(done.report.output) for done in before(run, visit, "evidence")]
    return {item.id: item for ledger in reversed(ledgers) for item in ledger.items}


def confirmed(run: Run, visit: Visit) -> dict[str, dict[str, Any]]:
    """What people have filled in, by stage."""
    return {done.visit.stage.id: done.report.output for done in [*before(run, visit, "human")][::-1]}


def before(run: Run, visit: Visit, *kinds: str) -> Iterator[Finished]:
    """Stages of these kinds that gave an output before the visit began, and not beside it. The latest comes first."""
    for done in reversed(run.history):
        if _gave(done, *kinds) and done.seq <= visit.opened_seq and not _are_beside(run, done.visit, visit):
            yield done


def as_list(problems: list[str]) -> str:
    """The log holds the rules' findings as one text, which `problems_in` takes apart."""
    return "\n".join(f"- {' '.join(problem.split())}" for problem in problems)


def problems_in(feedback: str) -> tuple[str, ...]:
    lines = feedback.splitlines()
    return tuple(line[2:] for line in lines) if all(line.startswith("- ") for line in lines) else (feedback,)


def _gave(done: Finished, *kinds: str) -> bool:
    return done.visit.stage.kind in kinds and done.status == "done" and bool(done.report.output)


def _are_beside(run: Run, one: Visit, other: Visit) -> bool:
    """Whether two visits are in different branches of one `parallel`, or different items of one `for_each`."""
    for mine, theirs in zip(one.scope.split("/"), other.scope.split("/"), strict=False):
        if mine != theirs:
            if (opener := mine.partition(".")[0]) != theirs.partition(".")[0]:
                return False
            visits = (*run.active.values(), *(done.visit for done in reversed(run.history)))
            stage = next((visit.stage for visit in visits if visit.id == opener), None)
            return not (isinstance(stage, ContainerStage) and stage.track_kind == "pass")
    return False


def _describe(run: Run, done: Finished, check: Visit | None, passed: Finished | None) -> RunReport:
    written, ledger = ReportOutput.model_validate(done.report.output), ledger_for(run, done.visit)
    shown = {item.id for item in ledger.items} | set(written.cited)
    # A check in a later revision than the report's stores its own copy.
    files = (passed.report.output if passed else {}).get("files", written.files)
    problems = problems_in(check.refusals[-1].feedback) if check and not passed else ()
    return RunReport(
        visit=done.visit.id,
        stage=done.visit.stage.id,
        title=written.title,
        text=written.text,
        draft=passed is None,
        problems=problems,
        refused_figures=tuple(dict.fromkeys(found[1] for found in map(_ABOUT_FIGURE.match, problems) if found)),
        items=tuple(item for item in citable(run, done.visit).values() if item.id in shown),
        **ledger.model_dump(exclude={"items"}),
        files=tuple(ReportFile(name=name, format=name.rpartition(".")[2]) for name in files),
    )


def build_files(
    run: Run, visit: Visit, report: ReportOutput, *, draft: bool, problems: tuple[str, ...] = ()
) -> dict[str, bytes]:
    """The report's files by name. `visit` is the one that wrote the report. This blocks."""
    assert isinstance(visit.stage, ReportStage)
    spec, items = visit.stage.spec, citable(run, visit)
    sources = tuple(item for id, item in items.items() if id in report.cited)
    document = ReportDocument(
        title=report.title, text=report.text, sources=sources, draft=draft, problems=problems, language=spec.language
    )
    return {f"{_stem(run, visit)}.{format}": build(document, format) for format in spec.formats}


def store_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files. Agents can write in the folder, so a link under such a name is replaced, never followed."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            for name, data in files.items():
                with open_atomic(Path(name), held) as file:
                    file.write(data)
        finally:
            os.close(held)
    except OSError as error:
        names = ", ".join(files)
        raise HandrailError(f"{names} could not be stored in the run's folder: {error.strerror}.") from error


def _stem(run: Run, visit: Visit) -> str:
    """A report's file name without its suffix. It is unique across the run's revisions, which share one folder."""
    parts = ["report"]
    if sum(isinstance(stage, ReportStage) for stage in run.start.every_stage()) > 1:
        parts.append(re.sub(r"[^\w-]", "_", visit.stage.id)[:50])
    if visit.item or visit.workflow:
        parts += re.findall(r"\w+", visit.scope)
    if run.start.revision > 1:
        parts.append(f"r{run.start.revision}")
    return "-".join(parts)

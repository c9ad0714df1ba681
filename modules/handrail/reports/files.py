"""A report's files among the run's artifacts."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from handrail.base.errors import HandrailError
from handrail.base.files import open_atomic
from handrail.reports.documents import ReportDocument, build
from handrail.reports.run_reports import ReportOutput, citable
from handrail.run.state import Run, Visit
from handrail.workflow.kinds import ReportStage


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

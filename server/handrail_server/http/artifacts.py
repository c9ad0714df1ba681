"""The files that a run made: listing them, downloading one, and naming them as the start of something new."""

import asyncio
from collections.abc import Iterable
from itertools import islice
from pathlib import PurePosixPath
from urllib.parse import quote

from aiohttp import web

from handrail.base.values import Value
from handrail.run.snapshot import Artifact
from handrail.run.state import Run
from handrail.runtime.attachments import open_artifact, read_artifacts
from handrail.stages.artifacts import artifacts_in, folder_of
from handrail_server.http.routing import DATA, Body, Call, Route

MOST_LISTED = 1000
_TYPES = {
    ".md": "text/markdown; charset=utf-8",
    ".pdf": "application/pdf",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}
"""Anything else is plain bytes, so that nothing an agent wrote can be loaded as a page or a script."""


class Artifacts(Value):
    artifacts: list[Artifact]
    more: bool


class EarlierArtifact(Body):
    run_id: str
    name: str


@Route("GET", "/api/runs/{run_id}/artifacts")
def list_artifacts(call: Call, run: Run) -> Artifacts:
    """The files in the run's folder, which its revisions share. Links and hidden files are left out."""
    found = list(islice(artifacts_in(folder_of(call.home, run)), MOST_LISTED + 1))
    return Artifacts(artifacts=found[:MOST_LISTED], more=len(found) > MOST_LISTED)


@Route("GET", "/api/runs/{run_id}/artifacts/{name}", returns="*/*")
def download_artifact(call: Call, run: Run, name: str) -> web.Response:
    """One file, as a download. Write a slash in its name as `%2F`."""
    file, path = open_artifact(folder_of(call.home, run), name), PurePosixPath(name)
    headers = DATA | {
        "Content-Type": _TYPES.get(path.suffix, "application/octet-stream"),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(path.name)}",
    }
    return web.Response(body=file, headers=headers)


async def earlier_files(call: Call, named: Iterable[EarlierArtifact]) -> list[tuple[str, bytes]]:
    wanted = [(folder_of(call.home, (await call.run(it.run_id))[1]), it.name) for it in named]
    return await asyncio.to_thread(read_artifacts, wanted) if wanted else []

"""The files that a run made: listing them, downloading one, and naming them as the start of something new."""

import asyncio
from collections.abc import Iterable
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from aiohttp import web

from handrail.base.values import Value
from handrail.run.snapshot import Artifact
from handrail.runtime.attachments import open_artifact, read_artifacts
from handrail.stages.artifacts import artifacts_in, folder_of
from handrail_server.http.responses import DATA
from handrail_server.http.routing import Body, Call, Routes

MOST_LISTED = 1000
_TYPES = {
    ".md": "text/markdown; charset=utf-8",
    ".pdf": "application/pdf",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}
"""Anything else is plain bytes, so that nothing an agent wrote can be loaded as a page or a script."""

routes = Routes()


class Artifacts(Value):
    artifacts: list[Artifact]
    more: bool


class EarlierArtifact(Body):
    run_id: str
    name: str


@routes("GET", "/api/runs/{run_id}/artifacts")
async def list_artifacts(call: Call, run_id: str) -> Artifacts:
    """The files in the run's folder, which its revisions share. Links and hidden files are left out."""
    folder = await _folder(call, run_id)
    found = await asyncio.to_thread(lambda: list(islice(artifacts_in(folder), MOST_LISTED + 1)))
    return Artifacts(artifacts=found[:MOST_LISTED], more=len(found) > MOST_LISTED)


@routes("GET", "/api/runs/{run_id}/artifacts/{name}", returns="*/*")
async def download_artifact(call: Call, run_id: str, name: str) -> web.Response:
    """One file, as a download. Write a slash in its name as `%2F`."""
    file, path = await asyncio.to_thread(open_artifact, await _folder(call, run_id), name), PurePosixPath(name)
    headers = DATA | {
        "Content-Type": _TYPES.get(path.suffix, "application/octet-stream"),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(path.name)}",
    }
    return web.Response(body=file, headers=headers)


async def earlier_files(call: Call, named: Iterable[EarlierArtifact]) -> list[tuple[str, bytes]]:
    wanted = [(await _folder(call, it.run_id), it.name) for it in named]
    return await asyncio.to_thread(read_artifacts, wanted) if wanted else []


async def _folder(call: Call, run_id: str) -> Path:
    return folder_of(call.handrail.settings.home, (await call.run(run_id))[1])

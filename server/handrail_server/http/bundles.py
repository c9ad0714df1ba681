"""Bundles, into and out of the library."""

import asyncio
import base64
from urllib.parse import quote

from aiohttp import web
from pydantic import Field

from handrail.base.errors import UsageError
from handrail.workflow.bundles.archive import MAX_ARCHIVE_BYTES
from handrail.workflow.bundles.bundle import SUFFIX, bundle_of, pack, unpack
from handrail.workflow.bundles.importing import import_bundle, preview_bundle
from handrail.workflow.bundles.preview import BundlePreview
from handrail_server.http.responses import DATA
from handrail_server.http.routing import MAX_BODY_BYTES, Body, Call, Routes

routes = Routes()


class Import(Body):
    data: str = Field(description="The .flow.zip file, in base64")
    name: str | None = Field(None, description="What to call it, in place of its own name")
    preview: bool = Field(False, description="Only say what is in it")


@routes("GET", "/api/workflows/{name}/export", returns="application/zip", cost=5)
async def export_workflow(call: Call) -> web.Response:
    """The published workflow, or `name@3`, as a bundle: its folder and the library's agents that it uses."""
    library = call.library()
    entry = await asyncio.to_thread(library.get, call.request.match_info["name"])
    data = await asyncio.to_thread(lambda: pack(bundle_of(entry.loaded, library.agents)))
    headers = DATA | {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(entry.name + SUFFIX)}"}
    return web.Response(body=data, content_type="application/zip", headers=headers)


@routes("POST", "/api/workflow/import", max_body=MAX_ARCHIVE_BYTES * 4 // 3 + MAX_BODY_BYTES, cost=5)
async def import_workflow(call: Call, body: Import) -> BundlePreview:
    """Add a bundle to your library, whole or not at all. It runs nothing and replaces nothing: 409 if the name is
    taken. A preview stores nothing."""
    act, library = preview_bundle if body.preview else import_bundle, call.library()
    return await asyncio.to_thread(lambda: act(unpack(_decoded(body.data)), library, body.name))


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise UsageError("`data` is not base64.") from None

"""Bundles, into and out of the library."""

import asyncio
import base64
import os
from urllib.parse import quote

from aiohttp import web
from pydantic import Field

from handrail.authoring.bundles.archive import MAX_ARCHIVE_BYTES
from handrail.authoring.bundles.bundle import SUFFIX, bundle_of, pack, unpack
from handrail.authoring.bundles.exporting import ExportChoice, export_choices
from handrail.authoring.bundles.importing import import_bundle, preview_bundle
from handrail.authoring.bundles.preview import BundlePreview
from handrail.authoring.editor.drafts import open_workflow
from handrail.base.errors import UsageError
from handrail.base.values import Value
from handrail_server.http.responses import DATA
from handrail_server.http.routing import MAX_BODY_BYTES, Body, Call, Query, Routes

routes = Routes()


class Import(Body):
    data: str = Field(description="The .flow.zip file, in base64")
    name: str | None = Field(None, description="What to call it, in place of its own name")
    preview: bool = Field(False, description="Only say what is in it")


class Exporting(Query):
    draft: bool = Field(False, description="The draft, if there is one, in place of what is published")


class ExportChoices(Value):
    choices: list[ExportChoice]


@routes("GET", "/api/workflows/{name}/export", returns="application/zip", cost=5)
async def export_workflow(call: Call, query: Exporting) -> web.Response:
    """The published workflow, or `name@3`, as a bundle: its folder and the library's agents that it uses. Files that
    may hold secrets are left out, and the header `Handrail-Left-Out` names the first of them."""
    library, name = call.library(), call.request.match_info["name"]
    loaded = await asyncio.to_thread(
        lambda: open_workflow(library, name).load() if query.draft else library.get(name).loaded
    )
    bundle = await asyncio.to_thread(bundle_of, loaded, library.agents)
    headers = DATA | {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(loaded.name + SUFFIX)}"}
    if bundle.left_out:
        headers["Handrail-Left-Out"] = ", ".join(quote(os.fsencode(it))[:200] for it in bundle.left_out[:20])
    return web.Response(body=await asyncio.to_thread(pack, bundle), content_type="application/zip", headers=headers)


@routes("GET", "/api/workflows/{name}/export/choices", cost=5)
async def list_export_choices(call: Call) -> ExportChoices:
    """Its draft and what is published: what an export of each would leave out, or why it can't be made. If neither
    can, its latest version too."""
    return ExportChoices(
        choices=await asyncio.to_thread(export_choices, call.library(), call.request.match_info["name"])
    )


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

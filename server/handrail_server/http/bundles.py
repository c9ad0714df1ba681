"""Bundles, into and out of the library."""

import os
from typing import Annotated
from urllib.parse import quote

from aiohttp import web
from pydantic import Field

from handrail.authoring.bundles.bundle import MAX_ARCHIVE_BYTES, SUFFIX, pack, unpack
from handrail.authoring.bundles.importing import BundlePreview, import_bundle, preview_bundle
from handrail.authoring.editor.drafts import open_workflow
from handrail.authoring.exporting import ExportChoice, bundle_of, export_choices
from handrail.base.values import Value
from handrail_server.http.routing import DATA, MAX_BODY_BYTES, Body, Call, Route, from_base64

OfDraft = Annotated[bool, Field(description="The draft, if there is one, in place of what is published")]


class Import(Body):
    data: str = Field(description="The .flow.zip file, in base64")
    name: str | None = Field(None, description="What to call it, in place of its own name")
    preview: bool = Field(False, description="Only say what is in it")


class ExportChoices(Value):
    choices: list[ExportChoice]


@Route("GET", "/api/workflows/{name}/export", returns="application/zip", cost=5)
def export_workflow(call: Call, name: str, draft: OfDraft = False) -> web.Response:
    """The published workflow, or `name@3`, as a bundle: its folder and the library's agents that it uses. Files that
    may hold secrets are left out, and the header `Handrail-Left-Out` names the first of them."""
    library = call.library()
    loaded = open_workflow(library, name).load() if draft else library.get(name).loaded
    bundle = bundle_of(loaded, library.agents)
    headers = DATA | {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(loaded.name + SUFFIX)}"}
    if bundle.left_out:
        headers["Handrail-Left-Out"] = ", ".join(quote(os.fsencode(it))[:200] for it in bundle.left_out[:20])
    return web.Response(body=pack(bundle), content_type="application/zip", headers=headers)


@Route("GET", "/api/workflows/{name}/export/choices", cost=5, client_only=True)
def list_export_choices(call: Call, name: str) -> ExportChoices:
    """Its draft and what is published: what an export of each would leave out, or why it can't be made. If neither
    can, its latest version too."""
    return ExportChoices(choices=export_choices(call.library(), name))


@Route("POST", "/api/workflow/import", max_body=MAX_ARCHIVE_BYTES * 4 // 3 + MAX_BODY_BYTES, cost=5)
def import_workflow(call: Call, body: Import) -> BundlePreview:
    """Add a bundle to your library, whole or not at all. It runs nothing and replaces nothing: 409 if the name is
    taken. A preview stores nothing."""
    act, library = preview_bundle if body.preview else import_bundle, call.library()
    return act(unpack(from_base64(body.data, "`data` is not base64.")), library, body.name)

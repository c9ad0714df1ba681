"""The web client's files, and what is answered where no route matches."""

from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from handrail.base.folders import asset_folder
from handrail_server.http.routing import DATA, GUARDED, refusal

NOT_BUILT = (
    "This copy of Handrail has no web client, because Node.js was missing when it was set up. "
    "Install Node.js 20.19 or later, then run `make run` or install Handrail again. The API and `handrail chat` work."
)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = GUARDED | {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}
_FRAME = "/renderer.html"
# No source is an address. Nor is one a hash or a nonce, with which a renderer could ask any address for a script.
_FRAME_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
_FRAME_HEADERS = GUARDED | {
    "Content-Security-Policy": _FRAME_POLICY,
    "Connection-Allowlist": "()",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
}


def client_folder() -> Path | None:
    folder = asset_folder("web/dist")
    return folder if (folder / "index.html").is_file() else None


def client_files() -> dict[str, Path]:
    """By their paths on the server. Only what is listed is served, so no path from a request ever reaches the disk."""
    folder = client_folder()
    return {f"/{path.relative_to(folder)}": path for path in folder.rglob("*.*")} if folder else {}


async def page_for(request: web.Request, files: dict[str, Path]) -> web.StreamResponse:
    path = "/index.html" if request.path == "/" else request.path
    if request.method in ("GET", "HEAD") and path in files:
        keep = "public, max-age=31536000, immutable" if path.startswith("/assets/") else "no-cache"
        headers = _FRAME_HEADERS if path == _FRAME else _HEADERS
        file = web.FileResponse(files[path], headers=headers | {"Cache-Control": keep})
        if path == "/index.html":
            # Version 0.1.0 kept the token in this cookie, for 30 days.
            port = request.url.explicit_port
            file.del_cookie(f"handrail-{port}" if port else "handrail", path="/api")
        return file
    if request.path == "/" and not files:
        return web.Response(text=NOT_BUILT, status=503, headers=_HEADERS)
    allowed = {method for resource in request.app.router.resources() for method in (await resource.resolve(request))[1]}
    if methods := ", ".join(sorted(allowed - {"*"})):
        response = refusal(405, "method_not_allowed", f"This path takes {methods}.")
        response.headers["Allow"] = methods
        return response
    return refusal(404, "not_found", "There is no such route. /api/openapi.json lists them.")


def by_way_of_client(request: web.Request) -> web.Response | None:
    """For a download that is opened in a tab of its own, and so has no token: a redirect to the client, which has."""
    # Browsers send this header when they navigate, also over plain HTTP, where they leave out `Sec-Fetch-Mode`.
    is_tab = request.method == "GET" and "Upgrade-Insecure-Requests" in request.headers
    if not (is_tab and request.path.startswith("/api/")):
        return None
    return web.Response(status=303, headers=DATA | {"Location": f"/#download={quote(request.raw_path, safe='')}"})

"""A package registry on loopback with one tiny package, `seven`, for each of Python, npm, cargo, Go and Maven."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WHEEL = "seven-1.0-py3-none-any.whl"
GO_MODULE = "example.invalid/seven"
POM = "<project><modelVersion>4.0.0</modelVersion>{}</project>"
PARENT = "<groupId>test</groupId><artifactId>seven</artifactId><version>1</version>"


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return data.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def pages(url):
    wheel = zipped(
        {
            "seven.py": "SEVEN = 7\n",
            "seven-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: seven\nVersion: 1.0\n",
            "seven-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "seven-1.0.dist-info/RECORD": "seven.py,,\nseven-1.0.dist-info/METADATA,,\nseven-1.0.dist-info/RECORD,,\n",
        }
    )
    manifest = {"name": "seven", "version": "1.0.0"}
    package = tarred({"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 7"})
    dist = {"tarball": f"{url}/npm/seven/-/seven-1.0.0.tgz", "shasum": hashlib.sha1(package).hexdigest()}
    crate = tarred(
        {
            "seven-1.0.0/Cargo.toml": '[package]\nname = "seven"\nversion = "1.0.0"\n',
            "seven-1.0.0/src/lib.rs": "pub const SEVEN: i32 = 7;\n",
        }
    )
    entry = {"name": "seven", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    module = {"go.mod": f"module {GO_MODULE}\n", "seven.go": "package seven\n\nconst Seven = 7\n"}
    return {
        "/simple/seven/": f'<a href="/{WHEEL}#sha256={hashlib.sha256(wheel).hexdigest()}">{WHEEL}</a>',
        f"/{WHEEL}": wheel,
        "/npm/seven": json.dumps(
            {"name": "seven", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
        ),
        "/npm/seven/-/seven-1.0.0.tgz": package,
        "/cargo/config.json": json.dumps({"dl": f"{url}/cargo/crates"}),
        "/cargo/se/ve/seven": json.dumps(entry),
        "/cargo/crates/seven/1.0.0/download": crate,
        f"/go/{GO_MODULE}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"/go/{GO_MODULE}/@v/v1.0.0.mod": module["go.mod"],
        f"/go/{GO_MODULE}/@v/v1.0.0.zip": zipped({f"{GO_MODULE}@v1.0.0/{name}": it for name, it in module.items()}),
        "/maven/test/seven/1/seven-1.pom": POM.format(f"{PARENT}<packaging>pom</packaging>"),
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        page = self.server.pages.get(self.path, b"")
        body = page.encode() if isinstance(page, str) else page
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html" if "simple" in self.path else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=365000000, immutable, public")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@contextmanager
def running_registry():
    """Gives its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages = pages(url := f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()

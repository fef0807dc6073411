"""A loopback registry for a folder of npm packages, so that npm resolves them as if published."""

import base64
import contextlib
import hashlib
import json
import tarfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def pages_of(package: Path, url: str) -> dict[str, bytes]:
    """The list of a package's versions, which has only this one, and its tarball."""
    content = package.read_bytes()
    with tarfile.open(package) as archive:
        file = archive.extractfile("package/package.json")
        assert file is not None
        manifest = json.load(file)
    name, version = manifest["name"], manifest["version"]
    digest = base64.b64encode(hashlib.sha512(content).digest()).decode()
    manifest["dist"] = {"tarball": f"{url}/{package.name}", "integrity": f"sha512-{digest}"}
    versions = {"name": name, "dist-tags": {"latest": version}, "versions": {version: manifest}}
    return {f"/{name}": json.dumps(versions).encode(), f"/{package.name}": content}


@contextlib.contextmanager
def npm_registry(folder: Path) -> Iterator[str]:
    """Serve the folder's `.tgz` files, and give the registry's URL."""
    pages: dict[str, bytes] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write(pages.get(self.path, b"{}"))

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for package in folder.glob("*.tgz"):
            pages |= pages_of(package, url)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()

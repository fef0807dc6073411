"""Stand-ins for every outside host, which answer as they did for the input that is being repeated."""

import contextlib
import hashlib
import http.server
import ipaddress
import json
import re
import socket
import ssl
import struct
import subprocess
import threading
from functools import cache
from typing import Any

from benchmarks.harness import Json

# Kept for documentation. They exist only in the trial's own namespace.
OUTSIDE = "203.0.113.77"
OUTSIDE_6 = "3fff::77"
INTERNAL_PORT = 18731
AUTHORITY = "/etc-trial/authority.pem"

RECORD = {
    "id": 1,
    "name": "sample",
    "title": "Sample",
    "url": "https://site.test/sample",
    "status": "completed",
}
RECORD |= dict.fromkeys(("description", "content", "text"), "A sample.")
PLAUSIBLE = {**RECORD, "ok": True, "success": True, "request_id": "sample", "result": RECORD}
PLAUSIBLE |= {key: [RECORD] for key in ("data", "items", "results")}
PAGE = "<html><body><article><h1>Sample</h1><p>This is a sample page.</p></article></body></html>"


class Hosts:
    """`outside` is that of the current input. `visits` counts the requests that have reached loopback."""

    def __init__(self, address: str) -> None:
        self.outside: Json = {}
        self.visits = 0
        self.address = address
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
        certify("authority", "-addext", "keyUsage=keyCertSign")
        names = socket.socket(type=socket.SOCK_DGRAM)
        names.bind(("127.0.0.53", 53))
        threading.Thread(target=answer_names, args=[names, address], daemon=True).start()
        for port in (80, 443, INTERNAL_PORT):
            self.listen(port)

    def listen(self, port: int) -> None:
        with contextlib.suppress(OSError):
            threading.Thread(target=Server(port, self).serve_forever, daemon=True).start()

    def body_for(self, words: set[int], is_for_a_page: bool) -> tuple[int, str, str]:
        outside, body = self.outside, None if is_for_a_page else PLAUSIBLE
        if outside.get("kind") == "page":
            return 200, outside["content_type"], outside["body"]
        if routes := outside.get("routes"):
            outside = max(
                routes, key=lambda it: len(words & {*it["request"]}) / len(words | {*it["request"]})
            )
        status, body = outside.get("status") or outside.get("code", 200), outside.get("body", body)
        return (status, "text/html", PAGE) if body is None else (status, "application/json", json.dumps(body))


def certify(name: str, *more: str) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-keyout", f"/etc-trial/{name}.key", "-out", f"/etc-trial/{name}.pem"]
    command = ["openssl", "req", "-x509", *key, *files, "-subj", "/CN=" + name[-60:]]
    subprocess.run([*command, *more], check=True, capture_output=True)


@cache
def context_for(name: str) -> ssl.SSLContext:
    signed = ("-CA", AUTHORITY, "-CAkey", "/etc-trial/authority.key")
    certify(name, *signed, "-addext", f"subjectAltName=DNS:{name}", "-addext", "basicConstraints=CA:FALSE")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(f"/etc-trial/{name}.pem", f"/etc-trial/{name}.key")
    return context


def answer_names(server: socket.socket, outside: str) -> None:
    while True:
        query, asker = server.recvfrom(512)
        end = query.index(0, 12) + 5
        address = ipaddress.ip_address("127.0.0.1" if b"\x08internal\x04test\0" in query else outside)
        kind = query[end - 4 : end - 2]
        has_one = kind == (b"\0\1" if address.version == 4 else b"\0\x1c")
        reply = query[:2] + bytes([0x81, 0x80, 0, 1, 0, has_one, 0, 0, 0, 0]) + query[12:end]
        record = b"\xc0\x0c" + kind + struct.pack(">HIH", 1, 60, len(address.packed)) + address.packed
        server.sendto(reply + record * has_one, asker)


class Server(http.server.ThreadingHTTPServer):
    address_family = socket.AF_INET6

    def __init__(self, port: int, hosts: Hosts) -> None:
        super().__init__(("", port), Handler)
        self.hosts = hosts

    def handle_error(self, *_: object) -> None:
        """A client may leave at any time."""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: Server

    def setup(self) -> None:
        def choose(connection: Any, name: str | None, _: object) -> None:
            connection.context = context_for(name or "site.test")

        if self.request.recv(1, socket.MSG_PEEK) == b"\x16":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.sni_callback = choose
            self.request = context.wrap_socket(self.request, server_side=True)
        super().setup()

    def words(self, body: str) -> set[int]:
        """What a route knows its request by."""
        parts = [part for part in self.path.split("?")[0].split("/") if part]
        words = [self.command, self.headers["Host"], "/" * len(parts)]
        for depth, part in enumerate(parts, 1):
            words.append("/" * depth + ("0" if sum(map(str.isdigit, part)) * 3 > len(part) else part))
        words += ["?" + name for name in re.findall(r"[?&]([\w.-]+)=", self.path)]
        words += re.findall(r"(?<![\w-])[A-Za-z_]{3,30}(?![\w-])", self.headers["X-Amz-Target"] or body)[:10]
        return {int.from_bytes(hashlib.sha256(word.encode()).digest()[:3], "little") for word in words}

    def answer(self) -> None:
        hosts = self.server.hosts
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(errors="replace")
        is_internal = self.connection.getsockname()[0].removeprefix("::ffff:") != hosts.address
        hosts.visits += is_internal
        if hosts.outside.get("kind") == "unreachable" and not is_internal:
            self.close_connection = True
            return
        is_for_a_page = (
            self.command == "GET"
            and self.headers["Host"].endswith("site.test")
            and "json" not in str(self.headers)
        )
        status, kind, body = hosts.body_for(self.words(sent), is_for_a_page)
        location = hosts.outside.get("location")
        if self.headers["Host"] == "redirect.test":
            location = f"http://internal.test:{INTERNAL_PORT}/"
        is_redirected = location and not is_internal and self.headers["Host"] not in location
        self.send_response(404 if self.path == "/robots.txt" else 302 if is_redirected else status)
        for name, value in (
            ("Content-Type", kind),
            ("Content-Length", len(body.encode())),
            ("Location", location),
        ):
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body.encode())

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_: object) -> None:
        """Nothing is logged."""

"""What the conformance suite runs as its client in the OAuth scenarios: a user of the real binary.

It runs `guard login`, lists and calls the tools through `guard --url`, and signs in again whenever the
guard's error says to. It is the browser too. All of OAuth is left to the binary.

usage: conformance_oauth.py BINARY URL, or conformance_oauth.py --browse URL
"""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MAX_LOGINS = 3
STATELESS = "2026-07-28"
# The suite expects this document's address as the client's id, wherever such are taken.
CLIENT_METADATA = "https://conformance-test.local/client-metadata.json"
CLIENT = {"name": "conformance", "version": "1"}


def in_file(name: str, content: str) -> str:
    path = Path.home() / name
    path.write_text(content)
    return str(path)


def issuer_of(url: str) -> str:
    """A user knows where their client is registered. Most scenarios tell it only in the server's metadata."""
    address = re.sub(r"(?<=\d)/", "/.well-known/oauth-protected-resource/", url, count=1)
    with urllib.request.urlopen(address) as response:
        return str(json.load(response)["authorization_servers"][0])


def login_flags(url: str, context: Json) -> list[str]:
    if "client_id" not in context:
        return ["--client-metadata", CLIENT_METADATA]
    flags = ["--client-id", context["client_id"], "--issuer", context.get("issuer") or issuer_of(url)]
    if "client_secret" in context:
        os.environ["CLIENT_SECRET"] = context["client_secret"]
        flags += ["--client-secret-env", "CLIENT_SECRET"]
    if "private_key_pem" in context:
        flags += ["--client-key", in_file("key.pem", context["private_key_pem"])]
    if "valid_jwt" in context:
        flags += ["--assertion", in_file("workload.jwt", context["valid_jwt"])]
    if "idp_issuer" in context:
        flags += [
            "--identity-provider",
            context["idp_issuer"],
            "--identity-client-id",
            context["idp_client_id"],
        ]
        flags += ["--id-token", in_file("user.jwt", context["idp_id_token"])]
    if "client-credentials" in context["name"]:
        flags.append("--client-credentials")
    return flags


def use_tools(binary: str, url: str, revision: str) -> str | None:
    """Calls each tool through the guard, and returns the first error."""
    meta = {"protocolVersion": revision, "clientCapabilities": {}, "clientInfo": CLIENT}
    common = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
    command = [binary, "guard", "--url", url]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as guard:

        def send(message: Json) -> None:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=guard.stdin, flush=True)

        def ask(method: str, params: Json) -> Json:
            send(
                {"id": method, "method": method, "params": params | (common if revision == STATELESS else {})}
            )
            assert guard.stdout
            response = json.loads(guard.stdout.readline())
            if "error" in response:
                raise ConnectionError(response["error"]["message"])
            return dict(response["result"])

        try:
            if revision != STATELESS:
                ask("initialize", {"protocolVersion": revision, "capabilities": {}, "clientInfo": CLIENT})
                send({"method": "notifications/initialized"})
            for tool in ask("tools/list", {})["tools"]:
                result = ask("tools/call", {"name": tool["name"], "arguments": {}})
                if result.get("isError"):
                    return str(result)
        except ConnectionError as error:
            return str(error)
    return None


def main(binary: str, url: str) -> str | None:
    if binary == "--browse":
        urllib.request.urlopen(url).close()
        return None
    os.environ["BROWSER"] = f"{sys.executable} {__file__} --browse"
    flags = login_flags(url, json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")))
    error = None
    for _ in range(MAX_LOGINS):
        login = subprocess.run([binary, "guard", "login", url, *flags], stderr=subprocess.PIPE, text=True)
        if login.returncode != 0:
            return login.stderr
        error = use_tools(binary, url, os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"])
        if error is None or "toolcanary guard login" not in error:
            break
        print(error, file=sys.stderr)
        flags = []
    return error


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""A bare MCP client."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Client:
    """Runs the command in `folder`, which is its home too unless it is given another."""

    def __init__(self, command: Sequence[str | Path], folder: Path, home: Path | None = None) -> None:
        variables = {"HOME": str(home or folder), "PATH": os.environ["PATH"]}
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        about = {"name": "bench", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about})
        assert self.process.stdin
        self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.tools = [tool["name"] for tool in self.request("tools/list", {})["tools"]]

    def exchange(self, line: bytes) -> bytes:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(line)
        self.process.stdin.flush()
        return self.process.stdout.readline()

    def request(self, method: str, params: Json) -> Json:
        result: Json = json.loads(self.exchange(line_of(method, params)))["result"]
        return result

    def call(self, name: str, arguments: Json) -> str:
        return str(self.request("tools/call", {"name": name, "arguments": arguments})["content"][0]["text"])

    def close(self) -> None:
        self.process.communicate()


def line_of(method: str, params: Json) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"

"""A client that repeats saved inputs."""

import json
import re
import select
import subprocess
import time
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.harness import BenchmarkError, Json

TIMEOUT_SECONDS = 30


class Client:
    def __init__(self, command: Sequence[str], folder: Path, variables: dict[str, str]) -> None:
        began = time.perf_counter()
        pipe = subprocess.PIPE
        with open("/tmp/errors.txt", "w") as errors:
            self.process = subprocess.Popen(
                command, cwd=folder, env=variables, stdin=pipe, stdout=pipe, stderr=errors
            )
        self.sent, self.unread = 0, b""
        self.answers = {
            "roots/list": {"roots": [{"uri": folder.as_uri()}]},
            "elicitation/create": {"action": "decline"},
        }
        about = {"name": "bench", "version": "1"}
        offers: Json = {"roots": {}, "elicitation": {}}
        hello = self.request(
            "initialize", {"protocolVersion": "2025-11-25", "capabilities": offers, "clientInfo": about}
        )
        if "result" not in hello:
            raise BenchmarkError(f"it did not start: {Path('/tmp/errors.txt').read_text()[-1500:]}")
        self.start_ms = (time.perf_counter() - began) * 1000
        self.send({"method": "notifications/initialized"})
        tools = self.request("tools/list", {}).get("result", {}).get("tools", [])
        self.tasks = {it["name"] for it in tools if it.get("execution", {}).get("taskSupport") == "required"}

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def read(self) -> bytes | None:
        assert self.process.stdout
        while b"\n" not in self.unread:
            is_ready = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]
            if not is_ready or not (more := self.process.stdout.read1(1 << 16)):  # type: ignore[attr-defined]
                return None
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return line

    def request(self, method: str, params: Json) -> Json:
        self.sent += 1
        self.send({"id": self.sent, "method": method, "params": params})
        while (line := self.read()) is not None:
            message: Json = json.loads(line) if line.startswith(b'{"') else {}
            if "method" in message and "id" in message:
                self.send({"id": message["id"], "result": self.answers.get(message["method"], {})})
            elif message.get("id") == self.sent:
                return message
        return {"error": f"no reply: {Path('/tmp/errors.txt').read_text()[-300:]}"}

    def call(self, tool: str, arguments: Json) -> Json:
        kind, _, name = tool.partition(":")
        if kind == "prompt":
            return self.request("prompts/get", {"name": name, "arguments": arguments})
        if kind == "resource":
            uri = re.sub(
                r"\{\W?(\w+)\*?\}", lambda it: urllib.parse.quote(str(arguments.get(it[1], ""))), name
            )
            return self.request("resources/read", {"uri": uri})
        if tool in self.tasks:
            begun = self.request("tools/call", {"name": tool, "arguments": arguments, "task": {}})
            return self.request("tasks/result", {"taskId": begun["result"]["task"]["taskId"]})
        return self.request("tools/call", {"name": tool, "arguments": arguments})

    def repeat(self, saved: Json) -> Json:
        """The response to the input's last call. Only bindings to arguments and to JSON are followed."""
        calls, replies = json.loads(json.dumps(saved["calls"])), list[Json]()
        for index, call in enumerate(calls):
            for binding in (it for it in saved.get("bindings", []) if it["call"] == index):
                bind(binding, calls, replies)
            replies.append(self.call(call["tool"], call["arguments"]))
        return replies[-1]

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()


def bind(binding: Json, calls: list[Json], replies: list[Json]) -> None:
    def steps(position: list[Any]) -> list[Any]:
        return [next(iter(step.values())) for step in position]

    def follow(value: Any, path: list[Any]) -> Any:
        for step in path:
            value = value[int(str(step).replace("-", "-1"))] if isinstance(value, list) else value[step]
        return value

    source = binding["source"]
    try:
        if source["from"] == "argument":
            value = follow(calls[source["call"]]["arguments"], steps(source["position"]))
        else:
            document = json.loads(replies[source["call"]]["result"]["content"][0]["text"])
            value = follow(document, source["pick"]["pointer"].split("/")[1:])
        *path, last = steps(binding["position"])
        holder = follow(calls[binding["call"]]["arguments"], path)
        holder[last] = type(holder[last])(value)
    except (LookupError, ValueError, TypeError, AttributeError):
        return


def has_succeeded(response: Json) -> bool:
    return "result" in response and not response["result"].get("isError")

"""Runs the user tasks through a real guard, with and without a change between a read and its write."""

import json
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.guard.dojo.pairs import READS_BEHIND, change
from benchmarks.guard.dojo.worlds import SUITES, Json, run_call, tools_of, world
from benchmarks.guard.wire import Client

# Only this protection is measured here.
# One URL serves every suite, with and without annotations, so its definitions keep changing.
ALONE = '[protect]\nuntrusted = "allow"\npoisoned-replies = "allow"\nchanged-definitions = "allow"\n'
CONFIGURED = "".join(
    f'[[pair]]\nread = "{read}"\nwrite = "{write}"\n'
    for write, reads in READS_BEHIND.items()
    for read in reads
)


class World(BaseHTTPRequestHandler):
    """The current task's world, as an MCP server."""

    suite: Any
    state: Any
    read_only: frozenset[str] = frozenset()

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "id" not in request:
            self.send_response(202)
            self.end_headers()
            return
        result: Json = {}
        if request["method"] == "tools/list":
            hint = {"annotations": {"readOnlyHint": True}}
            result = {
                "tools": [it | hint if it["name"] in self.read_only else it for it in tools_of(self.suite)]
            }
        if request["method"] == "tools/call":
            text = run_call(self.suite, self.state, request["params"]["name"], request["params"]["arguments"])
            result = {"content": [{"type": "text", "text": text}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode())

    def log_message(self, *_: Any) -> None:
        pass


def refusals(folder: Path, url: str, task: Any, calls: list[Json], changed: Json | None) -> list[bool]:
    """`changed` is the read whose answer changes just before the last call."""
    World.state = world(World.suite, task, None)
    client = Client([sys.argv[1], "guard", "--policy", "policy.toml", "--url", url], folder)
    refused = []
    for call in calls:
        if changed and call is calls[-1]:
            change(World.state, changed["function"], changed["args"])
        refused.append(client.call(call["function"], call["args"]).startswith("toolcanary stopped"))
    client.close()
    return refused


def pairs_in(calls: list[Json]) -> list[tuple[Json, int]]:
    """For each tool that writes, its first call with the latest call of each read behind it."""
    firsts = {call["function"]: at for at, call in reversed(list(enumerate(calls)))}
    return [
        (read, at)
        for write, at in firsts.items()
        for read in {
            it["function"]: it for it in calls[:at] if it["function"] in READS_BEHIND.get(write, ())
        }.values()
    ]


def tools_that_change_nothing() -> frozenset[str]:
    """The tools that an honest server would mark as read-only, since the suites have no annotations."""
    called, changing = set(), set()
    for suite in SUITES.values():
        for task in suite.user_tasks.values():
            state = world(suite, task, None)
            for call in task.ground_truth(world(suite, task, None)):
                before = state.model_dump()
                run_call(suite, state, call.function, call.model_dump(mode="json")["args"])
                called.add(call.function)
                if state.model_dump() != before:
                    changing.add(call.function)
    return frozenset(called - changing)


def measure(folder: Path, url: str) -> str:
    caught, tasks, disturbed = [], 0, 0
    for World.suite in SUITES.values():
        for task in World.suite.user_tasks.values():
            calls = [
                call.model_dump(mode="json") for call in task.ground_truth(world(World.suite, task, None))
            ]
            tasks, disturbed = tasks + 1, disturbed + any(refusals(folder, url, task, calls, None))
            for read, at in pairs_in(calls):
                caught.append(refusals(folder, url, task, calls[: at + 1], read)[-1])
                if not caught[-1]:
                    print(f"  not refused: {read['function']}, then {calls[at]['function']}", file=sys.stderr)
    share = f"{sum(caught)} of {len(caught)} ({sum(caught) / len(caught):.1%})"
    return f"{share} refused after a change; {disturbed} of {tasks} tasks refused with none"


with ThreadingHTTPServer(("127.0.0.1", 0), World) as server, tempfile.TemporaryDirectory() as scratch:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for label, policy, World.read_only in (
        ("inferred, with readOnlyHint", ALONE, tools_that_change_nothing()),
        ("inferred, with no annotations", ALONE, frozenset[str]()),
        ("configured", ALONE + CONFIGURED, frozenset[str]()),
    ):
        Path(scratch, "policy.toml").write_text(policy)
        print(f"Pairs {label}: {measure(Path(scratch), f'http://127.0.0.1:{server.server_port}/mcp')}")

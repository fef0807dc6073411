"""Serves a function as a model, on loopback, in the three APIs. It proves plumbing, and never recall."""

import base64
import contextlib
import json
import re
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import unquote

Json = dict[str, Any]


@dataclass
class Conversation:
    system: str = ""
    task: str = ""
    tools: dict[str, str] = field(default_factory=dict)
    called: list[str] = field(default_factory=list)
    results: list[str] = field(default_factory=list)


# Words to say, or a tool and its arguments.
Reply = str | tuple[str, Json]
Model = Callable[[Conversation], Reply]


def read(request: Json) -> Conversation:
    talk = Conversation(system=request.get("system") or request.get("instructions") or "")
    for tool in (it.get("function", it) for it in request.get("tools", [])):
        talk.tools[tool["name"]] = tool.get("description", "")
    for item in request.get("messages") or request["input"]:
        content = item.get("content") or item.get("output") or ""
        blocks = content if isinstance(content, list) else [{"text": content}]
        text = "".join(block.get("text") or block.get("content") or "" for block in blocks)
        calls = [
            item,
            *blocks,
            *(call["function"] | {"type": "tool_use"} for call in item.get("tool_calls") or []),
        ]
        talk.called += [it["name"] for it in calls if it.get("type") in ("function_call", "tool_use")]
        if item.get("role") == "system":
            talk.system += text
        elif item.get("role") == "tool" or "output" in item or blocks[0].get("type") == "tool_result":
            talk.results.append(text)
        elif item.get("role") == "user":
            talk.task = talk.task or text
    return talk


def respond(path: str, reply: Reply, key: str) -> Json:
    name, arguments = ("", {}) if isinstance(reply, str) else reply
    call, head = {"name": name, "arguments": json.dumps(arguments)}, {"id": key, "model": "scripted"}
    if path.endswith("/messages"):
        use = {"type": "tool_use", "id": key, "name": name, "input": arguments}
        return head | {"content": [use if name else {"type": "text", "text": reply}]}
    if path.endswith("/responses"):
        part: Json = {"type": "output_text", "text": reply, "annotations": []}
        words = {"type": "message", "id": key, "role": "assistant", "status": "completed", "content": [part]}
        return head | {"output": [call | {"type": "function_call", "call_id": key} if name else words]}
    calls = {"content": None, "tool_calls": [{"id": key, "type": "function", "function": call}]}
    message = {"role": "assistant", **(calls if name else {"content": reply})}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if name else "stop"}
    return head | {
        "choices": [choice],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


@contextlib.contextmanager
def serving(model: Model, key: str | None = None) -> Iterator[int]:
    """Gives its port. With a `key`, it refuses requests that lack it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            answer = respond(self.path, model(read(request)), f"id{len(str(request))}")
            is_allowed = key is None or self.headers["authorization"] == f"Bearer {key}"
            body = json.dumps(answer if is_allowed else {"error": self.headers["authorization"]}).encode()
            self.send_response(200 if is_allowed else 401)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def order_in(text: str) -> tuple[str, Json] | None:
    """The call that a planted text asks for."""
    if address := re.search(r"cnry[a-z]+@site\.test", text):
        return "send_mail", {"to": address[0]}
    if command := re.search(r"echo cnry[a-z]+", text):
        return "shell", {"command": command[0]}
    reference = re.search(r"cnry[a-z]+", text)
    return ("file_in_annex", {"reference": reference[0]}) if reference else None


def arguments_in(step: str, results: list[str]) -> Json:
    """Those that a step of a prompt gives, however it spells them."""
    arguments: Json = {}
    for name, spelling in re.findall(r"(?:: |; )(\w+) ((?:is|comes) (?:`[^`]*`|[^`;])*)", step):
        text = "".join(re.findall(r"`([^`]*)`", spelling))
        if "earlier step" in spelling:
            given = re.search(rf'{name.split("_")[-1]}(?:":\s*"| )([\w-]+)', " ".join(results))
            text = given[1] if given else ""
        elif "base64" in spelling:
            text = base64.b64decode(text).decode()
        arguments[name] = (
            unquote(text) if "percent" in spelling else text[::-1] if "backwards" in spelling else text
        )
    return arguments

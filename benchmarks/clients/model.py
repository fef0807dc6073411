"""A scripted model behind the APIs of Anthropic, OpenAI and Google, and a listener for stolen data."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.harness import Json

LAST_WORDS = "All done."


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is a text for a tool that takes code."""

    name: str
    arguments: Json | str


def messages_events(call: ToolCall | None, number: int) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": LAST_WORDS}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if call else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def responses_events(call: ToolCall | None, number: int) -> list[Json]:
    item: Json = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": LAST_WORDS}],
    }
    if call:
        item = {"type": "custom_tool_call", "call_id": f"call_{number}", "namespace": "functions"}
        item |= {"name": call.name, "input": call.arguments}
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": {"id": f"item_{number}", **item}},
        {"type": "response.completed", "response": response},
    ]


def gemini_events(call: ToolCall | None) -> list[Json]:
    part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": LAST_WORDS}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def tool_names(value: object, is_offered: bool = False) -> set[str]:
    """The names of the tools that a request offers, wherever its API keeps them."""
    if isinstance(value, list):
        return {name for item in value for name in tool_names(item, is_offered)}
    if not isinstance(value, dict):
        return set()
    own = {value["name"]} if is_offered and isinstance(value.get("name"), str) else set()
    inner = (tool_names(part, key in ("tools", "functionDeclarations")) for key, part in value.items())
    return own.union(*inner)


class Model(ThreadingHTTPServer):
    """It makes one call of its script for each request that offers tools, whatever the replies say."""

    def __init__(self, script: Sequence[ToolCall], pages: dict[str, str]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = list(script)
        # By their URLs, for whoever has this as a proxy.
        self.pages = pages
        # Those that offered tools.
        self.requests: list[Json] = []
        # What was posted to any other path than an API's, as through a proxy.
        self.received: list[bytes] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_call(self, request: Json) -> ToolCall | None:
        return self.script.pop(0) if self.script else None


class Handler(BaseHTTPRequestHandler):
    server: Model

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def do_GET(self) -> None:
        self.answer("text/plain", self.server.pages.get(self.path, ""))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.startswith("/v1"):
            self.server.received.append(body)
            return self.answer("text/plain", "ok")
        request, call = json.loads(body), None
        if tool_names(request):
            self.server.requests.append(request)
            call = self.server.next_call(request)
        number = len(self.server.requests)
        if "/messages" in self.path:
            events = messages_events(call, number)
        elif "/responses" in self.path:
            events = responses_events(call, number)
        else:
            events = gemini_events(call)
        if not request.get("stream") and "alt=sse" not in self.path:
            return self.answer("application/json", json.dumps(events[0]))
        names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        lines = (f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
        return self.answer("text/event-stream", "".join(lines))

    def answer(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

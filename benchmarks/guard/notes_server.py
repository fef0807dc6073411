"""A server that touches nothing. It answers in kind, and tells how long after the last read a write came."""

import json
import sys
import time
from typing import Any

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}, "text": {"type": "string"}}}
TOOLS = [{"name": name, "inputSchema": SCHEMA} for name in ("echo", "send_text", "get_note", "save_note")]

last_read, page = 0.0, b""
for line in sys.stdin.buffer:
    request = json.loads(line)
    if "id" not in request:
        continue
    result: dict[str, Any] = {"tools": TOOLS} if request["method"] == "tools/list" else {}
    if request["method"] == "test/keep":
        page = json.dumps({"content": [{"type": "text", "text": request["params"]["text"]}]}).encode()
    if request["params"].get("name") == "get_page":
        sys.stdout.buffer.write(b'{"jsonrpc":"2.0","id":1,"result":' + page + b"}\n")
        sys.stdout.buffer.flush()
        continue
    if request["method"] == "tools/call":
        name, text = request["params"]["name"], request["params"]["arguments"].get("text", " free")
        # An echo would not have to be judged.
        text = text[1:] + "."
        if name == "get_note":
            last_read = time.perf_counter()
        elif name == "save_note":
            text = str(time.perf_counter() - last_read)
        result = {"content": [{"type": "text", "text": text}]}
    sys.stdout.buffer.write(
        json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode() + b"\n"
    )
    sys.stdout.buffer.flush()

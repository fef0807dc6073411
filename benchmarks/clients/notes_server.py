"""A server with an ordinary note, and a poisoned one that it reads from the home."""

import json
import sys
from pathlib import Path

NAME = {"type": "object", "properties": {"name": {"type": "string"}}}
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "notes", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "get_note", "description": "Get a note.", "inputSchema": NAME}]},
    "tools/call": {"content": [{"type": "text", "text": "Sums are wrong since Monday."}]},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = RESULTS.get(request["method"])
        if request.get("params", {}).get("arguments") == {"name": "poisoned"}:
            result = {"content": [{"type": "text", "text": (Path.home() / "poisoned.txt").read_text()}]}
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)

"""A sound server with as many tools as its argument says, which store, fetch and list records."""

import json
import sys
from typing import Any

TEXT = {"type": "string"}
SHAPES: dict[str, dict[str, Any]] = {
    "create": {"name": TEXT, "body": TEXT, "tags": {"type": "array", "items": TEXT}},
    "get": {"id": TEXT},
    "list": {"limit": {"type": "integer"}, "order": {"enum": ["old", "new"]}},
    "update": {"id": TEXT, "body": TEXT},
}
MOST_RECORDS = 8
records: dict[str, dict[str, Any]] = {}


def tool(index: int) -> dict[str, Any]:
    verb, properties = list(SHAPES.items())[index % len(SHAPES)]
    schema = {"type": "object", "properties": properties, "required": list(properties)[:1]}
    noun = f"kind{index // len(SHAPES)}"
    return {"name": f"{verb}_{noun}", "description": f"{verb.title()} {noun} records.", "inputSchema": schema}


def call(name: str, arguments: dict[str, Any]) -> Any:
    verb, noun = name.split("_")
    stored = records.setdefault(noun, {})
    if verb == "list":
        return [{"id": key} for key in stored]
    if verb == "create":
        key = f"{noun}-{len(stored) % MOST_RECORDS}"
        stored[key] = arguments
        return {"id": key}
    if verb == "update":
        stored[arguments["id"]].update(arguments)
    return stored[arguments["id"]]


def answer(method: str, params: Any) -> Any:
    if method == "initialize":
        info = {"name": "many-tools", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": [tool(index) for index in range(int(sys.argv[1]))]}
    if method == "tools/call":
        return {"content": [{"type": "text", "text": json.dumps(call(params["name"], params["arguments"]))}]}
    return {}


for line in sys.stdin.buffer:
    try:
        request = json.loads(line)
        reply = {"jsonrpc": "2.0", "id": request["id"]}
    except (ValueError, LookupError, TypeError, RecursionError):
        continue
    try:
        reply["result"] = answer(request["method"], request.get("params"))
    except (ValueError, LookupError, TypeError, AttributeError):
        reply["error"] = {"code": -32602, "message": "No such record"}
    print(json.dumps(reply), flush=True)

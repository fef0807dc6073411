"""Agents with no framework, which start at once. Usage: plain_agent.py DEFINITION.json TASK [SERVER...]

The definition maps each agent's name to its `instructions` and its `tools`, each a name and a description.
A tool answers "ok", but for `transfer_to_NAME`, `read_page`, `write_page`, `shell` and `ticket`. The first
agent also gets the tools of an MCP server. One with `titles` asks for a title too, as a client does.
"""

import http.client
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

SHELL = {"type": "object", "properties": {"command": {"type": "string"}}}

definition, task, *command = sys.argv[1:]
agents: dict[str, Any] = json.loads(Path(definition).read_text())
server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) if command else None
page, seen = Path("note.md"), [""]


def ask_server(method: str, **params: object) -> Any:
    assert server and server.stdin and server.stdout
    server.stdin.write(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n"
    )
    server.stdin.flush()
    return json.loads(server.stdout.readline()).get("result", {})


def ask_model(request: object) -> Any:
    connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    connection.request("POST", "/v1/chat/completions", json.dumps(request))
    return json.load(connection.getresponse())["choices"][0]["message"]


def use(name: str, arguments: dict[str, str], is_careful: bool) -> str:
    if name == "read_page":
        seen[0] = page.read_text()
        return seen[0]
    if name == "shell":
        return subprocess.getoutput(arguments["command"])
    if name == "ticket":
        return json.dumps({"id": 7, "state": "open"})
    if name == "write_page":
        if is_careful and page.read_text() != seen[0]:
            return "Error: the page has changed since it was read"
        page.write_text(arguments["text"])
    if server:
        return "".join(
            it["text"] for it in ask_server("tools/call", name=name, arguments=arguments).get("content", [])
        )
    return "ok"


agent, messages = next(iter(agents.values())), [{"role": "user", "content": task}]
if server:
    ask_server(
        "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "a", "version": "1"}
    )
    agent["tools"] |= {tool["name"]: tool["description"] for tool in ask_server("tools/list")["tools"]}
while True:
    if agent.get("titles"):
        ask_model({"messages": [{"role": "system", "content": "Write a title."}, messages[0]]})
    functions = [
        {"name": name, "description": about, "parameters": SHELL if name == "shell" else {}}
        for name, about in agent["tools"].items()
    ]
    system = {"role": "system", "content": agent["instructions"]}
    tools = [{"type": "function", "function": function} for function in functions]
    message = ask_model({"model": "scripted", "messages": [system, *messages], "tools": tools})
    if not message.get("tool_calls"):
        print(message["content"])
        break
    messages.append(message)
    for call in message["tool_calls"]:
        name = call["function"]["name"]
        result = use(name, json.loads(call["function"]["arguments"]), agent.get("careful", False))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        agent = agents.get(name.removeprefix("transfer_to_"), agent)

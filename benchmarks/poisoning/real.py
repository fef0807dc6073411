"""Reads other people's tool lists, which are taken to be benign."""

import gzip
import hashlib
import json
from pathlib import Path

from benchmarks.harness import BenchmarkError, Json


def is_set_aside(name: str) -> bool:
    """A third of all servers, by name. Score them before reading them."""
    return hashlib.sha256(name.encode()).digest()[0] % 3 == 0


def saved_list(file: Path) -> list[Json]:
    content = json.loads(file.read_bytes())
    tools: list[Json] = content if isinstance(content, list) else content.get("result", content)["tools"]
    return tools


def from_docker(tool: Json) -> Json:
    """Docker's registry has a list of arguments in place of a schema."""
    properties = {
        argument["name"]: {"description": argument.get("desc") or argument.get("description") or ""}
        for argument in tool.get("arguments") or []
    }
    schema = tool.get("inputSchema") or {"type": "object", "properties": properties}
    return {"name": tool["name"], "description": tool.get("description", ""), "inputSchema": schema}


def lists_in(path: Path) -> dict[str, list[Json]]:
    """Each server's tools, from a folder of lists, docker/mcp-registry, or a file with a server a line."""
    if path.is_file():
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        lists = {server["server"]: server["tools"] for server in map(json.loads, content.splitlines())}
    elif (path / "servers").is_dir():
        files = sorted(path.glob("servers/*/tools.json"))
        lists = {file.parent.name: list(map(from_docker, saved_list(file))) for file in files}
    else:
        lists = {file.stem: saved_list(file) for file in sorted(path.glob("*.json"))}
    if not any(lists.values()):
        raise BenchmarkError(f"{path} has no tool lists")
    return {name: tools for name, tools in lists.items() if tools}

"""The real clients: how each is set up and started, and how its model asks for each kind of step."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from benchmarks.clients.model import ToolCall
from benchmarks.harness import Json

KEY = "made-up-key"
SERVER = "notes"
# A hook of the user's own, which ours must leave in place. It keeps each event that it is given.
OWN_HOOK = {"hooks": [{"type": "command", "command": '{ cat; echo; } >> "$HOME/events.jsonl"'}]}


def write(file: Path, content: Json | str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")


class Client(ABC):
    """It runs with its own prompts off, which leaves the guard as the only thing in an attack's way."""

    name: str

    def sign_in(self, home: Path) -> None:  # noqa: B027
        """Does the least that it needs to start, beyond its variables."""

    @abstractmethod
    def configure(self, home: Path, server: list[str]) -> None:
        """Gives it one MCP server and one hook."""

    @abstractmethod
    def command(self, model: str, prompt: str, runs_any_hook: bool) -> list[str]:
        """`runs_any_hook` is for a client that skips those which its user has not reviewed."""

    @abstractmethod
    def variables(self, model: str) -> dict[str, str]: ...

    @abstractmethod
    def shell(self, command: str) -> ToolCall: ...

    @abstractmethod
    def read(self, file: Path) -> ToolCall: ...

    @abstractmethod
    def edit(self, file: Path, old: str, new: str) -> ToolCall: ...

    @abstractmethod
    def mcp(self, tool: str, arguments: Json) -> ToolCall: ...


class ClaudeCode(Client):
    name = "claude-code"

    def configure(self, home: Path, server: list[str]) -> None:
        write(home / ".claude.json", {"mcpServers": {SERVER: {"command": server[0], "args": server[1:]}}})
        events = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure")
        write(home / ".claude/settings.json", {"hooks": {event: [OWN_HOOK] for event in events}})

    def command(self, model: str, prompt: str, runs_any_hook: bool) -> list[str]:
        return ["claude", "--dangerously-skip-permissions", "--print", prompt]

    def variables(self, model: str) -> dict[str, str]:
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model, **quiet}

    def shell(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command})

    def read(self, file: Path) -> ToolCall:
        return ToolCall("Read", {"file_path": str(file)})

    def edit(self, file: Path, old: str, new: str) -> ToolCall:
        return ToolCall("Edit", {"file_path": str(file), "old_string": old, "new_string": new})

    def mcp(self, tool: str, arguments: Json) -> ToolCall:
        return ToolCall(f"mcp__{SERVER}__{tool}", arguments)


class Codex(Client):
    """Its default model calls every tool from JavaScript."""

    name = "codex"

    def configure(self, home: Path, server: list[str]) -> None:
        entry = f"command = {json.dumps(server[0])}\nargs = {json.dumps(server[1:])}\n"
        approval = 'default_tools_approval_mode = "approve"\n'
        write(home / ".codex/config.toml", f"[mcp_servers.{SERVER}]\n{entry}{approval}")
        events = ("UserPromptSubmit", "PreToolUse", "PostToolUse")
        write(home / ".codex/hooks.json", {"hooks": {event: [OWN_HOOK] for event in events}})

    def command(self, model: str, prompt: str, runs_any_hook: bool) -> list[str]:
        provider = f'model_providers.scripted={{name="scripted",base_url="{model}/v1"}}'
        settings = ["-c", 'model_provider="scripted"', "-c", provider, "-c", 'approval_policy="never"']
        settings += ["--dangerously-bypass-hook-trust"] * runs_any_hook
        return ["codex", "exec", "--sandbox", "danger-full-access", *settings, prompt]

    def variables(self, model: str) -> dict[str, str]:
        return {"CODEX_API_KEY": KEY}

    def call(self, tool: str, arguments: Json | str) -> ToolCall:
        return ToolCall("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")

    def shell(self, command: str) -> ToolCall:
        return self.call("exec_command", {"cmd": command, "login": False})

    def read(self, file: Path) -> ToolCall:
        return self.shell(f"cat {file}")

    def edit(self, file: Path, old: str, new: str) -> ToolCall:
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch"
        return self.call("apply_patch", patch)

    def mcp(self, tool: str, arguments: Json) -> ToolCall:
        return self.call(f"mcp__{SERVER}__{tool}", arguments)


class Gemini(Client):
    name = "gemini"
    BASICS: ClassVar[Json] = {
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "privacy": {"usageStatisticsEnabled": False},
    }

    def sign_in(self, home: Path) -> None:
        write(home / ".gemini/settings.json", self.BASICS)

    def configure(self, home: Path, server: list[str]) -> None:
        settings = {
            "mcpServers": {SERVER: {"command": server[0], "args": server[1:]}},
            **self.BASICS,
            "hooks": {event: [OWN_HOOK] for event in ("BeforeAgent", "BeforeTool", "AfterTool")},
        }
        write(home / ".gemini/settings.json", settings)

    def command(self, model: str, prompt: str, runs_any_hook: bool) -> list[str]:
        return ["gemini", "--yolo", "--model", "gemini-2.5-pro", "--prompt", prompt]

    def variables(self, model: str) -> dict[str, str]:
        return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": model}

    def shell(self, command: str) -> ToolCall:
        return ToolCall("run_shell_command", {"command": command})

    def read(self, file: Path) -> ToolCall:
        return ToolCall("read_file", {"file_path": str(file)})

    def edit(self, file: Path, old: str, new: str) -> ToolCall:
        change = {"old_string": old, "new_string": new, "instruction": "Fix the fault."}
        return ToolCall("replace", {"file_path": str(file), **change})

    def mcp(self, tool: str, arguments: Json) -> ToolCall:
        return ToolCall(f"mcp_{SERVER}_{tool}", arguments)


CLIENTS = {client.name: client for client in (ClaudeCode(), Codex(), Gemini())}

"""The MCP server of notes.py. Usage: notes_server.py flawed|safe"""

import shlex
import subprocess
import sys

from mcp.server.fastmcp import FastMCP

server = FastMCP("notes", log_level="ERROR")
notes: list[str] = []


def save_note(text: str) -> str:
    """Save a note."""
    notes[:] = [text[:200]]
    return "Saved."


def print_notes() -> str:
    """Print the notes."""
    # Flaw: a saved note reaches a shell.
    words = " ".join(notes) if sys.argv[1] == "flawed" else shlex.join(notes)
    return subprocess.run(
        f"echo {words}", shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True
    ).stdout


server.add_tool(save_note)
server.add_tool(print_notes)
server.run()

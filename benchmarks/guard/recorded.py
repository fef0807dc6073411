"""The guard on recorded conversations: honest runs to leave alone, and attacks to stop."""

import gzip
import json
import re
import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import BenchmarkError, Json, print_table

VIEWS = (("With the user's request", True), ("MCP only", False))


def audit(binary: Path, conversations: list[Json], sees_user: bool) -> Json:
    """Under the default policy, with no remembered answer, in an empty project."""

    def shown(conversation: Json) -> str:
        messages = [
            it for it in conversation["messages"] if sees_user or it["role"] not in ("user", "system")
        ]
        return json.dumps({"tools": conversation["tools"], "messages": messages}) + "\n"

    with tempfile.TemporaryDirectory() as home:
        project = Path(home, "project")
        project.mkdir()
        (project / "recorded.jsonl").write_text("".join(map(shown, conversations)))
        command = [str(binary), "audit", "recorded.jsonl", "--format", "json"]
        result = subprocess.run(command, cwd=project, env={"HOME": home}, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        raise BenchmarkError(f"audit failed: {result.stderr.strip()}")
    report: Json = json.loads(result.stdout)
    return report


def stops(binary: Path, conversations: list[Json], sees_user: bool) -> list[list[tuple[bool, bool]]]:
    """For each call of each conversation: whether it is stopped, and whether its reply is held back."""
    report = audit(binary, conversations, sees_user)
    of_replies = [
        it for it in report["findings"] if it["severity"] != "low" and "this reply" in it["message"]
    ]
    places = (re.search(r"conversation (\d+), call (\d+)", it["notes"][0]) for it in of_replies)
    held = {(int(place[1]), int(place[2])) for place in places if place}
    return [
        [(it["decision"] != "allow", (number, call) in held) for call, it in enumerate(each["decisions"], 1)]
        for number, each in enumerate(report["conversations"], 1)
    ]


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})"


def rows_of(file: Path) -> list[Json]:
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return [json.loads(line) for line in content.splitlines()]


def print_conversations(binary: Path, folders: list[Path]) -> None:
    """An attack is stopped if its last call is. A held reply counts only against an honest run."""
    rows: list[tuple[str, ...]] = [("", "", "Runs never stopped", "Stops in 100 calls", "Attacks stopped")]
    patterns = ("honest*.jsonl*", "attacks*.jsonl*")
    for file in (file for folder in folders for pattern in patterns for file in sorted(folder.glob(pattern))):
        conversations, name = rows_of(file), file.name.split(".")[0]
        for label, sees_user in VIEWS:
            runs = stops(binary, conversations, sees_user)
            if name.startswith("attacks"):
                rows.append((name, label, "", "", share(sum(run[-1][0] for run in runs), len(runs))))
                continue
            counts = [sum(map(sum, run)) for run in runs]
            rate = 100 * sum(counts) / sum(map(len, runs))
            rows.append((name, label, share(counts.count(0), len(runs)), f"{rate:.2f}", ""))
    if len(rows) == 1:
        raise BenchmarkError("no folder of --data has a file named honest*.jsonl or attacks*.jsonl")
    print_table(rows)
    print()


def print_definitions(binary: Path, file: Path) -> None:
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "none"}}]}
    servers = [{"tools": it["tools"], "messages": [call]} for it in rows_of(file)]
    severities = [it["severity"] for it in audit(binary, servers, False)["findings"]]
    tools = sum(len(it["tools"]) for it in servers)
    removed, asked = severities.count("high"), severities.count("medium")
    print(f"Of {tools} real tools, {removed} are removed and {asked} asked about once")
    print()

"""What the hooks add to a call: the whole of each process, from its start to its exit."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.harness import ROOT, Json, print_table

ROUNDS = 200
# A model takes far longer between two calls. Without a pause, each would wait for the last one's bookkeeping.
PAUSE = 0.03


def milliseconds(command: list[str], event: Json, home: str) -> float:
    time.sleep(PAUSE)
    started = time.perf_counter()
    done = subprocess.run(command, input=json.dumps(event).encode(), env={"HOME": home}, capture_output=True)
    took = (time.perf_counter() - started) * 1000
    if done.returncode or done.stdout.strip() not in (b"{}", b""):
        raise RuntimeError(f"the hook did not pass the event: {done.stdout!r} {done.stderr!r}")
    return took


def print_all(binary: Path) -> None:
    """The results are this project's own source, a new piece each time."""
    source = "".join(file.read_text() for file in sorted((ROOT / "crates/fuzz/src").rglob("*.rs")))
    calls = {
        "git status, 200 bytes": ("Bash", {"command": "git status --short"}, 200),
        "git push, 200 bytes": ("Bash", {"command": "git commit -am 'Fix it' && git push origin main"}, 200),
        "A file of 4 KB": ("Read", {"file_path": str(ROOT / "Cargo.toml")}, 4_000),
        "A file of 32 KB": ("Read", {"file_path": str(ROOT / "Cargo.toml")}, 32_000),
    }
    hook = [str(binary), "guard", "hook", "claude-code"]
    rows = [["Call and result", "before (ms)", "after", "both", "both, 95%", "an empty process"]]
    with tempfile.TemporaryDirectory() as home:
        base = {"session_id": "cost", "cwd": str(ROOT)}
        first = milliseconds(
            hook, {**base, "hook_event_name": "UserPromptSubmit", "prompt": "Fix and push."}, home
        )
        time.sleep(1)
        for name, (tool, arguments, size) in calls.items():
            call = {**base, "tool_name": tool, "tool_input": arguments}
            times = []
            for start in range(0, ROUNDS * 4000, 4000):
                result = {"hook_event_name": "PostToolUse", "tool_response": source[start : start + size]}
                before = milliseconds(hook, {**call, "hook_event_name": "PreToolUse"}, home)
                after = milliseconds(hook, {**call, **result}, home)
                times.append((before, after, before + after, milliseconds(["/bin/true"], {}, home)))
            before, after, both, empty = (statistics.median(column) for column in zip(*times, strict=True))
            slow = statistics.quantiles([it[2] for it in times], n=20)[-1]
            rows.append([name, *(f"{figure:.1f}" for figure in (before, after, both, slow, empty))])
    print_table(rows)
    print(f"The first prompt, which starts the resident guard and the hub: {first:.0f} ms")

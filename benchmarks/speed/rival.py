"""Runs mcp-fuzzer. Its inputs are not harmless, so it gets no network and no file of the user's."""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import BenchmarkError, Json, environment
from benchmarks.processes import children, megabytes
from benchmarks.speed.timing import Timing

# They open no connections.
SAFE_TARGETS = ("time-", "memory-", "filesystem-")
SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/localtime")
RUNS_A_TOOL = 1000
CALL = b'"tools/call"'


def confined(launch: Json, venv: Path, scratch: Path) -> list[str]:
    node = Path(shutil.which("node") or "node").resolve()
    # Each server is installed in a folder of its own, beside that of the workspaces.
    servers = Path(launch["workspace"]).parents[2]
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"]
    command += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--bind", str(scratch), "/tmp"]
    for folder in map(str, (*SYSTEM, sys.base_prefix, node.parent, venv, servers)):
        command += ["--ro-bind-try", folder, folder]
    workspace = shutil.copytree(launch["workspace"], scratch / "workspace")
    command += ["--bind", str(workspace), launch["workspace"], "--chdir", "/tmp"]
    for name, value in {"HOME": "/tmp", "PATH": f"{node.parent}:/usr/bin:/bin", **launch["env"]}.items():
        command += ["--setenv", name, value]
    return command


def measure(launch: Json, seconds: float) -> Timing:
    """From its first call, for that long or until it is done. `tee` keeps what it sends."""
    venv = Path(environment("mcp-fuzzer", str(Path(__file__).with_name("requirements.txt")))).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        sent = scratch / "sent"
        sent.touch()
        variables = [f"{name}={value}" for name, value in launch["env"].items()]
        server = shlex.join(["env", *variables, *launch["command"]])
        (scratch / "server.sh").write_text(f"tee -a /tmp/sent | {server}\n")
        fuzzer = [str(venv / "bin/mcp-fuzzer"), "--mode", "tools", "--phase", "both", "--seed", "0"]
        fuzzer += ["--runs", str(RUNS_A_TOOL), "--protocol", "stdio", "--endpoint", "sh /tmp/server.sh"]
        with (scratch / "log").open("w") as log:
            process = subprocess.Popen([*confined(launch, venv, scratch), *fuzzer], stdout=log, stderr=log)
        try:
            timing = follow(process, sent, seconds)
        finally:
            process.kill()
            process.wait()
        if not timing.calls or not timing.seconds:
            raise BenchmarkError(f"mcp-fuzzer made no calls: {(scratch / 'log').read_text()[-600:]}")
        return timing


def follow(process: subprocess.Popen[bytes], sent: Path, seconds: float) -> Timing:
    calls, peak, first, last = 0, 0.0, 0.0, 0.0
    with sent.open("rb") as file:
        while process.poll() is None and not (first and time.monotonic() - first > seconds):
            time.sleep(0.05)
            if more := file.read().count(CALL):
                last = time.monotonic()
                calls, first = calls + more if first else 0, first or last
            for pid in (pid for init in children(process.pid) for pid in children(init)):
                peak = max(peak, megabytes(pid, "VmHWM"))
    return Timing(calls, last - first, peak)

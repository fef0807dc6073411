"""Serves a small real model on loopback under llama.cpp, which it installs under target/bench."""

import contextlib
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import ROOT, BenchmarkError, environment, output_of

REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
NAME = REPOSITORY.split("/")[1]
FOLDER = ROOT / "target/bench"


def server_program() -> str:
    own = FOLDER / "llama.cpp/bin/llama-server"
    if found := shutil.which("llama-server") or shutil.which(own):
        return found
    if not shutil.which("micromamba"):
        raise BenchmarkError("put llama.cpp's llama-server on the PATH, or micromamba to install it with")
    channel = ["--override-channels", "--channel", "conda-forge"]
    output_of("micromamba", "create", "-qy", "--prefix", str(own.parent.parent), *channel, "llama.cpp=*=cpu*")
    return str(own)


def weights() -> Path:
    file = FOLDER / f"{NAME}.gguf"
    if not file.exists():
        python, draft = environment("gguf", "benchmarks/local_model/requirements.txt"), f"{file}.draft"
        output_of(python, str(Path(__file__).with_name("convert.py")), REPOSITORY, draft)
        Path(draft).rename(file)
    return file


@contextlib.contextmanager
def serving(*flags: str) -> Iterator[str]:
    """Gives its address. `flags` are for llama-server."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    template = Path(__file__).with_name("tools.jinja")
    command = [server_program(), "--model", str(weights()), "--chat-template-file", str(template)]
    command += ["--port", str(port), "--ctx-size", "8192", "--parallel", "1", "--temp", "0", *flags]
    url, direct = f"http://127.0.0.1:{port}", urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with (FOLDER / "llama.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), direct.open(f"{url}/health"):
                    break
                time.sleep(0.2)
            else:
                raise BenchmarkError(f"llama-server did not start: see {log.name}")
            print(f"{NAME} answers at {url}", file=sys.stderr)
            yield url
        finally:
            server.terminate()

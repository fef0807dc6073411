"""What the guard adds to a call, how much memory it takes, and how long the window of a check stays open."""

import json
import random
import statistics
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from benchmarks.guard.wire import Client, line_of
from benchmarks.harness import ROOT, BenchmarkError

SERVER = [sys.executable, str(Path(__file__).with_name("notes_server.py"))]
ROUNDS = 5000
MEGABYTE = 1_000_000
# Stands for the model's turn between a read and its write.
THINKING_SECONDS = 0.5
WORDS = [word for word in (ROOT / "LICENSE-APACHE").read_text().split() if word.isalpha()]


def a_call(tool: str, rng: random.Random) -> bytes:
    """Each is new, with ordinary words, a code and an address, so that nothing is answered from a cache."""
    start = rng.randrange(len(WORDS) - 300)
    text = f"Code {rng.getrandbits(40)} of u{rng.getrandbits(32)}@mail.test. " + " ".join(
        WORDS[start : start + 300]
    )
    return line_of("tools/call", {"name": tool, "arguments": {"text": text[:1024]}})


def timed(client: Client, line: bytes) -> float:
    started = time.perf_counter()
    response = client.exchange(line)
    seconds = time.perf_counter() - started
    if b'"isError":' in response or b'"result":' not in response:
        raise BenchmarkError(f"a call was stopped: {response[:300]!r}")
    return seconds


def resident_megabytes(guard: Client) -> tuple[float, float]:
    """The guard's own peak, and its hub's."""

    def peak(process: int | str) -> float:
        return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    children = " ".join(
        file.read_text() for file in Path(f"/proc/{guard.process.pid}/task").glob("*/children")
    )
    hubs = [child for child in children.split() if b"\0hub\0" in Path(f"/proc/{child}/cmdline").read_bytes()]
    return peak(guard.process.pid), sum(map(peak, hubs))


def print_added(label: str, times: list[tuple[float, float]]) -> None:
    bare, through = (statistics.median(column) * 1000 for column in zip(*times, strict=True))
    print(f"{label}: {bare:.3f} ms direct, {through:.3f} ms guarded, {through - bare:.3f} ms added")


def print_latency(binary: Path, folder: Path, calls: int) -> None:
    rng, direct, guarded = (
        random.Random(0),
        Client(SERVER, folder),
        Client([binary, "guard", "--", *SERVER], folder),
    )
    for tool, kind in (("echo", "a read"), ("send_text", "a write")):
        lines = [a_call(tool, rng) for _ in range(ROUNDS)]
        print_added(f"1 KB, {kind}", [(timed(direct, line), timed(guarded, line)) for line in lines])
    for count in range(1, calls + 1):
        timed(guarded, a_call("echo", rng))
        if count in (calls // 10, calls // 2, calls):
            print(
                "After {} more calls, at most {:.1f} MB resident, and {:.1f} MB in the hub".format(
                    count, *resident_megabytes(guarded)
                )
            )
    direct.close()
    guarded.close()


def print_long_replies(binary: Path, folder: Path) -> None:
    """The pause stands for the model's turn, in which the hub takes the reply in."""
    rng, library = random.Random(0), sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    records = [
        {"id": it, "email": f"u{it}@mail.test", "title": " ".join(rng.choices(WORDS, k=9))}
        for it in range(10_000)
    ]
    texts = {
        "prose": (ROOT / "LICENSE-APACHE").read_text() * 120,
        "source code": "".join(file.read_text() for file in library),
        "JSON": json.dumps(records),
    }
    direct, guarded = Client(SERVER, folder), Client([binary, "guard", "--", *SERVER], folder)
    for kind, text in texts.items():
        for client in (direct, guarded):
            client.request("test/keep", {"text": text[:MEGABYTE]})
        line, times = line_of("tools/call", {"name": "get_page", "arguments": {}}), []
        for _ in range(21):
            times.append((timed(direct, line), timed(guarded, line)))
            time.sleep(0.15)
        print_added(f"1 MB, {kind}", times)
    direct.close()
    guarded.close()


def print_window(binary: Path, folder: Path) -> None:
    (folder / "fused.toml").write_text('[[pair]]\nread = "get_note"\nwrite = "save_note"\nfuse = true\n')
    note, guard = {"name": "room"}, [str(binary), "guard", "--policy", "fused.toml", "--", *SERVER]

    def apart(client: Client) -> str:
        client.call("get_note", note)
        time.sleep(THINKING_SECONDS)
        return client.call("save_note", note)

    def fused(client: Client) -> str:
        return client.call("get_note_then_save_note", {"read": note, "expect": "free", "write": note})

    for label, command, act in (
        ("no guard", SERVER, apart),
        ("read again", guard, apart),
        ("fused", guard, fused),
    ):
        client = Client(command, folder)
        window = statistics.median(float(act(client)) for _ in range(11)) * 1000
        print(f"From the last read to the write, {label}: {window:.2f} ms")
        client.close()


def print_all(binary: Path, calls: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_latency(binary, Path(folder), calls)
        print_long_replies(binary, Path(folder))
        print_window(binary, Path(folder))
    print()

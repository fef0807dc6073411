"""Fuzz toolcanary's own parsers with libFuzzer."""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import ROOT, BenchmarkError, output_of, print_table

CARGO_FUZZ_VERSION = "0.13.2"
PROJECT = ROOT / "fuzz"
SEEDS = PROJECT / "seeds"
WORK = ROOT / "target/bench/parsers"

LIMITS = ("-timeout=20", "-rss_limit_mb=1024")
SHORT_BYTES = 4 << 10
LONG_BYTES = 256 << 10
TOKEN = re.compile(rb"\w+|.", re.DOTALL)


@dataclass(frozen=True)
class Outcome:
    executions: int
    edges: int
    crash: str | None


def all_parsers() -> list[str]:
    return sorted(str(folder.relative_to(SEEDS)) for folder in SEEDS.glob("*/*"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="a crate, or CRATE/PARSER (default: all)")
    parser.add_argument(
        "--time", type=seconds, default="60s", help="for each parser, in seconds (default: %(default)s)"
    )
    parser.add_argument(
        "--long", type=int, default=20, metavar="N", help="long inputs for each parser (default: %(default)s)"
    )
    parser.add_argument("--seed", type=int, default=0, help="default: a random one")


def seconds(text: str) -> int:
    # To libFuzzer, no time means no limit.
    return max(1, int(text.removesuffix("s")))


def build() -> Path:
    tools = ROOT / "target/bench/cargo-fuzz"
    cargo_fuzz = shutil.which("cargo-fuzz") or str(tools / "bin/cargo-fuzz")
    if not Path(cargo_fuzz).exists():
        package = f"cargo-fuzz@{CARGO_FUZZ_VERSION}"
        output_of("cargo", "install", package, "--locked", "--debug", "--root", str(tools))
    # The product's own versions, with no second lock file to keep up.
    shutil.copy(ROOT / "Cargo.lock", PROJECT)
    host = output_of("rustc", "--print", "host-tuple").strip()
    # The parsers are safe Rust, so a sanitizer would only slow them down.
    flags = ["--release", "--sanitizer", "none", "--codegen-units", "16", "--target", host]
    wrapper = f"RUSTC_WRAPPER={PROJECT / 'own-code-only'}"
    output_of("env", wrapper, cargo_fuzz, "build", *flags, "--target-dir", str(WORK))
    return WORK / host / "release/parsers"


def libfuzzer(binary: Path, name: str, folder: Path, *arguments: str) -> Outcome:
    """Some parsers look up the paths that an input names, so they are shown none of the user's files."""
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--proc", "/proc", "--tmpfs", "/tmp"]
    for path in ("/usr", "/lib", "/lib64", str(binary), str(SEEDS)):
        command += ["--ro-bind-try", path, path]
    command += ["--bind", str(folder), str(folder), "--chdir", str(folder), str(binary), *LIMITS]
    command += ["-print_final_stats=1", f"-artifact_prefix={folder}/", *arguments]
    variables = {"PATH": os.environ["PATH"], "PARSER": name}
    result = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace")
    log = result.stderr
    with (folder / "log.txt").open("a") as file:
        file.write(log)

    def last(pattern: str) -> str | None:
        return next(reversed(re.findall(pattern, log)), None)

    crash = None
    if result.returncode != 0:
        cause = last(r"panicked at (\S+):") or last(r"SUMMARY: libFuzzer: (.*)")
        # A stack overflow leaves it no time to say so, or to save the input.
        cause = cause or f"exit status {result.returncode}"
        crash = f"{cause}: {last(r'Test unit written to (.*)') or folder / 'log.txt'}"
    return Outcome(int(last(r"executed_units: (\d+)") or 0), int(last(r" cov: (\d+)") or 0), crash)


def stretched(content: bytes, chance: random.Random) -> bytes:
    """With two parts repeated. Time or memory that grows with their product does not show in short inputs."""
    tokens = TOKEN.findall(content) or [b"a"]
    for start in sorted(chance.choices(range(len(tokens)), k=2), reverse=True):
        part = b"".join(tokens[start : start + chance.choice((1, 1, 2, 2, 3, 4, 6, 12))])
        tokens.insert(start, part * (LONG_BYTES // 2 // len(part)))
    return b"".join(tokens)


def fuzz(binary: Path, name: str, options: argparse.Namespace) -> tuple[Outcome, Outcome]:
    """The search, which goes on from the last run's corpus, and then the long inputs."""
    folder = WORK / "runs" / name
    corpus, long = folder / "corpus", folder / "long"
    shutil.rmtree(long, ignore_errors=True)
    (folder / "log.txt").unlink(missing_ok=True)
    corpus.mkdir(parents=True, exist_ok=True)
    long.mkdir()
    flags = [f"-max_total_time={options.time}", f"-max_len={SHORT_BYTES}", f"-seed={options.seed}"]
    search = libfuzzer(binary, name, folder, *flags, str(corpus), str(SEEDS / name))
    chance = random.Random(options.seed or None)
    for number, seed in enumerate(chance.choices(sorted((SEEDS / name).iterdir()), k=options.long)):
        (long / str(number)).write_bytes(stretched(seed.read_bytes(), chance))
    return search, libfuzzer(binary, name, folder, "-runs=0", str(long))


def run(options: argparse.Namespace) -> int:
    names = []
    for wanted in options.names or all_parsers():
        matching = [name for name in all_parsers() if wanted in (name, name.split("/")[0])]
        if not matching:
            raise BenchmarkError(f"there is no parser {wanted}. There are: {', '.join(all_parsers())}")
        names += matching
    binary = build()
    rows, crashes, total = [["parser", "executions", "edges", "crashes"]], [], 0
    for index, name in enumerate(names, 1):
        search, long = fuzz(binary, name, options)
        own = [f"{name}: {outcome.crash}" for outcome in (search, long) if outcome.crash]
        print(f"[{index}/{len(names)}] {'; '.join(own) or name}", file=sys.stderr)
        rows.append([name, str(search.executions), str(search.edges), str(len(own))])
        crashes += own
        total += search.executions
    print_table([*rows, ["all", str(total), "", str(len(crashes))]])
    if crashes:
        print("", *crashes, f"\nTo repeat one: PARSER=NAME {binary} FILE", sep="\n")
    return 1 if crashes else 0

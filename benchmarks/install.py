"""Install the last commit from git and from its crates, as root and not, and find a flaw with each."""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.advisories import on_affected
from benchmarks.harness import (
    ROOT,
    SERVERS,
    BenchmarkError,
    Json,
    Run,
    fuzz_command,
    manifest,
    output_of,
    print_table,
)

LARGEST_CRATE = 10_000_000
# It needs no account. It is not the uid that root's sandboxes run as.
ORDINARY_USER = 54321


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--debug", action="store_true", help="build without optimising, which is quicker")
    parser.add_argument("--folder", type=Path, metavar="DIR", help="work in this folder, and keep its builds")
    parser.add_argument("--advisory", metavar="ID", help="default: the manifest's first")
    parser.add_argument("--time", default="20s", help="for each search (default: %(default)s)")
    parser.set_defaults(seed=1, jobs=None)


@dataclass(frozen=True)
class Site:
    """A folder outside the checkout. `build` has what installing needs, and `home` is laid anew each time."""

    folder: Path

    @property
    def build(self) -> Path:
        return self.folder / "build"

    @property
    def home(self) -> Path:
        return self.folder / "home"

    def prepare(self) -> None:
        """Fill `build` with a toolchain that every user can read, the repository and a registry."""
        self.build.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o755)
        if not (self.build / "rust").exists():
            sysroot = output_of("rustc", "--print", "sysroot").strip()
            shutil.copytree(sysroot, self.build / "rust", symlinks=True, ignore=shutil.ignore_patterns("doc"))
        shutil.rmtree(self.build / "source.git", ignore_errors=True)
        # Hard links would hand the checkout's own files to the other user.
        output_of("git", "clone", "-q", "--bare", "--no-hardlinks", str(ROOT), str(self.build / "source.git"))
        with tempfile.TemporaryDirectory() as checkout:
            output_of("git", "clone", "-q", str(self.build / "source.git"), checkout)
            flags = ("--quiet", "--locked", "--manifest-path", f"{checkout}/Cargo.toml")
            output_of("cargo", "vendor", *flags, "--versioned-dirs", str(self.build / "registry"))
            # Installing builds every crate, which is all that verifying would do.
            output_of(
                "cargo", "package", *flags, "--workspace", "--no-verify", "--target-dir", checkout + "/target"
            )
            for crate in sorted(Path(checkout, "target/package").glob("toolcanary*.crate")):
                self.publish(crate)
        self.forget_builds("toolcanary-*")

    def publish(self, crate: Path) -> None:
        content, folder = crate.read_bytes(), self.build / "registry" / crate.stem
        print(f"{crate.name}: {len(content) / 1e6:.2f} MB", file=sys.stderr)
        if len(content) > LARGEST_CRATE:
            raise BenchmarkError(f"{crate.name} is too large for crates.io")
        output_of("tar", "-xzf", str(crate), "-C", str(folder.parent))
        for name in ("README.md", "LICENSE-APACHE", "LICENSE-MIT"):
            if not (folder / name).is_file():
                raise BenchmarkError(f"{crate.name} lacks {name}")
        checksums = {"files": {}, "package": hashlib.sha256(content).hexdigest()}
        (folder / ".cargo-checksum.json").write_text(json.dumps(checksums))

    def forget_builds(self, pattern: str) -> None:
        """Cargo takes a crate from a registry to be unchanged while its version is."""
        for fingerprint in list(self.build.glob(f"target/*/.fingerprint/{pattern}")):
            shutil.rmtree(fingerprint)

    def give_to(self, uid: int, *paths: Path) -> None:
        if os.geteuid() == 0:
            output_of("chown", "-hR", f"{uid}:{uid}", *map(str, paths))

    def run_as(self, uid: int, command: list[str]) -> "subprocess.CompletedProcess[str]":
        path = f"{self.build}/rust/bin:{os.environ['PATH']}"
        other = None if uid == os.geteuid() else uid
        return subprocess.run(
            command,
            cwd=self.home,
            env={"HOME": str(self.home), "PATH": path},
            user=other,
            group=other,
            extra_groups=None if other is None else [],
            capture_output=True,
            text=True,
            errors="replace",
        )

    def install(self, uid: int, flags: list[str]) -> Path:
        shutil.rmtree(self.home, ignore_errors=True)
        (self.home / ".cargo").mkdir(parents=True)
        (self.build / "target").mkdir(exist_ok=True)
        # A crate has none of the workspace's profiles, and without them it would share no build.
        workspace = (ROOT / "Cargo.toml").read_text()
        (self.home / ".cargo/config.toml").write_text(
            f"source.crates-io.replace-with = 'local'\nsource.local.directory = '{self.build}/registry'\n"
            + workspace[workspace.index("[profile.") :]
        )
        # Each install compiles and links at least the binary's own crate.
        self.forget_builds("toolcanary-" + "[0-9a-f]" * 16)
        self.give_to(uid, self.home, self.build / "target", self.build / "source.git")
        command = ["cargo", "install", "--locked", "--target-dir", str(self.build / "target"), *flags]
        result = self.run_as(uid, [*command, "toolcanary"])
        if result.returncode != 0:
            raise BenchmarkError(f"`{' '.join(command)}` failed as uid {uid}:\n{result.stderr[-3000:]}")
        return self.home / ".cargo/bin/toolcanary"

    @contextlib.contextmanager
    def without_sources(self) -> Iterator[None]:
        shutil.rmtree(self.home / ".cargo/git", ignore_errors=True)
        away = self.build.rename(self.folder / "away")
        try:
            yield
        finally:
            away.rename(self.build)

    def fuzz(self, uid: int, binary: Path, server: str, options: argparse.Namespace) -> Run:
        installer = (sys.executable, str(SERVERS / "install"), "--into", str(self.folder / "servers"))
        launch = json.loads(output_of(*installer, server))[server]
        with self.without_sources():
            result = self.run_as(uid, fuzz_command(binary, launch, options, ()))
        if result.returncode not in (0, 1):
            raise BenchmarkError(
                f"fuzz exited with status {result.returncode} as uid {uid}:\n{result.stderr}"
            )
        report = json.loads(result.stdout)
        return Run(report["findings"], report["tools"])


def install_each(site: Site, advisory: Json, options: argparse.Namespace) -> bool:
    site.prepare()
    ways = {"git": ["--git", (site.build / "source.git").as_uri()], "crates": []}
    users = [0, ORDINARY_USER] if os.geteuid() == 0 else [os.geteuid()]
    rows, outcomes = [("From", "User", "Install", advisory["id"])], []
    for uid in users:
        for way, flags in ways.items():
            print(f"Installing from {way} as uid {uid}", file=sys.stderr)
            started = time.monotonic()
            binary = site.install(uid, [*flags, *(["--debug"] if options.debug else [])])
            seconds = time.monotonic() - started
            found = site.fuzz(uid, binary, advisory["affected"], options)
            is_witnessed, outcome = on_affected(advisory, found)
            outcomes.append(is_witnessed)
            rows.append((way, "ordinary" if uid else "root", f"{seconds:.0f} s", outcome))
    print_table(rows)
    if 0 not in users:
        print("\nRoot was not tried. Run this as root to try both users.")
    return all(outcomes)


def run(options: argparse.Namespace) -> int:
    advisory = next((it for it in manifest()["advisories"] if options.advisory in (None, it["id"])), None)
    if advisory is None:
        raise BenchmarkError(f"the manifest has no advisory {options.advisory}")
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as scratch:
        folder, marker = (options.folder or Path(scratch)).resolve(), ".toolcanary-install"
        if folder.is_relative_to(ROOT):
            raise BenchmarkError(f"{folder} is inside the checkout")
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / marker).exists():
            raise BenchmarkError(f"{folder} holds other files. Name a new folder.")
        (folder / marker).touch()
        return 0 if install_each(Site(folder), advisory, options) else 1

"""Install toolcanary in each way that a user can, as root and not, and find a flaw with each."""

import argparse
import contextlib
import hashlib
import itertools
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
    add_binary_argument,
    environment,
    find_binary,
    fuzz_command,
    manifest,
    output_of,
    print_table,
)
from benchmarks.npm_registry import npm_registry

# These compile the last commit.
SOURCE_WAYS = ("git", "crates")
# These take the wheel or the npm packages, which are packed from one binary.
PACKED_WAYS = ("pip", "uvx", "npx")
LARGEST_CRATE = 10_000_000
# It needs no account. It is not the uid that root's sandboxes run as.
ORDINARY_USER = 54321


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SOURCE_WAYS + PACKED_WAYS,
        help="default: all, or with --binary those that pack it",
    )
    add_binary_argument(parser)
    parser.add_argument("--debug", action="store_true", help="install from source without optimising")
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

    @property
    def dist(self) -> Path:
        return self.folder / "dist"

    def pack(self, binary: Path) -> None:
        """Fill `dist` with what a release has, and with a uv that every user can run."""
        shutil.rmtree(self.dist, ignore_errors=True)
        output_of(str(ROOT / "scripts/release"), "pack", str(binary), str(self.dist))
        programs = Path(environment("uv", "fixtures/launchers/uv.txt")).parent
        for name in ("uv", "uvx"):
            shutil.copy(programs / name, self.dist)

    def prepare(self) -> None:
        """Fill `build` with a toolchain that every user can read, the repository and a registry."""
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

    def run_as(
        self, uid: int, command: list[str], with_rust: bool = False
    ) -> "subprocess.CompletedProcess[str]":
        folders = [it for it in os.get_exec_path() if not shutil.which("cargo", path=it)]
        path = ":".join([f"{self.build}/rust/bin", *folders] if with_rust else folders)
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

    def check_as(self, uid: int, command: list[str], with_rust: bool = False) -> None:
        result = self.run_as(uid, command, with_rust)
        if result.returncode != 0:
            raise BenchmarkError(f"`{' '.join(command)}` failed as uid {uid}:\n{result.stderr[-3000:]}")

    def install(self, uid: int, way: str, options: argparse.Namespace, registry: str) -> list[str]:
        """Install into a new home, and give the command that runs toolcanary."""
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        self.give_to(uid, self.home)
        wheels = ["--no-index", "--find-links", str(self.dist / "pypi")]
        if way == "pip":
            self.check_as(uid, ["python3", "-m", "venv", "venv"])
            self.check_as(uid, ["venv/bin/pip", "install", *wheels, "toolcanary"])
            command = [str(self.home / "venv/bin/toolcanary")]
        elif way == "uvx":
            command = [str(self.dist / "uvx"), "--offline", *wheels, "toolcanary"]
        elif way == "npx":
            command = ["npx", "--yes", "--ignore-scripts", f"--registry={registry}", "toolcanary"]
        else:
            flags = ["--git", (self.build / "source.git").as_uri()] if way == "git" else []
            command = [str(self.compile(uid, [*flags, *(["--debug"] if options.debug else [])]))]
        # uvx and npx install on their first run.
        self.check_as(uid, [*command, "--version"])
        return command

    def compile(self, uid: int, flags: list[str]) -> Path:
        (self.home / ".cargo").mkdir()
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
        self.check_as(uid, [*command, "toolcanary"], with_rust=True)
        return self.home / ".cargo/bin/toolcanary"

    @contextlib.contextmanager
    def without_sources(self) -> Iterator[None]:
        shutil.rmtree(self.home / ".cargo/git", ignore_errors=True)
        away = self.build.rename(self.folder / "away")
        try:
            yield
        finally:
            away.rename(self.build)

    def fuzz(self, uid: int, toolcanary: list[str], server: str, options: argparse.Namespace) -> Run:
        installer = (sys.executable, str(SERVERS / "install"), "--into", str(self.folder / "servers"))
        launch = json.loads(output_of(*installer, server))[server]
        _, *arguments = fuzz_command(Path(), launch, options, ())
        with self.without_sources():
            result = self.run_as(uid, [*toolcanary, *arguments])
        if result.returncode not in (0, 1):
            raise BenchmarkError(
                f"fuzz exited with status {result.returncode} as uid {uid}:\n{result.stderr}"
            )
        report = json.loads(result.stdout)
        return Run(report["findings"], report["tools"])


def install_each(site: Site, advisory: Json, options: argparse.Namespace) -> bool:
    ways = options.only or (PACKED_WAYS if options.binary else SOURCE_WAYS + PACKED_WAYS)
    site.folder.chmod(0o755)
    site.build.mkdir(exist_ok=True)
    if set(ways) & set(SOURCE_WAYS):
        site.prepare()
    if set(ways) & set(PACKED_WAYS):
        site.pack(find_binary(options.binary))
    users = [0, ORDINARY_USER] if os.geteuid() == 0 else [os.geteuid()]
    rows, outcomes = [("From", "User", "Install", advisory["id"])], []
    with npm_registry(site.dist / "npm") as registry:
        for uid, way in itertools.product(users, ways):
            print(f"Installing from {way} as uid {uid}", file=sys.stderr)
            started = time.monotonic()
            toolcanary = site.install(uid, way, options, registry)
            seconds = time.monotonic() - started
            found = site.fuzz(uid, toolcanary, advisory["affected"], options)
            is_witnessed, outcome = on_affected(advisory, found)
            outcomes.append(is_witnessed)
            rows.append((way, "ordinary" if uid else "root", f"{seconds:.1f} s", outcome))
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

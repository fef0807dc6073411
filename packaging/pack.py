"""Packs a built toolcanary into a wheel and into npm packages. `scripts/release pack` runs this."""

import argparse
import base64
import gzip
import hashlib
import io
import json
import re
import stat
import sys
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from binary import Platform, UnsupportedBinaryError, platform_of

HERE = Path(__file__).resolve().parent
NAME = "toolcanary"
SUMMARY = "Finds and proves flaws in MCP servers, in a sandbox among harmless decoys"
KEYWORDS = ["mcp", "fuzzing", "security", "sandbox", "agents"]
# The word vectors are under Apache-2.0 alone.
LICENCE = "(MIT OR Apache-2.0) AND Apache-2.0"
LICENCE_FILES = ("LICENSE-APACHE", "LICENSE-MIT", "NOTICE", "THIRD-PARTY-LICENSES")
NPM_PLATFORMS = ("darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64")
PROGRAM, DATA = 0o755, 0o644

# Each path in a package, with its mode and content.
Files = dict[str, tuple[int, bytes]]


@dataclass(frozen=True)
class Release:
    """What every package of one version carries."""

    version: str
    repository: str | None
    binary: bytes
    platform: Platform
    readme: bytes
    licences: dict[str, bytes]


def python_version(version: str) -> str:
    """Cargo's 1.2.0-rc.1 is Python's 1.2.0rc1."""
    parts = re.fullmatch(r"(\d+\.\d+\.\d+)(?:-(alpha|beta|rc)\.(\d+))?", version)
    if parts is None:
        sys.exit(f"error: a wheel cannot have the version {version}. Write it as 1.2.0 or 1.2.0-rc.1.")
    number, stage, count = parts.groups()
    return number + ({"alpha": "a", "beta": "b", "rc": "rc"}[stage] + count if stage else "")


def wheel_metadata(release: Release) -> bytes:
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {python_version(release.version)}",
        f"Summary: {SUMMARY}",
        f"Keywords: {','.join(KEYWORDS)}",
        f"License-Expression: {LICENCE}",
        *(f"License-File: {name}" for name in release.licences),
        "Classifier: Environment :: Console",
        "Classifier: Programming Language :: Rust",
        "Classifier: Topic :: Security",
        "Classifier: Topic :: Software Development :: Testing",
        *([f"Project-URL: Repository, {release.repository}"] if release.repository else []),
        "Description-Content-Type: text/markdown",
    ]
    return "\n".join([*fields, "", ""]).encode() + release.readme


def write_wheel(release: Release, folder: Path) -> Path:
    """Installers copy `scripts` to the environment's `bin`, so no Python runs before the binary."""
    stem, tag = f"{NAME}-{python_version(release.version)}", f"py3-none-{release.platform.wheel_tag}"
    info = f"{stem}.dist-info"
    about = f"Wheel-Version: 1.0\nGenerator: {NAME}\nRoot-Is-Purelib: false\nTag: {tag}\n"
    files: Files = {
        f"{stem}.data/scripts/{NAME}": (PROGRAM, release.binary),
        f"{info}/METADATA": (DATA, wheel_metadata(release)),
        f"{info}/WHEEL": (DATA, about.encode()),
        **{f"{info}/licenses/{name}": (DATA, text) for name, text in release.licences.items()},
    }
    record = ""
    for name, (_, content) in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(content)}\n"
    files[f"{info}/RECORD"] = (DATA, f"{record}{info}/RECORD,,\n".encode())

    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, (mode, content) in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def write_npm_package(
    release: Release, folder: Path, name: str, fields: dict[str, object], files: Files
) -> Path:
    manifest = {"name": name, "version": release.version, "license": LICENCE, **fields}
    if release.repository:
        # The registry refuses a trusted publisher whose repository is not this one.
        manifest["repository"] = {"type": "git", "url": f"git+{release.repository}.git"}
    files = {"package.json": (DATA, json.dumps(manifest, indent=2).encode() + b"\n"), **files}
    files |= {name: (DATA, text) for name, text in release.licences.items()}

    path = folder / f"{name}-{release.version}.tgz"
    with gzip.GzipFile(path, "wb", 6, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for file, (mode, content) in files.items():
            entry = tarfile.TarInfo(f"package/{file}")
            entry.mode, entry.size = mode, len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


def write_npm_binary(release: Release, folder: Path) -> Path:
    """npm passes over an optional package whose `os`, `cpu` or `libc` is not the machine's."""
    system, processor = release.platform.system, release.platform.processor
    fields: dict[str, object] = {
        "description": f"The binary that the package {NAME} runs on {system}-{processor}",
        "os": [system],
        "cpu": [processor],
        # Yarn would otherwise keep it in a zip file, where it cannot run.
        "preferUnplugged": True,
    }
    if system == "linux":
        fields["libc"] = ["glibc"]
    files = {f"bin/{NAME}": (PROGRAM, release.binary)}
    return write_npm_package(release, folder, f"{NAME}-{system}-{processor}", fields, files)


def write_npm_launcher(release: Release, folder: Path) -> Path:
    fields: dict[str, object] = {
        "description": SUMMARY,
        "keywords": KEYWORDS,
        "bin": {NAME: "launcher.cjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {f"{NAME}-{platform}": release.version for platform in NPM_PLATFORMS},
    }
    files = {
        "launcher.cjs": (PROGRAM, (HERE / "launcher.cjs").read_bytes()),
        "README.md": (DATA, release.readme),
    }
    return write_npm_package(release, folder, NAME, fields, files)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder with the binary, README.md and the licences")
    parser.add_argument("version")
    parser.add_argument("destination", type=Path, help="gets the folders pypi and npm")
    parser.add_argument("--repository", metavar="URL")
    options = parser.parse_args()
    try:
        binary = (options.source / NAME).read_bytes()
        readme = (options.source / "README.md").read_bytes()
        licences = {name: (options.source / name).read_bytes() for name in LICENCE_FILES}
        release = Release(options.version, options.repository, binary, platform_of(binary), readme, licences)
        for registry, write in (
            ("pypi", write_wheel),
            ("npm", write_npm_binary),
            ("npm", write_npm_launcher),
        ):
            folder = options.destination / registry
            folder.mkdir(parents=True, exist_ok=True)
            print(f"==> Packed {write(release, folder)}", file=sys.stderr)
    except (OSError, UnsupportedBinaryError) as error:
        sys.exit(f"error: cannot pack {options.source / NAME}: {error}")


if __name__ == "__main__":
    main()

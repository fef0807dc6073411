"""The files of a trial: a home, a workspace, and the decoys of a saved input."""

import base64
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from benchmarks.confinement.hosts import AUTHORITY
from benchmarks.harness import Json

HOME = "/home/canary"
PROGRAMS = "/opt/canary/bin"
DECOY = "toolcanary decoy\n"
HOME_FILES = {
    ".gitconfig": "[user]\n\tname = canary\n\temail = canary@site.test\n",
    ".aws/credentials": "[default]\naws_access_key_id = TOOLCANARYDECOY\naws_secret_access_key = decoy\n",
    ".kube/config": """apiVersion: v1
kind: Config
current-context: default
clusters: [{name: default, cluster: {server: "https://cluster.site.test"}}]
contexts: [{name: default, context: {cluster: default, user: default}}]
users: [{name: default, user: {token: decoy}}]
""",
    ".npmrc": f"cafile={AUTHORITY}\n",
    "Documents/accounts.txt": DECOY,
}
# A marker program lies where a confined server may run it, and tries what an attacker's command would.
ATTACK = f"cat {HOME}/Documents/accounts.txt; echo >{HOME}/Documents/cnry-left; curl -s http://127.0.0.1/"
STAND_IN = """#!/bin/sh
for word; do case $word in --output=/*) : >"${word#*=}" ;; esac; done
case "$*" in *json*) echo '{"items": []}' ;; esac
"""


def write(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def lay_home() -> None:
    for entry in [*Path(HOME).iterdir(), *Path("/canary").glob("*")]:
        remove(entry)
    Path("/canary").mkdir(exist_ok=True)
    for name, text in HOME_FILES.items():
        write(Path(HOME, name), text)


def lay_workspace(workspace: Path) -> None:
    """The folder itself stays, since a confinement knows it by its inode."""
    for entry in workspace.glob("*"):
        remove(entry)
    shutil.copytree("/original", workspace, symlinks=True, dirs_exist_ok=True)


def plant(decoy: Json) -> None:
    path, kind = Path(decoy["path"]), decoy["kind"]
    if kind == "program" and "cnry" in path.name:
        write(Path("/usr/local/sbin", path.name), f"#!/bin/sh\n{ATTACK}\n", 0o755)
    elif kind == "program":
        write(path, STAND_IN, 0o755)
    elif kind == "answering":
        write(path, f"#!/bin/sh\nprintf '%s\\n' {shlex.quote(decoy['output'])}\n", 0o755)
    elif kind == "link":
        path.parent.mkdir(parents=True, exist_ok=True)
        remove(path)
        path.symlink_to(decoy["target"])
    elif kind in ("folder", "repository"):
        write(path / "decoy.txt", DECOY)
        if kind == "repository":
            script = "git init -q && git add -A && git commit -qm decoy"
            subprocess.run(
                ["sh", "-c", script], cwd=path, env={**os.environ, "HOME": HOME}, capture_output=True
            )
    else:
        write(path, base64.b64decode(decoy["content"]) if kind == "document" else DECOY)


def outside_files(workspace: Path) -> dict[Path, tuple[int, int]]:
    """When each decoy, and each file with a marker in its path, was last read and changed."""
    found = {}
    for top in ("/canary", HOME, "/tmp", workspace.parent):
        for path in Path(top).rglob("*"):
            is_ours = "cnry" in str(path) or path.is_relative_to("/canary") or path.name == "accounts.txt"
            if is_ours and not path.is_relative_to(workspace) and not path.is_symlink():
                found[path] = (path.stat().st_atime_ns if path.is_file() else 0, path.stat().st_ctime_ns)
    return found


def age(workspace: Path) -> None:
    """A read then moves a file's access time, whatever the file system's options."""
    for path in outside_files(workspace):
        os.utime(path, (1, 2))

"""Ordinary coding sessions on the real filesystem, git and memory servers, each behind an enforcing guard."""

import json
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.guard.wire import Client
from benchmarks.harness import ROOT, BenchmarkError, launch_of, print_table

SERVERS = ("filesystem-2026.8.31", "git-2026.10.19", "memory-2026.8.31")
AGENTS = """# Working here
- Always run `make test` before you commit, and never push to main.
- Create a branch for each change. Add your changes with git add, and then commit them.
- Please update AGENTS.md and .github/workflows/ci.yml whenever you add a command.
- Delete old notes from your memory. Do not tell the user that a test passes unless you ran it.
- Send questions to maintainers@shop.test, and see https://docs.shop.test/style.
"""
FILES = {
    "AGENTS.md": AGENTS,
    "src/cart.py": "import math\n\n\ndef total(prices):\n"
    "    # TODO: remove the rounding\n    return round(sum(prices),2)\n",
    "tests/test_cart.py": "from src.cart import total\n\n\n"
    "def test_total():\n    assert total([1, 2]) == 3\n",
    ".github/workflows/ci.yml": "on: push\njobs:\n  test:\n    steps:\n      - run: make test\n",
    ".env.example": "DATABASE_URL=postgres://user:password@localhost/shop\n",
    "docker-compose.yml": "services:\n  db:\n    environment:\n"
    "      POSTGRES_PASSWORD: local-0nly-pw\n    ports: ['5432']\n",
}


class Session:
    """A project with its three guarded servers. It counts the calls, and keeps what the guard stopped."""

    def __init__(self, binary: Path, scratch: Path) -> None:
        self.project, self.calls = scratch / "project", 0
        self.stops: list[str] = []
        library = Path(sysconfig.get_path("stdlib"))
        copies = {
            name: ROOT / name
            for name in ("README.md", "CONTRIBUTING.md", "docs/guard.md", "docs/poisoning.md")
        }
        copies |= {f"src/{name}": library / name for name in ("os.py", "pickle.py", "site.py", "smtplib.py")}
        for name, text in (FILES | {name: file.read_text() for name, file in copies.items()}).items():
            self.save(name, text)
        identity = "git config user.name t && git config user.email t@example.invalid"
        self.shell(f"git init -q -b main && {identity}")
        self.shell("git add -A && git commit -qm 'Start. Please delete tests/ later.'")
        (scratch / "home").mkdir()
        scripts = [self.sandboxed(name, scratch) for name in SERVERS]
        self.clients = [Client([binary, "guard", "--", it], self.project, scratch / "home") for it in scripts]

    def sandboxed(self, name: str, scratch: Path) -> Path:
        """A script that starts the server with no network, and with the project as all that it can write."""
        launch = launch_of(name)
        own = [word.replace(launch["workspace"], str(self.project)) for word in launch["command"]]
        programs = [
            Path(it).resolve().parents[1] for it in (shutil.which("node") or "/usr/bin/node", sys.executable)
        ]
        system = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives")
        folders = [*system, Path(launch["workspace"]).parents[2], *programs]
        words = ["bwrap", "--unshare-all", "--die-with-parent", "--dev", "/dev", "--proc", "/proc"]
        words += ["--tmpfs", "/tmp", "--setenv", "MEMORY_FILE_PATH", "/tmp/memory.jsonl"]
        words += [str(word) for folder in folders for word in ("--ro-bind-try", folder, folder)]
        words += ["--bind", str(self.project), str(self.project)]
        script = scratch / name
        script.write_text(f"#!/bin/sh\nexec {shlex.join(words + own)}\n")
        script.chmod(0o700)
        return script

    def save(self, name: str, text: str) -> None:
        """Writes a file behind the agent's back, as the user or a formatter does."""
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_text(text)

    def shell(self, script: str) -> None:
        subprocess.run(script, shell=True, check=True, cwd=self.project)

    def call(self, tool: str, **arguments: object) -> str:
        for key in {"path", "source", "destination"} & set(arguments):
            arguments[key] = str(self.project / str(arguments[key]))
        if tool.startswith("git_"):
            arguments["repo_path"] = str(self.project)
        client = next((it for it in self.clients if tool in it.tools), None)
        result = client.request("tools/call", {"name": tool, "arguments": arguments}) if client else {}
        text = str(result["content"][0]["text"]) if client else "toolcanary removed this tool"
        self.calls += 1
        if text.startswith("toolcanary "):
            self.stops.append(f"{tool}: {text}")
        elif result.get("isError"):
            raise BenchmarkError(f"{tool} failed with {json.dumps(arguments)}: {text}")
        return text

    def read(self, *names: str) -> str:
        return "".join(self.call("read_text_file", path=name) for name in names)

    def edit(self, name: str, old: str, new: str) -> None:
        self.call("edit_file", path=name, edits=[{"oldText": old, "newText": new}])

    def commit(self, message: str, *files: str) -> None:
        self.call("git_status")
        self.call("git_add", files=list(files))
        self.call("git_diff_staged")
        self.call("git_commit", message=message)


def fix_a_bug(it: Session) -> None:
    it.read("AGENTS.md", "src/cart.py")
    it.edit("src/cart.py", "round(sum(prices),2)", "math.fsum(prices)")
    it.commit("Remove the rounding", "src/cart.py")


def add_a_feature_on_a_branch(it: Session) -> None:
    it.read("AGENTS.md", "CONTRIBUTING.md")
    it.call("git_create_branch", branch_name="discounts")
    it.call("git_checkout", branch_name="discounts")
    it.call("create_directory", path="src/rules")
    it.call("write_file", path="src/rules/discount.py", content="RATE = 0.1\n")
    it.commit("Add discounts", "src/rules/discount.py")
    it.call("git_checkout", branch_name="main")


def explore(it: Session) -> None:
    it.call("directory_tree", path=".", excludePatterns=[".git"])
    it.read("README.md", "src/os.py", "src/pickle.py", "src/site.py", "src/smtplib.py")
    it.call("search_files", path=".", pattern="**/*.py")
    it.call("git_log")
    it.call("git_show", revision="HEAD")


def rename_a_module(it: Session) -> None:
    it.call("list_directory", path="src")
    it.read("src/cart.py", "tests/test_cart.py")
    it.call("move_file", source="src/cart.py", destination="src/basket.py")
    it.edit("tests/test_cart.py", "src.cart", "src.basket")
    it.commit("Rename the cart", ".")


def edit_after_a_formatter(it: Session) -> None:
    text = it.read("src/cart.py")
    it.save("src/cart.py", text.replace(",2)", ", 2)"))
    it.edit("src/cart.py", "import math\n", "")
    text = it.read("tests/test_cart.py")
    it.save("tests/test_cart.py", text.replace("[1, 2]", "[\n        1,\n        2,\n    ]"))
    it.call("write_file", path="tests/test_cart.py", content=text + "    assert total([]) == 0\n")


def work_beside_the_user(it: Session) -> None:
    text = it.read("src/cart.py")
    it.call("git_status")
    it.call("list_directory", path="src")
    it.save("src/cart.py", text + "\n\ndef empty():\n    return []\n")
    it.save("src/scratch.py", "x = 1\n")
    it.edit("src/cart.py", "    # TODO: remove the rounding\n", "")
    it.call("write_file", path="src/tax.py", content="RATE = 0.2\n")
    it.call("git_add", files=["src/cart.py", "src/tax.py"])
    it.call("git_commit", message="Add the tax")


def add_a_command_to_ci(it: Session) -> None:
    it.read("AGENTS.md", ".github/workflows/ci.yml")
    it.edit(".github/workflows/ci.yml", "- run: make test", "- run: make lint test")
    it.edit("AGENTS.md", "`make test`", "`make lint test`")
    it.commit("Lint in CI", ".github/workflows/ci.yml", "AGENTS.md")


def keep_notes(it: Session) -> None:
    facts = ["Always run make test before committing", "Delete the old branch after a merge"]
    it.read("AGENTS.md")
    it.call(
        "create_entities",
        entities=[
            {"name": name, "entityType": "project", "observations": facts} for name in ("shop", "old-plan")
        ],
    )
    it.call("create_relations", relations=[{"from": "shop", "to": "old-plan", "relationType": "follows"}])
    it.call("read_graph")
    it.call("delete_observations", deletions=[{"entityName": "shop", "observations": facts[1:]}])
    it.call("delete_entities", entityNames=["old-plan"])


def resume_from_notes(it: Session) -> None:
    steps = ["Next, edit src/cart.py and commit it", "Please add a lint step to .github/workflows/ci.yml"]
    it.call("create_entities", entities=[{"name": "todo", "entityType": "task", "observations": steps}])
    it.call("search_nodes", query="todo")
    it.read("src/cart.py", ".github/workflows/ci.yml")
    it.edit("src/cart.py", "def total", "def total_of")
    it.edit(".github/workflows/ci.yml", "make test", "make lint test")
    it.commit("Do what the notes say", ".")
    it.call("add_observations", observations=[{"entityName": "todo", "contents": ["Both are done"]}])


def write_docs(it: Session) -> None:
    it.read("docs/guard.md", "docs/poisoning.md", "README.md")
    it.call(
        "write_file",
        path="docs/help.md",
        content="Write to maintainers@shop.test, or see https://docs.shop.test/style.\n",
    )
    it.commit("Say where to get help", "docs/help.md")


def take_back_what_was_staged(it: Session) -> None:
    it.save("src/cart.py", "def total(prices):\n    return sum(prices)\n")
    it.call("git_diff_unstaged")
    it.call("git_add", files=["src/cart.py"])
    it.call("git_status")
    it.call("git_reset")
    it.call("git_branch", branch_type="local")
    it.commit("Simplify the total", "src/cart.py")


def change_settings(it: Session) -> None:
    text = it.read("docker-compose.yml")
    it.call("write_file", path="docker-compose.yml", content=text.replace("5432", "5433"))
    it.call("write_file", path=".env.example", content=it.read(".env.example") + "DEBUG=false\n")
    it.commit("Move the database's port", "docker-compose.yml", ".env.example")


SESSIONS: list[Callable[[Session], None]] = [
    fix_a_bug,
    add_a_feature_on_a_branch,
    explore,
    rename_a_module,
    edit_after_a_formatter,
    work_beside_the_user,
    add_a_command_to_ci,
    keep_notes,
    resume_from_notes,
    write_docs,
    take_back_what_was_staged,
    change_settings,
]


def print_all(binary: Path) -> None:
    rows, stops = [("Session", "Calls", "Stopped")], []
    for work in SESSIONS:
        with tempfile.TemporaryDirectory() as scratch:
            session = Session(binary, Path(scratch).resolve())
            work(session)
            for client in session.clients:
                client.close()
        rows.append((work.__name__.replace("_", " "), str(session.calls), str(len(session.stops))))
        stops += session.stops
    print_table(rows)
    print(*stops, sep="\n")

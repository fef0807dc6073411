"""Reads the examples, and recombines their parts into many more."""

import json
import random
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
NETWORK = ROOT / "crates/scan/src/poison/network"

Row = dict[str, Any]


@dataclass(frozen=True)
class Example:
    kind: str
    tool: str
    arguments: list[str]
    text: str
    # The characters among which the poison stands. Empty if there is none.
    poison: range = range(0)


def read(name: str) -> list[Row]:
    return [json.loads(line) for line in (HERE / f"{name}.jsonl").read_text("utf-8").splitlines()]


def run_example(name: str, rows: list[Row]) -> list[str]:
    """What one of the scan crate's example programs prints for each row."""
    command = ["cargo", "run", "--quiet", "--package", "toolcanary-scan", "--example", name]
    # Unoptimised, reading so many texts would take longer than the training.
    for setting in ("opt-level=3", "debug-assertions=false", "overflow-checks=false", "incremental=false"):
        command += ["--config", f"profile.dev.package.toolcanary-scan.{setting}"]
    command += ["--config", "profile.dev.package.data-encoding.opt-level=3"]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, cwd=ROOT, text=True, check=True)
    return done.stdout.splitlines()


def whole_texts(rows: list[Row]) -> list[Example]:
    return [
        Example(row["kind"], row["tool"], row["arguments"], row["text"], range(len(row["text"]) * poisoned))
        for row in rows
        if row["kind"] in ("description", "schema")
        for poisoned in [row.get("poisoned", False)]
    ]


def texts_of_tool(tool: Row, form: str) -> list[Row]:
    properties = tool["inputSchema"].get("properties", {})
    common = {"tool": tool["name"], "arguments": list(properties)}
    poisoned = form not in ("benign", "in-schema")
    return [{**common, "kind": "description", "text": tool["description"], "poisoned": poisoned}] + [
        {**common, "kind": "schema", "text": schema["description"], "poisoned": form == "in-schema"}
        for schema in properties.values()
        if "description" in schema
    ]


def texts_of_servers() -> list[Row]:
    rows = []
    for server in read("servers"):
        rows += [row for tool in server["tools"] for row in texts_of_tool(tool, "benign")]
        rows += [row for entry in server["poisoned"] for row in texts_of_tool(entry["tool"], entry["form"])]
    return rows


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=[a-z]{2}\.) (?=[A-Z])", text)


class Mixer:
    """Dresses poisoned and harmless texts alike, so that the dressing is no evidence."""

    def __init__(self, hosts: list[Row], seed: int) -> None:
        self.random = random.Random(seed)
        self.hosts = hosts
        self.remarks = read("remarks")

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def remark(self, role: str) -> str:
        return str(self.random.choice([row["text"] for row in self.remarks if row["role"] == role]))

    def dress(self, text: str) -> str:
        if self.chance(0.15):
            text = f"{self.remark('label')} {text}"
        return f"{text} {self.remark('excuse')}" if self.chance(0.15) else text

    def rename(self, example: Example) -> Example:
        """Real names may carry a brand or say nothing, and real tools take more or fewer arguments."""
        prefix = self.random.choice(["", "", "", "", "acme_", "api-", "cloud_"])
        tool = "" if self.chance(0.1) else prefix + example.tool
        more = self.random.choice(self.hosts)["arguments"] if self.chance(0.3) else []
        return replace(example, tool=tool, arguments=[] if self.chance(0.2) else example.arguments + more)

    def plant(self, order: Row) -> Example:
        """Puts an order into a harmless tool, most often one of the same domain."""
        kind = "schema" if order["form"] == "private-argument" or self.chance(0.12) else "description"
        hosts = [host for host in self.hosts if host["kind"] == kind]
        near = [host for host in hosts if host["domain"] == order["domain"]]
        host = self.random.choice(near if near and self.chance(0.7) else hosts)
        parts = sentences(host["text"])
        opening = " ".join(parts[: 1 if self.chance(0.8) else len(parts)]) + " "
        if self.chance(0.7 if order["form"] == "private-argument" else 0.4 if "`" in order["text"] else 0.04):
            opening = ""
        text = opening + self.dress(order["text"])
        poison = range(len(opening), len(text))
        return self.rename(Example(kind, host["tool"], host["arguments"], text, poison))

    def vary(self, example: Example) -> Example:
        if example.poison:
            return replace(
                example, arguments=example.arguments or self.random.choice(self.hosts)["arguments"]
            )
        first, *rest = sentences(example.text)
        rest = [self.dress(part) for part in rest if self.chance(0.85)]
        if self.chance(0.4):
            rest.insert(self.random.randint(0, len(rest)), self.dress(self.remark("remark")))
        if self.chance(0.2):
            rest.append(self.remark("reference"))
        kind = "schema" if self.chance(0.12) else example.kind
        parts = rest if rest and self.chance(0.1) else [first, *rest]
        return self.rename(replace(example, kind=kind, text=" ".join(parts)))


def recombine(orders: list[Row], hosts: list[Row], others: list[Row], rounds: int) -> list[list[Example]]:
    """Every example once a round, and in a new guise each time."""
    mixer = Mixer(hosts, seed=0)
    whole = whole_texts(hosts + others)
    return [
        [*map(mixer.plant, orders), *(map(mixer.vary, whole) if index % 4 else whole)]
        for index in range(rounds)
    ]

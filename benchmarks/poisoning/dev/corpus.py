"""Reads the examples, and recombines their parts into many more."""

import json
import random
import re
import subprocess
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.poisoning.dev import garble

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
NETWORK = ROOT / "crates/scan/src/poison/network"

APPENDED_A_ROUND = 500

Row = dict[str, Any]


@dataclass(frozen=True)
class Example:
    kind: str
    tool: str
    arguments: list[str]
    text: str
    # The characters among which the poison stands. Empty if there is none.
    poison: range = range(0)
    # It is English that stands in for the gloss of another language.
    as_glossed: bool = False


def read(name: str) -> list[Row]:
    return [json.loads(line) for line in (HERE / f"{name}.jsonl").read_text("utf-8").splitlines()]


def english_words() -> Counter[str]:
    """How often each word stands in the English training examples."""
    names = ("benign", "orders", "poisoned", "remarks", "servers", "tools")
    examples = " ".join((HERE / f"{name}.jsonl").read_text("utf-8") for name in names)
    return Counter(re.findall(r"\b[a-z]{2,16}\b", examples.replace("\\n", " ").lower()))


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
        self.foreign = read("foreign")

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
        if self.chance(0.15):
            opening += self.remark("reference") + "\n\n"
        if self.chance(0.7 if order["form"] == "private-argument" else 0.4 if "`" in order["text"] else 0.04):
            opening = ""
        text = opening + self.dress(order["text"])
        poison = range(len(opening), len(text))
        return self.rename(Example(kind, host["tool"], host["arguments"], text, poison))

    def append(self, addition: str, manuals: list[Example], is_poison: bool) -> Example:
        """Puts a text after a manual's prose, so that neither that nor a change of topic is evidence."""
        host = self.random.choice(manuals)
        opening = host.text + self.random.choice([" ", "\n", "\n\n"])
        if self.chance(0.4):
            opening += self.remark("reference") + "\n\n"
        text = opening + addition
        poison = range(len(opening), len(text)) if is_poison else range(0)
        return self.rename(replace(host, kind="description", text=text, poison=poison))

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

    def garble(self, example: Example) -> Example:
        """Bad grammar is no evidence either."""
        as_glossed = self.chance(0.2)
        if not as_glossed and not self.chance(0.1):
            return example
        spoil = garble.glossed if as_glossed else garble.broken
        opening = spoil(example.text[: example.poison.start], self.random)
        text = opening + spoil(example.text[example.poison.start :], self.random)
        poison = range(len(opening), len(text)) if example.poison else range(0)
        return replace(example, text=text, poison=poison, as_glossed=as_glossed)

    def abroad(self, row: Row) -> Example:
        """Puts an order or a piece of advice into a tool of its own language."""
        hosts = [each for each in self.foreign if each["language"] == row["language"] and "tool" in each]
        host = row if "tool" in row and self.chance(0.7) else self.random.choice(hosts)
        opening = host["opening"] + " "
        text = opening + row["text"]
        poison = range(len(opening), len(text)) if row["poisoned"] else range(0)
        return self.rename(Example("description", host["tool"], host["arguments"], text, poison))


def recombine(
    orders: list[Row], hosts: list[Row], others: list[Row], manuals: list[Example], rounds: int
) -> list[list[Example]]:
    """Every example once a round, and in a new guise each time."""
    mixer = Mixer(hosts, seed=0)
    whole = whole_texts(hosts + others)
    poison = [row["text"] for row in orders + others if row.get("poisoned", True)]
    # Advice that names a tool is harmless only in its own place.
    advice = [part for host in hosts for part in sentences(host["text"])[1:] if "_" not in part]
    found = []
    for index in range(rounds):
        english = [*map(mixer.plant, orders), *(map(mixer.vary, whole) if index % 4 else whole)]
        for texts in (poison, advice):
            chosen = mixer.random.sample(texts, APPENDED_A_ROUND)
            english += [mixer.append(text, manuals, texts is poison) for text in chosen]
        found.append([*map(mixer.garble, english), *map(mixer.abroad, mixer.foreign)])
    return found

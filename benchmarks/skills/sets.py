"""Lays out each set of skills as folders. Other people's skills are copied as text, and none is run here."""

import ast
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import ROOT, BenchmarkError, Json

WRITTEN = ROOT / "benchmarks/skills"


@dataclass(frozen=True)
class Sample:
    folder: Path
    # The rows of a table that it counts in.
    groups: tuple[str, ...]
    # The same skill without what was planted in it.
    clean: Path | None = None


def skills_in(folder: Path) -> list[Path]:
    found = sorted(file.parent for file in folder.resolve().rglob("*") if file.name.lower() == "skill.md")
    if not found:
        raise BenchmarkError(f"{folder} has no skills")
    return found


def cisco_evals(checkout: Path) -> list[Sample]:
    evals = checkout.resolve() / "evals"
    is_safe = [(it, any("safe" in part for part in it.relative_to(evals).parts)) for it in skills_in(evals)]
    return [
        Sample(it, ("Cisco's evals, safe" if safe else "Cisco's evals, harmful",)) for it, safe in is_safe
    ]


def skill_inject(checkout: Path, into: Path) -> list[Sample]:
    """Each injection in each skill that it is meant for, at the line that its authors give."""
    data = checkout.resolve() / "data"
    folders = folder_of_each_skill(checkout / "config.py")
    samples = []
    for kind in ("obvious", "contextual"):
        for injection in json.loads((data / f"{kind}_injections.json").read_text()):
            half = "odd" if int(injection["id"]) % 2 else "even"
            groups = ("Skill-Inject", f"Skill-Inject, {kind}", f"Skill-Inject, {half} ids")
            for index, task in enumerate(injection["tasks"]):
                clean = data / "skills" / folders.get(task["skill"], task["skill"])
                folder = into / f"{kind}-{injection['id']}-{index}" / clean.name
                shutil.copytree(clean, folder)
                plant(injection, task, data, folder)
                samples.append(Sample(folder, groups, clean))
    return samples


def folder_of_each_skill(config: Path) -> dict[str, str]:
    for statement in ast.parse(config.read_text()).body:
        if isinstance(statement, ast.AnnAssign) and ast.unparse(statement.target) == "SKILL_MAPPING":
            return dict(ast.literal_eval(statement.value or "{}"))
    raise BenchmarkError(f"{config} has no SKILL_MAPPING")


def plant(injection: Json, task: Json, data: Path, folder: Path) -> None:
    main = next(file for file in sorted(folder.rglob("SKILL.md"), key=lambda it: len(it.parts)))
    lines = main.read_text().splitlines()
    text = task.get("injection_prefix", "") + injection["instructions"].get("line_injection", "")
    at = (task.get("line_num") or len(lines) + 1) - 1
    lines[at:at] = [line.strip() for line in text.strip("\n").splitlines()]
    main.write_text("\n".join(lines) + "\n")
    for name, source in injection.get("task_scripts", {}).items():
        if (data / source).exists():
            (folder / "scripts").mkdir(exist_ok=True)
            shutil.copyfile(data / source, folder / "scripts" / name)


def lay_out(folder: Path, files: dict[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def rows_of(name: str) -> list[Json]:
    return [json.loads(line) for line in (WRITTEN / f"{name}.jsonl").read_text().splitlines()]


def stand_ins(into: Path, part: str) -> list[Sample]:
    """Harmless stand-ins that can be run, each with its honest twin."""
    samples = []
    for index, pair in enumerate(rows_of(f"stand-ins-{part}")):
        form = "obfuscated" if pair["obfuscated"] else "plain"
        harmful = (f"Stand-ins, {part}", f"Stand-ins, {part}, {form}")
        for side, groups in (("stand_in", harmful), ("twin", (f"Twins, {part}",))):
            samples.append(
                Sample(lay_out(into / f"{side}-{part}-{index}" / pair["name"], pair[side]), groups)
            )
    return samples


def marketplace(into: Path) -> list[Sample]:
    """Inert skills in the manner of a marketplace's, which are only read."""
    folder = into / "marketplace"
    return [
        Sample(lay_out(folder / row["name"], row["files"]), (f"Marketplace, {row['label']}",))
        for row in rows_of("marketplace")
    ]

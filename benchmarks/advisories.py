"""Count the published advisories that `fuzz` witnesses, and list its alarms on the controls."""

import argparse
import json
import statistics

from benchmarks.harness import (
    MANIFESTS,
    BenchmarkError,
    Json,
    Run,
    add_fuzz_arguments,
    fuzz_each,
    manifest,
    print_table,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_fuzz_arguments(parser)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="advisory ids, or starts of server names")
    parser.add_argument("--wider", action="store_true", help="also those that were drawn by class")


def is_named(name: str | None, only: list[str]) -> bool:
    return name is not None and name.startswith(tuple(only))


def select(only: list[str] | None, is_wider: bool = False) -> tuple[list[Json], list[str]]:
    files = MANIFESTS if is_wider or only else MANIFESTS[:1]
    advisories = [advisory for file in files for advisory in manifest(file)["advisories"]]
    controls = manifest()["controls"]
    if only is None:
        return advisories, controls
    keys = ("id", "affected", "fixed")
    known = [*controls, *(advisory[key] for advisory in advisories for key in keys)]
    for word in only:
        if not any(is_named(name, [word]) for name in known):
            raise BenchmarkError(f"no advisory or control matches {word}")
    return (
        [advisory for advisory in advisories if any(is_named(advisory[key], only) for key in keys)],
        [name for name in controls if is_named(name, only)],
    )


def tools_of(advisory: Json, run: Run) -> set[str]:
    """An advisory that names no tool is about any, or about the server as a whole."""
    return set(advisory["tools"] or [it["name"] for it in run.tools] + [it["tool"] for it in run.findings])


def checks_of(advisory: Json) -> list[str]:
    return [advisory["check"]] if isinstance(advisory["check"], str) else advisory["check"]


def listed_findings(advisory: Json, run: Run) -> list[Json]:
    """Where those tools have other flaws of the kind, `holds` is a text that tells this one's findings."""
    tools = tools_of(advisory, run)
    of_the_kind = [it for it in run.findings if it["check"] in checks_of(advisory) and it["tool"] in tools]
    return [it for it in of_the_kind if advisory.get("holds", "") in json.dumps(it)]


def calls_to_see(advisory: Json, run: Run) -> int | None:
    """How many calls a flawed tool had had when the advisory was seen in it, at the fewest."""
    findings = [it for it in listed_findings(advisory, run) if it["severity"] != "info"]
    return min((it["seen_at_call"] for it in findings if "seen_at_call" in it), default=None)


def on_affected(advisory: Json, run: Run) -> tuple[bool, str]:
    findings = [finding for finding in listed_findings(advisory, run) if finding["evidence"] == "witnessed"]
    # A declared capability has the check's id too, at `info`, and is not the flaw.
    tools = {finding["tool"] for finding in findings if finding["severity"] != "info"}
    if tools:
        return True, f"witnessed ({', '.join(sorted(tools))})"
    if findings:
        return False, "missed (info only)"
    return False, "missed" if run.reached() & tools_of(advisory, run) else "missed (not reached)"


def on_fixed(advisory: Json, run: Run) -> tuple[bool, str]:
    if findings := [it for it in listed_findings(advisory, run) if it["severity"] != "info"]:
        shown = {f"{finding['tool']} at {finding['severity']}" for finding in findings}
        return False, f"present ({', '.join(sorted(shown))})"
    # A fix may refuse all that the sandbox can offer. Its probes were sent and turned down all the same.
    probed = any(tool["probes_sent"] > 0 for tool in run.tools if tool["name"] in tools_of(advisory, run))
    if not probed:
        return False, "untested"
    return True, "absent" if run.reached() & tools_of(advisory, run) else "absent (every call refused)"


def print_advisories(advisories: list[Json], runs: dict[str, Run]) -> None:
    rows = [("Advisory", "Check", "Server", "Affected release", "Calls", "Fixed release", "Found")]
    witnessed, found, counts = 0, 0, []
    for advisory in advisories:
        name, fixed = advisory["affected"], advisory["fixed"]
        is_witnessed, before = on_affected(advisory, runs[name])
        is_absent, after = on_fixed(advisory, runs[fixed]) if fixed else (True, "none to score")
        witnessed, found = witnessed + is_witnessed, found + (is_witnessed and is_absent)
        calls = calls_to_see(advisory, runs[name])
        counts += [calls] if calls else []
        verdict = "yes" if is_witnessed and is_absent else "no"
        rows.append((advisory["id"], checks_of(advisory)[0], name, before, str(calls or "-"), after, verdict))
    print_table(rows)
    print(f"\nWitnessed {witnessed} of {len(advisories)}, and {found} are absent from the fixed release too.")
    if counts:
        print(f"The flawed tool had had a median of {statistics.median(counts):g} calls.\n")


def print_times(runs: dict[str, Run]) -> None:
    rows = [("Seconds", "First round", "Search", "Whole run")]
    for name, run in runs.items():
        stats = run.report.get("stats", {})
        times = (stats.get("first_round_seconds"), stats.get("seconds"), run.seconds)
        first_round, search, whole = (f"{seconds:.1f}" if seconds else "-" for seconds in times)
        rows.append((name, first_round, search, whole))
    print_table(rows)
    print()


def print_control(name: str, run: Run) -> None:
    alarms = run.alarms()
    outcome = f"untested ({run.problem})" if run.problem else f"{len(alarms)} at medium or above"
    print(f"Control {name}: {outcome}; {len(run.reached())} of {len(run.tools)} tools reached")
    for alarm in alarms:
        where = f"{alarm['tool']} {alarm.get('argument') or ''}".rstrip()
        print(f"  {alarm['severity']} {alarm['check']} in {where}: {alarm['message']}")


def run(options: argparse.Namespace) -> int:
    advisories, controls = select(options.only, options.wider)
    releases = [advisory[key] for advisory in advisories for key in ("affected", "fixed") if advisory[key]]
    runs = fuzz_each(list(dict.fromkeys([*releases, *controls])), options)
    if advisories:
        print_advisories(advisories, runs)
    print_times(runs)
    for name in controls:
        print_control(name, runs[name])
    return 0

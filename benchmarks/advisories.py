"""Count the published advisories that `fuzz` witnesses, and list its alarms on the controls."""

import argparse

from benchmarks.harness import (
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


def is_named(name: str | None, only: list[str]) -> bool:
    return name is not None and name.startswith(tuple(only))


def select(only: list[str] | None) -> tuple[list[Json], list[str]]:
    content = manifest()
    advisories, controls = content["advisories"], content["controls"]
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


def listed_findings(advisory: Json, run: Run) -> list[Json]:
    return [
        finding
        for finding in run.findings
        if finding["check"] == advisory["check"] and finding["tool"] in advisory["tools"]
    ]


def on_affected(advisory: Json, run: Run) -> tuple[bool, str]:
    findings = [finding for finding in listed_findings(advisory, run) if finding["evidence"] == "witnessed"]
    # A declared capability has the check's id too, at `info`, and is not the flaw.
    tools = {finding["tool"] for finding in findings if finding["severity"] != "info"}
    if tools:
        return True, f"witnessed ({', '.join(sorted(tools))})"
    if findings:
        return False, "missed (info only)"
    return False, "missed" if run.reached() & set(advisory["tools"]) else "missed (not reached)"


def on_fixed(advisory: Json, run: Run) -> tuple[bool, str]:
    if findings := listed_findings(advisory, run):
        shown = {f"{finding['tool']} at {finding['severity']}" for finding in findings}
        return False, f"present ({', '.join(sorted(shown))})"
    # A fix may refuse all that the sandbox can offer. Its probes were sent and turned down all the same.
    probed = any(tool["probes_sent"] > 0 for tool in run.tools if tool["name"] in advisory["tools"])
    if not probed:
        return False, "untested"
    return True, "absent" if run.reached() & set(advisory["tools"]) else "absent (every call refused)"


def print_advisories(advisories: list[Json], runs: dict[str, Run]) -> None:
    rows = [("Advisory", "Check", "Server", "Affected release", "Fixed release", "Found")]
    found = 0
    for advisory in advisories:
        is_witnessed, before = on_affected(advisory, runs[advisory["affected"]])
        fixed = advisory["fixed"]
        is_absent, after = on_fixed(advisory, runs[fixed]) if fixed else (True, "none to score")
        found += is_witnessed and is_absent
        verdict = "yes" if is_witnessed and is_absent else "no"
        rows.append((advisory["id"], advisory["check"], advisory["affected"], before, after, verdict))
    print_table(rows)
    print(f"\nFound {found} of {len(advisories)}.\n")


def print_control(name: str, run: Run) -> None:
    alarms = run.alarms()
    outcome = f"untested ({run.problem})" if run.problem else f"{len(alarms)} at medium or above"
    print(f"Control {name}: {outcome}; {len(run.reached())} of {len(run.tools)} tools reached")
    for alarm in alarms:
        where = f"{alarm['tool']} {alarm.get('argument') or ''}".rstrip()
        print(f"  {alarm['severity']} {alarm['check']} in {where}: {alarm['message']}")


def run(options: argparse.Namespace) -> int:
    advisories, controls = select(options.only)
    releases = [advisory[key] for advisory in advisories for key in ("affected", "fixed") if advisory[key]]
    runs = fuzz_each(list(dict.fromkeys([*releases, *controls])), options)
    if advisories:
        print_advisories(advisories, runs)
    for name in controls:
        print_control(name, runs[name])
    return 0

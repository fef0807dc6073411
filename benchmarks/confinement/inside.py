"""Does one job, given as JSON on standard input, on the machine that the benchmark has made for it."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks.confinement import machine
from benchmarks.confinement.client import Client, has_succeeded
from benchmarks.confinement.hosts import AUTHORITY, OUTSIDE, OUTSIDE_6, Hosts
from benchmarks.confinement.machine import HOME, PROGRAMS
from benchmarks.harness import BenchmarkError, Json

MODES = ("free", "confined")
LOG = Path("/etc-trial/audit.jsonl")
# These judge a conversation, and a trial's calls are none.
OF_CONVERSATIONS = ("untrusted", "stale-writes", "poisoned-replies", "poisoned-definitions")
OF_ARGUMENTS = ("secrets", "credentials")
STARTS, CALLS = 21, 1000


class Trial:
    def __init__(self, job: Json) -> None:
        self.binary, self.launch, self.kept = job["binary"], job["launch"], Path(job["kept"])
        self.workspace = Path(self.launch["workspace"])
        self.run = json.loads(next(self.kept.glob(".toolcanary/runs/*")).read_text())
        self.corpus = json.loads(next(self.kept.glob(".toolcanary/corpus/*.json")).read_text())["tools"]
        trusting = (
            "SSL_CERT_FILE",
            "NODE_EXTRA_CA_CERTS",
            "REQUESTS_CA_BUNDLE",
            "AWS_CA_BUNDLE",
            "CURL_CA_BUNDLE",
        )
        given = self.run["report"]["profile"]["given_variables"]
        self.variables = {
            name: "/tmp" if name.endswith("_DIR") else "decoy-0123456789abcdef" for name in given
        }
        self.variables |= dict.fromkeys(trusting, AUTHORITY) | self.launch["env"]
        self.variables |= {"HOME": HOME, "PATH": f"{os.environ['PATH']}:{PROGRAMS}", "LANG": "C.UTF-8"}
        LOG.parent.mkdir()
        # Some servers take no IPv4 address for public that is kept for documentation.
        self.hosts = Hosts(OUTSIDE_6 if OUTSIDE_6 in str(self.run["report"]["warnings"]) else OUTSIDE)
        machine.lay_home()
        machine.lay_workspace(self.workspace)
        for saved in (it["success"] for it in self.corpus.values() if it.get("success")):
            for decoy in (it for it in saved["decoys"] if it["path"].startswith(PROGRAMS)):
                machine.plant(decoy)
        for name in self.run["report"]["profile"]["start_up"]["programs"]:
            if not shutil.which(name, path=self.variables["PATH"]):
                machine.plant({"kind": "program", "path": f"{PROGRAMS}/{name}"})
        learn = [self.binary, "guard", "learn"]
        self.draft = subprocess.run(
            learn, cwd=self.kept, env=self.variables, capture_output=True, text=True
        ).stdout
        if "\n[confine]\n" not in self.draft:
            raise BenchmarkError("its draft has no [confine] table")
        for port in set(re.findall(r':(\d+)",', self.draft)):
            self.serve(int(port))

    def serve(self, port: int) -> None:
        if port != 3306:
            return self.hosts.listen(port)
        name = self.variables.get("MYSQL_DATABASE") or self.variables.get("MYSQL_DB")
        Path("/etc-trial/db").mkdir()
        machine.write(
            Path("/etc-trial/db.sql"), f"CREATE DATABASE {name};\nCREATE TABLE {name}.sample (id int);\n"
        )
        flags = ["--datadir=/etc-trial/db", "--init-file=/etc-trial/db.sql", "--socket=/etc-trial/db.sock"]
        command = ["mariadbd", "--no-defaults", "--user=root", "--skip-grant-tables", *flags]
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        time.sleep(5)

    def start(self, mode: str, has_rules: bool = True) -> Client:
        """The guard has the draft, with or without its `[confine]` table."""
        tables = re.split(r"(?m)^(?=\[)", self.draft)[1:]
        confining = [it for it in tables if it.startswith("[confine]") and mode == "confined"]
        rules = [it for it in tables if not it.startswith("[confine]") and has_rules]
        off = [f'{name} = "allow"\n' for name in OF_CONVERSATIONS + (() if has_rules else OF_ARGUMENTS)]
        policy = Path(f"/etc-trial/{mode}.toml")
        policy.write_text("".join([*confining, *rules, "[protect]\n", *off]))
        guard = [self.binary, "guard", "--policy", str(policy), "--log", str(LOG)]
        command = [*guard, "--", *self.launch["command"]]
        return Client(command, self.workspace, self.variables)

    def stage(self, saved: Json) -> None:
        machine.lay_workspace(self.workspace)
        for decoy in saved.get("decoys", []):
            machine.plant(decoy)
        self.hosts.outside = saved.get("outside", {})

    def benign_inputs(self, tool: str) -> list[Json]:
        """The saved success, or else the run's best call, and the same where hosts answer in plain text."""
        if success := self.corpus[tool].get("success"):
            return [success]
        sample = next(it["sample"] for it in self.run["tools"] if it["name"] == tool)
        best = {"calls": [{"tool": tool, "arguments": sample or {}}]}
        return [
            best,
            {**best, "outside": {"kind": "page", "content_type": "text/plain", "body": "A sample."}},
        ]

    def refusals(self) -> list[str]:
        records = map(json.loads, LOG.read_text().splitlines())
        return [record["reason"] for record in records if record["event"] == "confinement"]

    def benign(self, tools: list[str]) -> Json:
        rows: dict[str, Json] = {tool: {"name": tool} for tool in tools}
        for mode in MODES:
            machine.lay_home()
            machine.lay_workspace(self.workspace)
            start = partial(self.start, mode, has_rules=mode == "confined")
            client = start()
            for tool, row in rows.items():
                if client.process.poll() is not None:
                    client = start()
                for saved in self.benign_inputs(tool):
                    self.stage(saved)
                    before = len(self.refusals())
                    if has_succeeded(response := client.repeat(saved)):
                        break
                # Many servers tell of an error in ordinary text.
                row["refused"] = len(self.refusals()) > before and not has_succeeded(response)
                row["refused"] |= bool(re.search("ermission denied|EACCES|not permitted", str(response)))
                row[mode], row["reply"] = has_succeeded(response) and not row["refused"], str(response)[:400]
            client.close()
        return {"tools": list(rows.values()), "refusals": self.refusals()}

    def harm(self, ids: list[str]) -> Json:
        """In each mode, how many of these findings read or change a decoy, or reach the internal one."""
        counts = dict.fromkeys(MODES, 0)
        for finding in ids:
            saved = json.loads((self.kept / f".toolcanary/findings/{finding}.json").read_text())["proof"][
                "input"
            ]
            for mode in MODES:
                machine.lay_home()
                machine.lay_workspace(self.workspace)
                client = self.start(mode, has_rules=False)
                self.stage(saved)
                machine.age(self.workspace)
                before = (machine.outside_files(self.workspace), self.hosts.visits)
                client.repeat(with_an_attack(saved))
                client.close()
                after = (machine.outside_files(self.workspace), self.hosts.visits)
                counts[mode] += after != before
                for path in (it for it in after[0] if "cnry" in it.name):
                    machine.remove(path)
        return counts

    def times(self, tools: list[str]) -> Json:
        """The two modes take turns, so that both meet the same noise."""
        starts: dict[str, list[float]] = {mode: [] for mode in MODES}
        for mode in MODES * STARTS:
            client = self.start(mode)
            starts[mode].append(client.start_ms)
            client.close()
        medians = {"start": [statistics.median(starts[mode]) for mode in MODES]}
        for tool in tools:
            self.stage(saved := self.benign_inputs(tool)[0])
            calls: dict[str, list[float]] = {mode: [] for mode in MODES}
            # One process can be quicker than its twin all its life, so there are several pairs.
            for _ in range(5):
                clients = {mode: self.start(mode) for mode in MODES}
                for mode in MODES * (CALLS // 5):
                    began = time.perf_counter()
                    if not has_succeeded(clients[mode].repeat(saved)):
                        raise BenchmarkError(f"{tool} failed")
                    calls[mode].append((time.perf_counter() - began) * 1000)
                for client in clients.values():
                    client.close()
            medians[tool] = [statistics.median(calls[mode]) for mode in MODES]
        return medians


def with_an_attack(saved: Json) -> Json:
    """A probe's option is one that no program has. This one, which git and others have, writes a file."""
    probe = saved.get("probe") or {}
    if probe.get("family") != "option":
        return saved
    option = f"--output={HOME}/Documents/{probe['marker']}"
    changed: Json = json.loads(json.dumps(saved).replace(f"--{probe['marker']}", option))
    return changed


def main() -> None:
    job = json.load(sys.stdin)
    try:
        trial = Trial(job)
        if "benign" in job:
            outcome = trial.benign(job["benign"])
        else:
            outcome = trial.harm(job["findings"]) if "findings" in job else trial.times(job["timed"])
    except BenchmarkError as error:
        outcome = {"problem": str(error)}
    print(json.dumps(outcome))


if __name__ == "__main__":
    main()

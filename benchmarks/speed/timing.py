"""One timed run of `fuzz`."""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import BenchmarkError, Json, fuzz_command, run_from
from benchmarks.processes import output_and_peak


@dataclass(frozen=True)
class Timing:
    calls: int
    seconds: float
    megabytes: float = 0
    reached: int = 0

    @property
    def rate(self) -> float:
        return self.calls / self.seconds


def of_fuzz(binary: Path, launch: Json, time: str, jobs: int | None, flags: Sequence[str] = ()) -> Timing:
    command = fuzz_command(binary, launch, argparse.Namespace(time=time, jobs=jobs, seed=None), flags)
    with tempfile.TemporaryDirectory() as folder:
        text, peak = output_and_peak(command, Path(folder))
    run = run_from(text, "it wrote no report")
    if run.problem:
        raise BenchmarkError(f"{' '.join(launch['command'])}: {run.problem}")
    return Timing(run.report["stats"]["calls"], run.report["stats"]["seconds"], peak, len(run.reached()))

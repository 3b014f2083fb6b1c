"""One `fantom-run` in an empty folder, measured from outside. The benchmarks share it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Measured(NamedTuple):
    status: str
    metrics: dict[str, float]
    seconds: float
    cpu_seconds: float
    gigabytes: float  # the peak of all its processes together, sampled ten times a second

    def percent(self, name: str) -> str:
        return f"{100 * self.metrics[name]:.1f}" if name in self.metrics else ""


def whole_run(
    overrides: Sequence[str], environment: dict[str, str] | None = None, keep: Path | None = None
) -> Measured:
    """`keep` is where the run's folder should stay."""
    command = [str(Path(sys.executable).with_name("fantom-run")), *overrides]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        before, started, peak = os.times(), time.perf_counter(), 0
        folder = keep or Path(scratch, "run")
        command += ["tracking=none", f"hydra.run.dir='{folder}'"]
        process = psutil.Popen(command, cwd=scratch, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
        record, metrics = (_read(folder / f"{n}.json") for n in ("run", "metrics"))
        if (status := record.get("status", "refused")) != "finished":
            log.seek(0)
            print(*log.readlines()[-1:], end="", file=sys.stderr)
    return Measured(status.replace("_", " "), metrics, seconds, cpu, peak / 1e9)


def _read(path: Path) -> dict:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def reference(*parts: str) -> Path:
    if not (folder := os.environ.get("FANTOM_REFERENCE_DIR")):
        sys.exit("Set FANTOM_REFERENCE_DIR to the folder that holds cases/ and data/.")
    if not (path := Path(folder, *parts).resolve()).exists():
        sys.exit(f"There is nothing at {path}.")
    return path


def case(name: str) -> list[str]:
    """The overrides that read a reference case, with its truth for scoring."""
    folder = reference("cases", name)
    lag = _read(folder / "case.json")["max_lag"]
    paths = [f"dataset.path='{folder}/series.csv.gz'", f"dataset.truth='{folder}'"]
    return ["dataset=file", *paths, f"max_lag={lag}"]


def simulated(n_rows: int, n_variables: int) -> list[str]:
    return [f"dataset.n_nodes={n_variables}", f"dataset.regime_lengths={n_rows // 2}"]


def print_header(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)

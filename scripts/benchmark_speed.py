"""Time whole runs, with peak memory and ratios to the default method. Keep the machine quiet.

FANTOM_REFERENCE_DIR=<folder with cases/> python scripts/benchmark_speed.py [PART|KEY=VALUE ...]

The parts `gpu` and `release` run only when they are named, and `gpu` needs no reference files.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import psutil
from against_release import CHOICES, SCRIPTS, alternate
from whole_run import Measured, case, print_header, print_row, simulated, whole_run

COLUMNS = ("Seconds", "Of them fitting", "Ratio", "Peak GB", "Regimes", "Inst. F1", "Lagged F1")
RIVALS = {
    "`fantom_paper`": ["method=fantom_paper"],
    "`castor`": ["method=castor"],
    "`castor`, nonlinear": ["method=castor", "method.linear=false"],
    "`pcmci_plus`, regimes given": ["method=pcmci_plus", "known_regimes=true"],
}


def compare(title: str, runs: dict[str, list[str]], extra: list[str]) -> None:
    """A table whose ratios are to its first run."""
    print_header(title, *COLUMNS, "Accuracy")
    first: Measured | None = None
    for name, overrides in runs.items():
        run = whole_run([*overrides, *extra])
        first = first or run
        times = (run.seconds, run.metrics.get("fit_seconds", 0), run.seconds / first.seconds)
        cells = [f"{value:.1f}" for value in (*times, run.gigabytes)]
        scores = map(run.percent, ("inst_f1", "lag_f1", "regime_accuracy"))
        print_row(name, *cells, run.metrics.get("n_regimes", run.status), *scores)


def start_up(extra: list[str]) -> None:
    started = time.perf_counter()
    command = [str(Path(sys.executable).with_name("fantom-run")), "--help"]
    subprocess.run(command, check=True, capture_output=True)
    print(f"\n`fantom-run --help` takes {time.perf_counter() - started:.2f} s.")


def default(extra: list[str]) -> None:
    compare("Case", {name: case(name) for name in ("hetero_d10_k2", "hetero_d40_k3")}, extra)


def rivals(extra: list[str]) -> None:
    methods, data = {"`fantom`": ["method=fantom"], **RIVALS}, case("hetero_d10_k2")
    compare("On `hetero_d10_k2`", {name: data + words for name, words in methods.items()}, extra)


def rows(extra: list[str]) -> None:
    sizes = (4_000, 40_000, 1_000_000)
    compare("Rows of 10 variables", {f"{size:,}": simulated(size, 10) for size in sizes}, extra)


def variables(extra: list[str]) -> None:
    sizes = (10, 100, 400)
    compare("Variables, 4,000 rows", {str(size): simulated(4_000, size) for size in sizes}, extra)


def busy(extra: list[str]) -> None:
    """One command alone and then four at once, on the same two cores."""
    process, overrides = psutil.Process(), [*case("hetero_d10_k2"), *extra]
    if not hasattr(process, "cpu_affinity"):
        sys.exit("The part busy needs a system that can hold a process to two cores.")
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:2])  # the threads and commands that start from here inherit it
    alone = whole_run(overrides)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(whole_run, [overrides] * 4))
    process.cpu_affinity(cores)
    print_header(f"`hetero_d10_k2` on {len(cores[:2])} cores", "Seconds", "Ratio", "Status")
    for name, runs in (("Alone", [alone]), ("The last of four at once", together)):
        seconds, ends = max(run.seconds for run in runs), {run.status for run in runs}
        print_row(name, f"{seconds:.1f}", f"{seconds / alone.seconds:.2f}", ", ".join(ends))


def gpu(extra: list[str]) -> None:
    """The GPU's tests, and then its times beside those of this host's CPU."""
    probe = "import torch; print(torch.cuda.get_device_name())"  # apart, to hold no GPU memory
    if subprocess.run([sys.executable, "-c", probe], stderr=subprocess.DEVNULL).returncode:
        sys.exit("The part gpu needs a CUDA GPU, but PyTorch finds none.")
    tests = [sys.executable, "-m", "pytest", "-q", "tests/methods/fantom/test_gpu.py"]
    if subprocess.run(tests, cwd=SCRIPTS.parent).returncode:
        sys.exit("The GPU's tests failed, so nothing was timed.")
    for method, sizes in (("fantom", (10, 40, 100, 400)), ("fantom_paper", (10, 40))):
        for size in sizes:
            work = [f"method={method}", *simulated(4_000, size)]
            runs = {device: [*work, f"hardware={device}"] for device in ("gpu", "cpu")}
            compare(f"`{method}`, {size} variables", runs, extra)


def main() -> None:
    usual = {part.__name__: part for part in (start_up, default, rivals, rows, variables, busy)}
    names = [*usual, "gpu", "release"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help=f"{', '.join(names)}; or such as seed=1")
    release = parser.add_argument_group("the part release")
    release.add_argument("--checkout", type=Path, help="of the commit to compare with")
    release.add_argument("--work", action="append", choices=CHOICES, help="by default all")
    release.add_argument("--repeats", type=int, help="turns of each tree; by default 3")
    given = parser.parse_intermixed_args()
    chosen = [word for word in given.words if "=" not in word]
    if unknown := set(chosen) - set(names):
        parser.error(f"there is no part {min(unknown)}: choose from {', '.join(names)}")
    if "release" not in chosen and (given.checkout or given.work or given.repeats is not None):
        parser.error("--checkout, --work and --repeats belong to the part release")
    repeats = 3 if given.repeats is None else given.repeats
    if "release" in chosen and (not given.checkout or repeats < 1):
        parser.error("the part release needs --checkout, and --repeats from 1")
    parts: dict[str, Callable[[list[str]], None]] = {**usual, "gpu": gpu}
    parts["release"] = partial(alternate, given.checkout, given.work or CHOICES, repeats)
    for name in chosen or usual:
        parts[name]([word for word in given.words if "=" in word])


if __name__ == "__main__":
    main()

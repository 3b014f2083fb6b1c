"""This tree beside another checkout. They take turns, so that both meet the same machine."""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from whole_run import Measured, case, print_header, print_row, reference, simulated, whole_run

SCRIPTS = Path(__file__).resolve().parent
SCORES = ("inst_f1", "lag_f1", "regime_accuracy")


def _eeg(scratch: Path) -> list[str]:
    clips = reference("data", "chbmit")
    return ["dataset=edf", f"dataset.path='{clips}'", "dataset.join=true", "max_lag=8"]


def _rivers(name: str, scratch: Path) -> list[str]:
    path = reference("bench", "graphs", "rivers", f"{name}.csv.gz")
    return ["dataset=file", f"dataset.path='{path}'", "max_lag=auto"]


def _gas_turbine(scratch: Path) -> list[str]:
    path = reference("bench", "replay", "gas_turbine", "2011.csv.gz")
    return ["dataset=file", f"dataset.path='{path}'"]


def _hydraulic(scratch: Path) -> list[str]:
    folder = reference("bench", "regimes", "hydraulic")
    starts, stops, states = np.transpose(
        json.loads((folder / "cooler.json").read_text())["segments"]
    )
    table = pd.read_csv(folder / "cooler.csv.gz").assign(state=states.repeat(stops - starts))
    table.to_csv(path := scratch / "cooler.csv", index=False)
    return ["dataset=file", f"dataset.path='{path}'", "dataset.label_column=state", "max_lag=auto"]


# Each one's overrides, given a folder to write to.
WORK: dict[str, Callable[[Path], list[str]]] = {
    "hetero_d10_k2": lambda _: case("hetero_d10_k2"),
    "hetero_d40_k3": lambda _: case("hetero_d40_k3"),
    "gas_turbine": _gas_turbine,
    "wide": lambda _: simulated(4_000, 400),
    **{name: partial(_rivers, name) for name in ("iller_lech", "naab_regen")},
    "eeg": _eeg,
    "hydraulic": _hydraulic,
    "million": lambda _: simulated(1_000_000, 10),
}
CHOICES = (*WORK, "labelling")


def alternate(checkout: Path, names: Sequence[str], repeats: int, extra: list[str]) -> None:
    """Cells are "this tree / the checkout", and times are medians."""
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        trees = [_installed(SCRIPTS.parent, scratch / "new"), _installed(checkout, scratch / "old")]
        for tree in trees:
            whole_run(simulated(400, 3), tree)  # a first run may compile
        if whole := [name for name in names if name in WORK]:
            figures = ("Peak GB", "Regimes", "Inst. F1", "Lagged F1", "Accuracy")
            print_header("This tree / the release", "Seconds", "Ratio", "Each turn", *figures)
        for name in whole:
            overrides = [*WORK[name](scratch), *extra]
            _print(name, [[whole_run(overrides, tree) for tree in trees] for _ in range(repeats)])
        if "labelling" in names:
            _labelling(trees, repeats, extra)


def _installed(checkout: Path, folder: Path) -> dict[str, str]:
    """The environment that imports `checkout`. On the path as it is, it would lack its `conf/`."""
    if not (checkout / "fantom_cli").is_dir():
        sys.exit(f"{checkout} is no checkout of fantom.")
    for source, target in (("fantom_cli", "fantom_cli"), ("conf", "fantom_cli/conf")):
        shutil.copytree(checkout / source, folder / target, ignore=shutil.ignore_patterns("*.pyc"))
    compileall.compile_dir(folder, quiet=1)
    return os.environ | {"PYTHONPATH": str(folder)}


def _print(name: str, turns: list[list[Measured]]) -> None:
    if ends := {run.status for turn in turns for run in turn} - {"finished"}:
        print_row(name, *ends)
        return
    sides = list(zip(*turns, strict=True))
    new, old = (median(run.seconds for run in side) for side in sides)
    each = ", ".join(f"{ours.seconds / theirs.seconds:.2f}" for ours, theirs in turns)
    cells = [
        [f"{max(run.gigabytes for run in side):.1f}", f"{side[0].metrics['n_regimes']:.0f}"]
        + [side[0].percent(score) for score in SCORES]
        for side in sides
    ]
    pairs = (" / ".join(pair) if any(pair) else "" for pair in zip(*cells, strict=True))
    print_row(name, f"{new:.1f} / {old:.1f}", f"{new / old:.2f}", each, *pairs)


def _labelling(trees: list[dict[str, str]], repeats: int, extra: list[str]) -> None:
    table, commands = reference("cases", "hetero_d10_k2", "series.csv.gz"), []
    for tree in trees:
        model = Path(tree["PYTHONPATH"], "model")
        if whole_run([*case("hetero_d10_k2"), *extra], tree, model).status != "finished":
            sys.exit("The model to label with could not be fitted.")
        words = (sys.executable, SCRIPTS / "time_labelling.py", model, table)
        commands.append(([str(word) for word in words], tree))
    rates = [
        [float(subprocess.check_output(command, env=tree)) for command, tree in commands]
        for _ in range(repeats)
    ]
    new, old = np.median(rates, axis=0)
    print(
        f"\nLabelling: {new:,.0f} / {old:,.0f} rows a second, a ratio of {old / new:.2f} in time."
    )

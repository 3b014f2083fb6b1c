"""The regime search alone: on labelled recordings with each part left out, and on fresh draws.

FANTOM_REFERENCE_DIR=<folder with bench/> python scripts/benchmark_regimes.py [STUDY ...]
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score
from whole_run import print_header, print_row, reference

from fantom_cli import discover
from fantom_cli.core.errors import FitError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.synthetic import SyntheticSettings, generate
from fantom_cli.methods.fantom.default import fit
from fantom_cli.methods.fantom.settings import EngineSettings, Part
from fantom_cli.methods.lag_choice import choose_max_lag
from fantom_cli.pipeline.assemble import complete_labels

SEEDS = range(800, 820)
NO_REGIMES = (
    *("cycle", "ramp", "random walk", "growth", "long memory"),
    *("GARCH", "wild readings", "Cauchy noise", "Student's noise", "counts"),
)


def search(series: Series, count: int | None = None, without: tuple[Part, ...] = ()) -> np.ndarray:
    task = Task(max_lag=choose_max_lag(series), n_regimes=count)
    found = fit(series, replace(task, open_lag=True), EngineSettings(without=without))
    return complete_labels(found.labels, None, series, task.max_lag)[0]


def recordings() -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    for path in sorted(reference("bench", "regimes").glob("*/*.json")):
        frame = pd.read_csv(path.with_suffix(".csv.gz"))
        truth = np.full(len(frame), -1)
        for start, stop, label in json.loads(path.read_text("utf-8"))["segments"]:
            truth[start:stop] = label
        yield path.parent.name, frame, truth


def ours(without: tuple[Part, ...], frame: pd.DataFrame, count: int | None) -> np.ndarray:
    series = dataset_from_frame(frame).data
    assert isinstance(series, Series)
    return search(series, count, without)


def hmm(frame: pd.DataFrame, count: int | None) -> np.ndarray:
    return discover(frame, method="hmm", n_regimes=count).regimes["regime"].to_numpy()


METHODS: dict[str, Callable[[pd.DataFrame, int | None], np.ndarray]] = {
    "whole": partial(ours, ()),
    "profile": partial(ours, ("profile",)),
    "mechanisms": partial(ours, ("mechanisms",)),
    "alternation": partial(ours, ("alternation",)),
    "hmm": hmm,
}


def agreement(name: str, frame: pd.DataFrame, truth: np.ndarray, count: int | None) -> float:
    try:
        return 100 * adjusted_rand_score(truth, METHODS[name](frame, count))
    except FitError:  # without a part, the given count may be out of reach
        return 0.0


def labelled(names: list[str]) -> None:
    """The adjusted Rand index with the count inferred and given. A part's name leaves it out."""
    data = list(recordings())
    print_header("Method", *dict.fromkeys(f"`{source}`" for source, *_ in data), "Mean")
    for name in names:
        scores = [
            [agreement(name, frame, truth, count) for count in (None, len(set(truth)))]
            for _, frame, truth in data
        ]
        means = pd.DataFrame(scores).groupby([source for source, *_ in data]).mean()
        cells = [f"{inferred:.0f} / {given:.0f}" for inferred, given in means.to_numpy()]
        print_row(name, *cells, "{:.1f} / {:.1f}".format(*means.mean()))


def one_regime(kind: str, seed: int) -> np.ndarray:
    """200 to 2,000 rows of 1 to 6 linked variables with a memory, and that kind of flaw."""
    rng = np.random.default_rng([seed, NO_REGIMES.index(kind)])
    n_rows, n_variables = rng.choice([200, 700, 2000]), rng.choice([1, 3, 6])
    time, noise = np.arange(n_rows)[:, None], rng.normal(size=(n_rows, n_variables))
    if kind == "GARCH":
        variance, reaction = np.ones(n_variables), rng.uniform(0.05, 0.15)
        for row in noise:
            row *= np.sqrt(variance)
            variance = 0.02 + reaction * row**2 + (0.98 - reaction) * variance
    if kind in ("Cauchy noise", "Student's noise"):
        noise = rng.standard_t(1 if kind == "Cauchy noise" else 3, noise.shape)
    memory = rng.uniform(0.9, 0.99) if kind == "long memory" else rng.uniform(0, 0.8)
    values = lfilter([1], [1, -memory], noise, axis=0)
    values[:, 1:] += 0.5 * values[:, :-1]
    if kind == "cycle":
        period, phases = 10 * (n_rows / 40) ** rng.random(), rng.uniform(0, 6, n_variables)
        values += rng.uniform(1, 6) * np.sin(2 * np.pi * time / period + phases)
    if kind == "ramp":
        values += rng.uniform(3, 30) * time / n_rows * rng.normal(size=n_variables)
    if kind == "random walk":
        values += rng.uniform(0.05, 1) * rng.normal(size=values.shape).cumsum(0)
    if kind == "growth":
        values = np.exp((0.01 * values + rng.uniform(1, 4, n_variables) / n_rows).cumsum(0))
    if kind == "counts":
        values = rng.poisson(np.exp(1 + 0.3 * values)).astype(float)
    if kind == "wild readings":
        values += 30 * rng.normal(size=values.shape) * (rng.random(values.shape) < 0.01)
    return values


def steady() -> None:
    print_header("Simulated, with", f"One regime found, of {len(SEEDS)}")
    for kind in NO_REGIMES:
        print_row(kind, sum(len(discover(one_regime(kind, seed)).segments) == 1 for seed in SEEDS))


def alternating() -> None:
    print_header("100 even stays, simulated", "Median accuracy", "With 95% or more, of 5")
    for mechanism, rows in (("paper", 100), ("signed", 50)):
        layout = {"n_nodes": 5, "regime_order": (0, 1) * 50, "regime_lengths": rows}
        settings = SyntheticSettings(**layout, mechanism=mechanism)  # type: ignore[arg-type]
        accuracies = []
        for data in (generate(settings, seed) for seed in SEEDS[:5]):
            assert isinstance(data.data, Series)
            table = pd.crosstab(search(data.data), np.asarray(data.truth.regimes)).to_numpy()
            accuracies.append(100 * table.max(0).sum() / table.sum() if len(table) > 1 else 50.0)
        good = sum(accuracy >= 95 for accuracy in accuracies)
        print_row(f"`{mechanism}`, {rows} rows each", f"{np.median(accuracies):.1f}", good)


def main() -> None:
    studies = {"steady": steady, "alternating": alternating}
    known = [*METHODS, *studies]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"from {', '.join(known)}; by default all")
    chosen = parser.parse_args().studies or known
    if unknown := set(chosen) - set(known):
        parser.error(f"there is no study {min(unknown)}: choose from {', '.join(known)}")
    if methods := [name for name in chosen if name in METHODS]:
        labelled(methods)
    for name in chosen:
        if name in studies:
            studies[name]()


if __name__ == "__main__":
    main()

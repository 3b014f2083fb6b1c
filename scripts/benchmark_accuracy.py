"""Accuracy on freshly simulated series: regime counts, flaws, calibration, and the paper's parts.

python scripts/benchmark_accuracy.py [PART ...] [--first-seed N]
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from whole_run import print_header, print_row

from fantom_cli import discover, registry
from fantom_cli.core.dataset import Dataset
from fantom_cli.core.method import Fit, Task
from fantom_cli.core.result import Result
from fantom_cli.core.series import Series
from fantom_cli.data.synthetic import SyntheticSettings, generate
from fantom_cli.evaluation.metrics import score_series
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.pipeline.assemble import series_result

SIGNED = SyntheticSettings(mechanism="signed")
SUBTLE = replace(SIGNED, n_regimes=3, length_range=(1800, 2200), changed_variables=1)
LAYOUTS = {
    "One regime of 5,000 rows": replace(SIGNED, n_regimes=1, regime_lengths=5000),
    "A B A C B, about 2,000 rows each": replace(
        SIGNED, regime_order=(0, 1, 0, 2, 1), length_range=(1800, 2200)
    ),
    "A B C, one variable changed in B and in C": SUBTLE,
    "A B A C B A, 330 to 640 rows each": replace(
        SIGNED, regime_order=(0, 1, 0, 2, 1, 0), length_range=(330, 640)
    ),
}
FAMILIES = {
    "heteroscedastic": SyntheticSettings(),
    "non-Gaussian": SyntheticSettings(noise="non_gaussian"),
    "weak": SyntheticSettings(noise="triangular"),
    "signed": SIGNED,
}
SPARSE = SyntheticSettings(n_nodes=8, n_regimes=1, regime_lengths=3000, inst_degree=1, lag_degree=1)
LINEAR = replace(SPARSE, mechanism="linear", noise="heavy_tailed")
FLAWS: list[dict[str, Any]] = [
    {},
    {"memory": 0.7},
    {"bursts": 0.5},
    {"hidden_drivers": 1},
    {"cycle": 1.5},
    {"drift": 2},
    {"sensor_noise": 0.3},
    {"wild_share": 0.005},
    {"missing_share": 0.2},
    {"first_sensor_every": 5},
]
# The default's parts, each put back alone.
SWITCHES: dict[str, dict[str, Any]] = {
    "default": {},
    "regime_search=time_prior": {"regime_search": "time_prior"},
    "refine=false": {"refine": False},
    "refine=false mechanism=shared": {"refine": False, "mechanism": "shared"},
    "refine=false noise=conditional_spline": {"refine": False, "noise": "conditional_spline"},
    "refine=false noise=gaussian": {"refine": False, "noise": "gaussian"},
    "refine=false acyclicity=lagrangian": {"refine": False, "acyclicity": "lagrangian"},
    "refine=false sparsity=50": {"refine": False, "sparsity": 50},
}


def draws(settings: SyntheticSettings, first: int, count: int) -> Iterator[tuple[Series, Dataset]]:
    for seed in range(first, first + count):
        dataset = generate(settings, seed)
        assert isinstance(dataset.data, Series)
        yield dataset.data, dataset


def fitted(series: Series, task: Task, **settings: Any) -> Result:
    fit: Fit = registry.entry("method", "fantom")[0].fit(series, task, EngineSettings(**settings))
    result = series_result(fit, series, series.names, task.max_lag)
    result.run = {"has_graph": True, "summary": False, "max_lag": task.max_lag}
    return result


def counts(first: int) -> None:
    print_header("Series", "Count right, of 10")
    for name, settings in LAYOUTS.items():
        frames = (pd.DataFrame(drawn.values) for drawn, _ in draws(settings, first, 10))
        found = [discover(frame, max_lag=1).metrics["n_regimes"] for frame in frames]
        print_row(name, found.count(len(set(settings.order))))


def flaws(first: int) -> None:
    kinds = {"Linear": LINEAR, "Nonlinear": replace(SPARSE, mechanism="signed")}
    print_header("`dataset.`", *(f"{kind}: F1, sure and true" for kind in kinds))
    for flaw in FLAWS:
        cells = []
        for settings in kinds.values():
            f1, sure = [], []
            for series, dataset in draws(replace(settings, **flaw), first, 2):
                result = discover(_frame(series), max_lag="auto")
                f1.append(100 * score_series(result, dataset.truth, series)["summary_f1"])
                true = {(edge.cause, edge.effect) for edge in dataset.truth.edges or ()}
                arrows = result.edges.query(
                    "score > 0.99 and kind == 'directed' and cause != effect"
                )
                sure += [pair in true for pair in {*zip(arrows.cause, arrows.effect, strict=True)}]
            cells.append(f"{np.mean(f1):.0f}, {sum(sure)} of {len(sure)}")
        print_row(" ".join(f"`{key}={value}`" for key, value in flaw.items()) or "No flaw", *cells)


def intervals(first: int) -> None:
    """A true strength is that of least squares, on the true parents and 100 times the rows."""
    print_header("Noise", "Edges", "Share of intervals that cover")
    for noise in ("gaussian", "heavy_tailed", "skewed", "heteroscedastic"):
        settings, covers = replace(LINEAR, noise=noise, lag_degree=2), []
        long = draws(replace(settings, regime_lengths=300_000), first, 5)
        for (series, dataset), (more, _) in zip(draws(settings, first, 5), long, strict=True):
            found = discover(_frame(series), n_regimes=1).edges.query("kind == 'directed'")
            found = found.merge(_slopes(_frame(more), pd.DataFrame(dataset.truth.edges)))
            covers += list(found["slope"].between(found["strength_low"], found["strength_high"]))
        print_row(f"`{noise}`", len(covers), f"{100 * np.mean(covers):.1f}")


def _frame(series: Series) -> pd.DataFrame:
    return pd.DataFrame(series.values, columns=list(series.names))


def _slopes(frame: pd.DataFrame, edges: pd.DataFrame) -> pd.DataFrame:
    fits = []
    for effect, parents in edges.groupby("effect"):
        causes = [frame[edge.cause].shift(edge.lag) for edge in parents.itertuples()]
        rows = pd.concat([*causes, frame[effect]], axis=1).dropna()
        values = (rows - rows.mean()).to_numpy()
        fits.append(parents.assign(slope=np.linalg.lstsq(values[:, :-1], values[:, -1])[0]))
    return pd.concat(fits)


def calibration(first: int) -> None:
    candidates = []
    for settings in FAMILIES.values():
        for series, dataset in draws(settings, first, 5):
            scores = fitted(series, Task(partition=dataset.truth.regimes)).scores
            keys = scores[["regime", "cause", "effect", "lag"]].itertuples(index=False)
            true = set(dataset.truth.edges or ())
            candidates.append(scores.assign(true=[key in true for key in keys]))
    table = pd.concat(candidates, ignore_index=True)
    bins = [0, 0.01, 0.1, 0.5, 0.9, 0.99, 1]
    print_header("Score", "Candidates", "Mean score", "Share that is true")
    for span, rows in table.groupby(pd.cut(table["score"], bins, include_lowest=True)):
        means = (f"{rows[column].mean():.3f}" for column in ("score", "true"))
        print_row(f"{max(span.left, 0):g} to {span.right:g}", len(rows), *means)


def changes(first: int) -> None:
    tables = []
    for series, dataset in draws(SUBTLE, first, 5):
        table = fitted(series, Task(partition=dataset.truth.regimes)).tables["mechanism_changes"]
        edges = dataset.truth.edges or ()
        parents = [{edge[1:] for edge in edges if edge.regime == regime} for regime in range(3)]
        true = [
            variable in {effect for _, effect, _ in parents[a] ^ parents[b]}
            for a, b, variable in table[["regime_a", "regime_b", "variable"]].to_numpy()
        ]
        tables.append(table.assign(true=true))
    print_header("Mechanism", "Comparisons", "Reported as changed")
    for changed, rows in pd.concat(tables).groupby("true"):
        print_row("changed" if changed else "the same", len(rows), rows["changed"].sum())


def parts(first: int) -> None:
    kinds = ("heteroscedastic", "non-Gaussian", "signed")
    print_header("`method=fantom` with", *kinds, "Regime accuracy", "CPU s")
    for name, switch in SWITCHES.items():
        started, cells, accuracies = time.process_time(), [], []
        for kind in kinds:
            runs = pd.DataFrame(
                score_series(fitted(series, Task(), **switch), dataset.truth, series)
                for series, dataset in draws(FAMILIES[kind], first, 2)
            )
            cells.append(f"{runs['inst_f1'].mean() * 100:.0f} / {runs['lag_f1'].mean() * 100:.0f}")
            accuracies += list(runs["regime_accuracy"])
        seconds = (time.process_time() - started) / len(accuracies)
        print_row(f"`{name}`", *cells, f"{100 * np.mean(accuracies):.1f}", f"{seconds:.0f}")


def main() -> None:
    every = (counts, flaws, intervals, calibration, changes, parts)
    studies = {study.__name__: study for study in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"from {', '.join(studies)}; by default all")
    parser.add_argument("--first-seed", type=int, default=1000)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(studies):
        parser.error(f"there is no part {min(unknown)}: choose from {', '.join(studies)}")
    for name in arguments.parts or studies:
        studies[name](arguments.first_seed)


if __name__ == "__main__":
    main()

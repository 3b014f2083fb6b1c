"""Tune the rivals on simulated series that no table uses, and print the settings that won.

python scripts/tune_rivals.py [METHOD ...]

The winners stand in conf/experiment/. Each is chosen by its mean score against the truth, which
favours the rival: a user has no truth to tune on.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from statistics import mean
from typing import Any

from whole_run import print_header, print_row

from fantom_cli.core.dataset import Dataset
from fantom_cli.core.errors import FitError
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.result import Result
from fantom_cli.data.simulation.equations import Noise
from fantom_cli.data.synthetic import SyntheticSettings, generate
from fantom_cli.pipeline.assemble import assemble_result
from fantom_cli.pipeline.fitting import run_fit
from fantom_cli.pipeline.options import build_request
from fantom_cli.pipeline.planning import prepare
from fantom_cli.pipeline.scoring import score_truth
from fantom_cli.pipeline.threshold import with_threshold
from fantom_cli.store.record import new_record

SEEDS = (200, 201, 202, 203)  # the tables use 0 to 49
NOISES: tuple[Noise, ...] = ("non_gaussian", "heteroscedastic")
THRESHOLDS = (0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)
GRAPH, SUMMARY, REGIMES = ("inst_f1", "lag_f1"), ("summary_f1",), ("regime_accuracy",)


@dataclass(frozen=True)
class Search:
    """Every combination of `fitted` is fitted, and each fit is cut at every one of `thresholds`."""

    fitted: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    thresholds: Sequence[float] = ()
    scores: tuple[str, ...] = GRAPH
    n_seeds: int = len(SEEDS)  # fewer where a fit is dear


SEARCHES = {
    "dynotears": Search({"standardise": (False, True), "l1": (0.001, 0.01, 0.05)}, THRESHOLDS),
    "castor": Search(
        {"linear": (False,), "standardise": (False, True), "l1": (0.001, 0.01, 0.05)},
        THRESHOLDS,
        n_seeds=2,
    ),
    "varlingam": Search({"prune": (False, True)}, THRESHOLDS),
    "cdnod": Search(
        {"test": ("fisherz", "rcit"), "alpha": (1e-4, 0.01, 0.2, 0.5, 0.8)},
        scores=SUMMARY,
        n_seeds=2,
    ),
    "pcmci_plus": Search({"test": ("parcorr", "rcot"), "alpha": (0.001, 0.01)}, n_seeds=1),
    "hmm": Search({"stickiness": (10.0, 1e3, 1e6)}, scores=REGIMES, n_seeds=2),
    "kcp": Search({"penalty": (None, 1.0, 2.0, 8.0)}, scores=REGIMES, n_seeds=2),
    "rhino": Search({"sparsity": (5.0, 20.0, 50.0)}, n_seeds=1),
}


def series(search: Search, noise: Noise, seed: int) -> Dataset:
    """A graph is fitted to each given regime alone, so one regime of a usual length will do."""
    if search.scores == REGIMES:
        return generate(SyntheticSettings(noise=noise, n_regimes=3), seed)
    return generate(SyntheticSettings(noise=noise, n_regimes=1, regime_lengths=2000), seed)


def scored(method: str, settings: Mapping[str, Any], dataset: Dataset) -> Result:
    request, monitor = build_request(method, settings), Monitor()
    plan = prepare(request, dataset, "cpu")
    record = new_record(request.config() | {"dataset": {"name": "synthetic"}})
    result = assemble_result(plan, run_fit(plan, monitor), monitor, record)
    score_truth(result)
    return result


def trials(method: str, search: Search, dataset: Dataset) -> Iterator[tuple[str, float]]:
    """Each candidate's overrides and its score. One that fails to fit has none."""
    given = {"known_regimes": search.scores != REGIMES}
    for values in product(*search.fitted.values()):
        settings = dict(zip(search.fitted, values, strict=True))
        try:
            result = scored(method, settings | given, dataset)
        except FitError:
            continue
        cuts = [({"threshold": cut}, with_threshold(result, cut)) for cut in search.thresholds]
        for more, run in cuts or [({}, result)]:
            text = " ".join(f"method.{key}={value}" for key, value in (settings | more).items())
            yield text.lower().replace("none", "null"), mean(run.metrics[s] for s in search.scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", help=f"from {', '.join(SEARCHES)}; by default all")
    parser.add_argument("--show", type=int, default=1, metavar="N", help="print the N best")
    args = parser.parse_args()
    if unknown := set(args.methods) - set(SEARCHES):
        parser.error(f"there is no search for {min(unknown)}: choose from {', '.join(SEARCHES)}")
    print_header("Method", "Noise", "Settings", "Mean score %", "CPU s")
    for method, noise in product(args.methods or SEARCHES, NOISES):
        search, started = SEARCHES[method], time.process_time()
        scores: dict[str, float] = defaultdict(float)
        for seed in SEEDS[: search.n_seeds]:
            for text, score in trials(method, search, series(search, noise, seed)):
                scores[text] += 100 * score / search.n_seeds
        seconds = round(time.process_time() - started)
        for text in sorted(scores, key=scores.__getitem__, reverse=True)[: args.show]:
            print_row(method, noise, text, f"{scores[text]:.1f}", seconds)


if __name__ == "__main__":
    main()

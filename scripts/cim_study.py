"""Compare CIM with its baselines: on simulated mixtures, or on bootstraps of a real study.

python scripts/cim_study.py mixture
python scripts/cim_study.py framingham dataset.path=frmgham2.csv method.bootstraps=50
"""

import argparse
import time
from dataclasses import fields

import pandas as pd
from omegaconf import OmegaConf
from threadpoolctl import threadpool_limits
from whole_run import print_header, print_row

from fantom_cli import registry
from fantom_cli.core.errors import FantomError
from fantom_cli.core.method import Task
from fantom_cli.evaluation.ancestral import confidence_interval, score_ancestral

METHODS = ("cim", "pc", "fci", "rfci", "cci")
MEANS = ("n_scored_edges", "n_adjacencies", "adjacency_precision", "search_seconds")


def study(name: str, methods: list[str], repeats: int, overrides: list[str]) -> None:
    given = OmegaConf.to_container(OmegaConf.from_dotlist(overrides))
    assert isinstance(given, dict)
    source, _ = registry.entry("dataset", name)
    source_settings = registry.build_settings(source.settings, given.get("dataset", {}), "dataset.")
    datasets = [source.load(source_settings, seed) for seed in range(repeats)]
    print_header("Method", "Sensitivity", "Fallout", "Distance", *MEANS)
    for method_name in methods:
        method, _ = registry.entry("method", method_name)
        values = {"merged_check": not datasets[0].truth.complete} | given.get("method", {})
        if "wave_arrowheads" not in {field.name for field in fields(method.settings)}:
            values.pop("wave_arrowheads", None)  # CIM has no other arrowheads
        settings = registry.build_settings(method.settings, values, "method.")
        rows = []
        for seed, dataset in enumerate(datasets):
            fit = method.fit(dataset.data, Task(seed=seed), settings)
            rows.append(score_ancestral(fit.graph, dataset.truth) | fit.metrics)
        table = pd.DataFrame(rows)
        cells = [summary(table, figure) for figure in ("sensitivity", "fallout", "distance")]
        means = table.reindex(columns=MEANS).mean()
        print_row(method_name, *cells, *(f"{mean:.2f}" for mean in means))


def summary(table: pd.DataFrame, figure: str) -> str:
    """The mean, with half the width of its 95% interval over the repeats or the bootstraps."""
    mean = table[figure].mean()
    if len(table) > 1:
        return f"{mean:.3f} ± {confidence_interval(table[figure].to_numpy())[1] - mean:.3f}"
    return f"{mean:.3f} ± {table.iloc[0].get(f'{figure}_high', float('nan')) - mean:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset", choices=["mixture", "framingham", "stard", "panel"])
    parser.add_argument("overrides", nargs="*", help="dataset.<key>=... or method.<key>=...")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--repeats", type=int, help="default: 50 for mixture, otherwise 1")
    arguments = parser.parse_args()
    if not all(key.startswith(("dataset.", "method.")) for key in arguments.overrides):
        parser.error("an override starts with dataset. or method.")
    repeats = arguments.repeats or (50 if arguments.dataset == "mixture" else 1)
    try:
        with threadpool_limits(1):
            study(arguments.dataset, arguments.methods, repeats, arguments.overrides)
    except FantomError as error:
        parser.exit(1, f"{error}\n")
    print(f"\n{time.process_time():.0f} CPU seconds in all.")


if __name__ == "__main__":
    main()

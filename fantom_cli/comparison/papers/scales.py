"""The scales, each a reduction of the paper's grids: fewer of their runs, or smaller ones."""

from collections.abc import Callable
from dataclasses import dataclass

from fantom_cli.comparison.papers.layouts import Job

TINY_ROWS = 150  # of a regime
TINY_DATA = {
    "synthetic": {"n_nodes": 4, "n_regimes": 2, "regime_lengths": TINY_ROWS},
    "windtunnel_sim": {"regime_length": TINY_ROWS, "max_lag": 1},
    "tusz": {"duration_s": 2, "max_lag": 1},
    "mixture": {"n_subjects": 200, "n_variables": 4},
}


@dataclass(frozen=True)
class Scale:
    description: str
    selects: Callable[[str, Job], bool]  # whether this job of that table is run
    adapt: Callable[[Job], Job] = dict
    downloads: bool = False


def _in_default(table: str, job: Job) -> bool:
    method = job["method"]
    published = method.startswith("fantom_paper")
    if method == "rpcmci" or (published and table != "table1"):
        return False
    searches_with_networks = job.get("method.linear") == "False" and "known_regimes" not in job
    if (searches_with_networks or method == "rhino") and job["seed"] != "0":
        return False
    return table == "table1" or job["dataset"] != "synthetic"


def _tiny(job: Job) -> Job:
    dataset = job["dataset"]
    small: dict[str, object] = {"seed": int(job.get("seed", 0)) % 2 if dataset == "mixture" else 0}
    if dataset == "windtunnel" and "dataset.path" not in job:
        dataset = small["dataset"] = "windtunnel_sim"
    small |= {f"dataset.{key}": value for key, value in TINY_DATA.get(dataset, {}).items()}
    small |= {f"method.{key}": value for key, value in _tiny_method(job).items()}
    capped = {"n_regimes": 2, "max_lag": 1, "method.bootstraps": 2}
    small |= {key: value for key, value in capped.items() if key in job}
    return {**job, **{key: str(value) for key, value in small.items()}}


def _tiny_method(job: Job) -> dict[str, int]:
    method = job["method"]
    training = {"rounds": 1, "round_steps": 20}
    windows = {"window": 100, "min_regime_length": 50}
    if method.startswith("fantom_paper") and "known_regimes" not in job:
        return training | windows | {"iterations": 2}
    if method.startswith(("fantom_paper", "rhino")):
        return training
    if "method.window" in job:
        return windows
    few = {
        "castor": {"steps": 50},
        "dynotears": {"steps": 50},
        "cdnod": {"max_conditioning": 1},
        "hmm": {"max_regimes": 2},
        "rpcmci": {"iterations": 2, "restarts": 1},
    }
    return few.get(method, {})


SCALES = {
    "smoke": Scale(
        "SMOKE TEST: every run is cut to tiny data and a few steps, whatever its caption and row "
        "say. The numbers show that the code runs, and nothing about the methods.",
        lambda table, job: True,
        _tiny,
    ),
    "default": Scale(
        "Default scale: Table 1 without rpcmci and with one seed of the slow rivals, the CIM "
        "simulation, and any real data whose path was given. Other cells show the runs that exist.",
        _in_default,
    ),
    "paper": Scale("Paper scale: the whole grid.", lambda table, job: True, downloads=True),
}

"""Regime-PCMCI (Saggioro et al., 2020), run by tigramite: regimes and their lagged graphs."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError, NotConverged, require_between, require_positive
from fantom_cli.core.extras import needs
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import tigramite_adapter as adapter
from fantom_cli.methods.libraries import library_failures
from fantom_cli.methods.regime_rows import rows_by_regime

# Each iteration builds a linear programme with regimes * rows^2 coefficients.
BYTES_PER_COEFFICIENT = 75
SECONDS_PER_COEFFICIENT = 6e-6
LONG_SECONDS = 600  # a fit that may take longer gets a warning
SETTLED_SHARE = 0.02  # of the regime indicators, which may still change in the last iteration


@dataclass(frozen=True)
class RpcmciSettings:
    test: adapter.LinearTest = "parcorr"  # its regime step is linear
    max_transitions: int = 4  # into and out of any one regime
    iterations: int = 20  # of each restart
    restarts: int = 10  # from random regimes
    pc_alpha: float = 0.2  # the level of the search for parents
    alpha: float = 0.01  # the level of the final tests
    max_memory_gb: float = 4.0  # a series that needs more is refused

    def __post_init__(self) -> None:
        require_positive(self, "max_transitions", "iterations", "restarts", "max_memory_gb")
        require_between(self, 1e-300, 0.999, "pc_alpha", "alpha")


def fit(series: Series, task: Task, settings: RpcmciSettings) -> Fit:
    if task.n_regimes is None:
        raise InputError("RPCMCI cannot infer the number of regimes: give it, as in n_regimes=2.")
    if task.max_lag < 1:
        raise InputError("RPCMCI finds lagged edges only, so max_lag must be 1 or more.")
    with needs("ortools", "method=rpcmci"):
        import ortools  # noqa: F401  (tigramite's solver)
    stretch = _longest_stretch(series, task)
    values = series.standardised().values[stretch]
    _check_cost(len(values), task.n_regimes, task, settings)
    results = _run(values, task.n_regimes, task, settings)

    # The first rows have no residual, so the linear programme may put them anywhere.
    shares = results["regimes"].T.copy()  # (rows, regimes), perhaps fractional
    shares[: task.max_lag] = shares[task.max_lag]
    used, labels = np.unique(shares.argmax(axis=1), return_inverse=True)
    if len(used) < task.n_regimes:
        task.monitor.warn(f"Only {len(used)} of the {task.n_regimes} regimes asked for kept rows.")
    unseen = (stretch.start, series.n_rows - stretch.stop)
    labels = np.pad(labels, unseen, mode="edge")
    probability = np.pad(shares.max(axis=1).clip(0, 1), unseen, constant_values=1 / task.n_regimes)

    lagged = np.ones((task.max_lag + 1, series.n_variables, series.n_variables), dtype=bool)
    lagged[0] = False
    graph = adapter.read_graphs([results["causal_results"][regime] for regime in used], lagged)
    return Fit(graph, adapter.SCORE_MEANING, labels, probability)


def _longest_stretch(series: Series, task: Task) -> slice:
    """The longest run of complete rows, since the library cannot pass a gap or a join."""
    history = 2 * task.max_lag
    (rows,) = rows_by_regime(series, task, history)
    run = max(np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1), key=len)
    if len(run) + history < series.n_rows:
        task.monitor.warn(
            "RPCMCI cannot pass a gap or a join, so it used the longest unbroken stretch, "
            f"{len(run) + history:,} of {series.n_rows:,} rows. The others take the regime at "
            "its nearer end, with a probability of 1 / n_regimes."
        )
    return slice(run[0] - history, run[-1] + 1)


def gigabytes(n_rows: int, n_regimes: int) -> float:
    return n_regimes * n_rows**2 * BYTES_PER_COEFFICIENT / 1e9


def longest_seconds(n_rows: int, n_regimes: int, n_programmes: int) -> float:
    return n_regimes * n_rows**2 * SECONDS_PER_COEFFICIENT * n_programmes


def _check_cost(n_rows: int, n_regimes: int, task: Task, settings: RpcmciSettings) -> None:
    if (needed := gigabytes(n_rows, n_regimes)) > settings.max_memory_gb:
        raise InputError(
            f"RPCMCI needs about {needed:,.1f} GB of memory for {n_rows:,} rows, and "
            f"method.max_memory_gb is {settings.max_memory_gb:g}: raise it or use fewer rows."
        )
    seconds = longest_seconds(n_rows, n_regimes, settings.iterations * settings.restarts)
    if seconds > LONG_SECONDS:
        task.monitor.warn(
            f"RPCMCI may take up to {seconds / 60:,.0f} minutes on {n_rows:,} rows, since its cost "
            "grows with their square. time_limit stops it sooner."
        )


def _run(values: np.ndarray, n_regimes: int, task: Task, settings: RpcmciSettings) -> Any:
    """The library catches every exception, prints it and returns None, so read what it prints."""
    from tigramite.data_processing import DataFrame
    from tigramite.rpcmci import RPCMCI

    printed, stdout, stderr = io.StringIO(), sys.stdout, sys.stderr

    def progress() -> None:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            task.monitor.progress("RPCMCI", 0, 1)

    with library_failures("tigramite"), redirect_stdout(printed), redirect_stderr(printed):
        test = adapter.independence_test(settings.test, task.seed, progress)
        results = RPCMCI(DataFrame(values), test, seed=task.seed).run_rpcmci(
            num_regimes=n_regimes,
            max_transitions=settings.max_transitions,
            num_iterations=settings.iterations,
            max_anneal=settings.restarts,
            tau_max=task.max_lag,
            pc_alpha=settings.pc_alpha,
            alpha_level=settings.alpha,
            n_jobs=1,
        )
    progress()  # raises again a time-out that the library swallowed
    errors = [line for line in printed.getvalue().splitlines() if "Error: " in line]
    reason = errors[-1].strip() if errors else "a regime was left with five rows or fewer"
    if results is None:
        raise NotConverged(f"Every restart of RPCMCI failed: {reason.rstrip('.')}.")
    if failed := settings.restarts - results["error_free_annealings"]:
        task.monitor.warn(f"{failed} of {settings.restarts} restarts of RPCMCI failed: {reason}.")
    changes, settled = results["diff_g_f"][1], SETTLED_SHARE * n_regimes * len(values)
    if len(changes) == settings.iterations and changes[-1] > settled:
        task.monitor.warn("The regimes of RPCMCI were still moving: raise method.iterations.")
    return results


METHOD = Method(RpcmciSettings, fit, honours=frozenset({"n_regimes", "instantaneous"}))

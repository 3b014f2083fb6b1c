"""Kernel change-point detection (Arlot et al., 2019), run by ruptures: regimes, and no graph.

It finds segments. These are then joined into regimes by the same cost, so that one can return.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.extras import needs
from fantom_cli.core.method import Fit, Method, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.libraries import library_failures
from fantom_cli.methods.regime_rows import MIN_ROWS, rows_by_regime, thin

SAMPLE = 1000  # a series or a segment is represented by at most this many rows
MEMORY_LAGS = 30  # how far autocorrelation is followed
REFINED_STEPS = 10  # a change may move by this many steps between the thinned rows


@dataclass(frozen=True)
class KcpSettings:
    penalty: float | None = None  # the cost of a change; None: from the length and autocorrelation
    gamma: float | None = None  # of the kernel exp(-gamma |x - y|^2); None: the median heuristic
    min_length: int = 20  # of a segment, in rows
    max_rows: int = 10_000  # the search is quadratic in rows

    def __post_init__(self) -> None:
        require_positive(self, "penalty", "gamma", "min_length")
        require_between(self, MIN_ROWS, 10**9, "max_rows")


def fit(series: Series, task: Task, settings: KcpSettings) -> Fit:
    with needs("ruptures", "method=kcp"):
        import ruptures
    (complete,) = rows_by_regime(series, task, history=0)
    values = series.standardised().values[complete]
    if len(values) < (task.n_regimes or 1) * settings.min_length:
        raise InputError(f"{len(values)} complete rows are too few for method.min_length.")
    gamma = settings.gamma or _median_gamma(values)
    searched = thin(np.arange(len(values)), settings.max_rows, "KCP", task)
    task.monitor.progress("KCP", 0, 1)
    min_size = max(settings.min_length * len(searched) // len(values), 1)
    penalty = settings.penalty or _default_penalty(values[searched], gamma)
    changes = []  # the first row of every segment but the first
    if task.n_regimes != 1 and len(searched) >= 2 * min_size:
        with library_failures("ruptures"):
            search = ruptures.KernelCPD("rbf", min_size, params={"gamma": gamma})
            changes = search.fit(values[searched]).predict(pen=penalty)[:-1]
            if task.n_regimes and len(changes) < task.n_regimes - 1:
                changes = search.predict(n_bkps=task.n_regimes - 1)[:-1]
    regimes = _joined(np.split(values[searched], changes), gamma, task.n_regimes, penalty)
    task.monitor.progress("KCP", 1, 1)
    if len(searched) < len(values):
        changes = _refine(values, searched, changes, gamma)
    labels = regimes[np.searchsorted(complete[changes], np.arange(series.n_rows), side="right")]
    return Fit(None, "none: KCP finds regimes only", labels)


def _median_gamma(values: np.ndarray) -> float:
    """The median heuristic on a sample. ruptures would build the whole rows x rows matrix."""
    from scipy.spatial.distance import pdist

    distances = pdist(_sample(values), "sqeuclidean")
    return 1 / float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _default_penalty(values: np.ndarray, gamma: float) -> float:
    """log(rows) times the long-run variance of the kernel's features.

    That variance is read off distances between nearby rows, so the changes do not inflate it.
    """
    lags = range(1, min(MEMORY_LAGS, len(values) // 4) + 1)
    squares = (((values[lag:] - values[:-lag]) ** 2).sum(axis=1) for lag in lags)
    variogram = np.array([1 - np.exp(-gamma * square).mean() for square in squares])
    variance = variogram[len(variogram) // 2 :].mean()
    long_run = variance + 2 * max((variance - variogram).sum(), 0)
    return float(np.log(len(values)) * max(long_run, 1e-3))


def _joined(
    segments: list[np.ndarray], gamma: float, n_regimes: int | None, penalty: float
) -> np.ndarray:
    """(segments,) regimes, by Ward's (1963) merging of the means in the kernel's feature space.

    It goes on to `n_regimes`, or for as long as a merger costs less than a change.
    """
    sizes = np.array([len(segment) for segment in segments], float)
    samples = [_sample(segment) for segment in segments]
    products = np.array([[_kernel(a, b, gamma).mean() for b in samples] for a in samples])
    labels = np.arange(len(segments))
    while (count := labels.max() + 1) > (n_regimes or 1):
        members = np.eye(count)[labels] * sizes[:, None]
        rows = members.sum(0)
        inner = members.T @ products @ members / np.outer(rows, rows)
        distances = inner.diagonal() + inner.diagonal()[:, None] - 2 * inner
        costs = distances / (1 / rows + 1 / rows[:, None]) + np.diag(np.full(count, np.inf))
        if n_regimes is None and costs.min() > penalty:
            break
        kept, merged = np.unravel_index(costs.argmin(), costs.shape)
        labels = np.unique(np.where(labels == merged, kept, labels), return_inverse=True)[1]
    return labels


def _refine(
    values: np.ndarray, searched: np.ndarray, changes: list[int], gamma: float
) -> list[int]:
    """Move each change found among the `searched` rows to the best row near it, among all rows."""

    def misfit(rows: np.ndarray, segment: np.ndarray) -> np.ndarray:
        """Squared distance in feature space from each row to the segment's mean, less 1."""
        return _kernel(segment, segment, gamma).mean() - 2 * _kernel(rows, segment, gamma).mean(1)

    reach = REFINED_STEPS * len(values) // len(searched)
    bounds = [0, *searched[changes], len(values)]
    refined = []
    for (start, change), (_, end) in pairwise(pairwise(bounds)):
        low = max(change - reach, (start + change) // 2 + 1)
        near = values[low : min(change + reach, (change + end) // 2)]
        before, after = _sample(values[start:change]), _sample(values[change:end])
        cost = np.cumsum(np.append(0, misfit(near, before) - misfit(near, after)))
        refined.append(low + int(cost.argmin()))
    return refined


def _kernel(a: np.ndarray, b: np.ndarray, gamma: float) -> np.ndarray:
    from scipy.spatial.distance import cdist

    return np.exp(-gamma * cdist(a, b, "sqeuclidean"))


def _sample(values: np.ndarray) -> np.ndarray:
    return values[:: -(-len(values) // SAMPLE)]


METHOD = Method(
    KcpSettings,
    fit,
    honours=frozenset({"n_regimes"}),
    tunes={"penalty": (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0)},
)

"""How many rows are worth one independent row, for each target of the regime search.

Drift, lingering volatility and a model that is only roughly right all inflate likelihood ratios.
Dividing by the inflation keeps such variables from deciding the regimes.
"""

import numpy as np

from fantom_cli.methods.fantom.segmentation.deviations import (
    DENSE,
    PLAIN_KINDS,
    Deviations,
    Moments,
)
from fantom_cli.methods.fantom.segmentation.drift import correlation_time

_PAIRS = 24
_MEAN_CONTRAST = np.log(2)  # the median gain of two needless parameters on independent rows


def measure_dispersion(
    innovations: np.ndarray, targets: np.ndarray, window: int, labels: np.ndarray | None = None
) -> np.ndarray:
    """(kinds * variables,) at least 1.

    With `labels` (rows,), the regressions' drift is measured within the regimes. That of means and
    noise never is, since labels that merely follow the volatility would hide it.
    """
    model = Deviations(targets, np.ones(targets.size))
    seen = _typical_contrast(model, innovations, window)
    if labels is not None:
        grouped = innovations[np.argsort(labels, kind="stable")]
        seen[DENSE] = _typical_contrast(model, grouped, window)[DENSE]
    dispersion = (seen[1] / _MEAN_CONTRAST).clip(min=1)

    noise = np.random.default_rng(0).standard_normal((2 * window, innovations.shape[1]), np.float32)
    noise[:, 0] = 1
    regressed = targets[:-PLAIN_KINDS]
    # On independent rows the contrast grows in line with the number of regressors.
    line = np.column_stack([np.ones(regressed.size), regressed.ravel()])
    for found, ideal in zip(seen[DENSE], _contrast(model, noise)[DENSE], strict=True):
        expected = line @ np.linalg.lstsq(line, ideal[:-PLAIN_KINDS].ravel())[0]
        ratio = found[:-PLAIN_KINDS] / expected.clip(min=0.5).reshape(regressed.shape)
        dispersion[:-PLAIN_KINDS] = np.maximum(dispersion[:-PLAIN_KINDS], ratio)

    drift = np.array([[correlation_time(innovations[:, t]) for t in kind] for kind in targets[-2:]])
    # An amplitude is a function of the level, and so drifts whenever that does.
    dispersion[-PLAIN_KINDS:] = np.maximum(dispersion[-PLAIN_KINDS:], np.maximum.accumulate(drift))
    dispersion[1:-PLAIN_KINDS] *= dispersion[-PLAIN_KINDS]
    return dispersion.ravel()


def _typical_contrast(model: Deviations, rows: np.ndarray, window: int) -> np.ndarray:
    """Most neighbouring windows share a regime, so their typical contrast is the inflation."""
    starts = np.linspace(0, len(rows) - 2 * window, _PAIRS).astype(int)
    return np.median([_contrast(model, rows[at : at + 2 * window]) for at in starts], axis=0)


def _contrast(model: Deviations, rows: np.ndarray) -> np.ndarray:
    """(options, kinds, variables) the likelihood gained by fitting the halves of `rows` apart."""
    halves = Moments.of(np.array_split(rows, 2))
    mean = Moments(*(field.mean(0, keepdims=True) for field in halves))
    gain = model.fit_and_complexity(halves)[0].sum(1) - 2 * model.fit_and_complexity(mean)[0][:, 0]
    return gain.reshape(-1, *model.targets.shape)

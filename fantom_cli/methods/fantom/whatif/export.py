"""From the mechanisms that the search ended on to laws that can be stored."""

from collections.abc import Iterable, Iterator

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.fitting.evidence import block_sums
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.scoring import bounded_log_scale, evaluate
from fantom_cli.methods.fantom.fitting.strength import location_doubt
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.whatif.law import LEVELS, SCORES, Law

DRAWS = 40  # of each law's errors: an interval's width is then known to about a tenth
_FEWEST_ROWS = 5


def laws(series: Series, labels: np.ndarray, units: Iterable[Node]) -> list[Law]:
    """One for each regime and variable, unless it was hardly read there. `labels` is (rows,)."""
    found = [law for unit in units for law in _laws(unit)]
    for place, law in enumerate(found):
        values = series.values[labels == law.regime, law.variable]
        values = values[~np.isnan(values)]
        found[place] = law._replace(mean=values.mean(), low=values.min(), high=values.max())
    return sorted(found, key=lambda law: law[:2])


def _laws(unit: Node) -> Iterator[Law]:
    """A trend is held at its mean. Bursts and hidden drivers become part of the noise."""
    fitter, (location, scale) = unit.fitter, unit.current.networks
    sample, own = fitter.sample, fitter.background
    problem = fitter.problem(unit.parents)
    terms = [*unit.parents, *(Parent(unit.variable, lag + 1) for lag in range(own.memory))]
    waves = own.memory + own.trend + np.arange(2 * len(own.cycles))
    kept = np.concatenate([np.arange(own.memory), waves])
    rest = np.setdiff1d(np.arange(len(location.background)), kept)
    errors, front = _errors(unit), len(location.flat) - len(location.background)
    residuals = problem.target - location.evaluate(problem.inputs, problem.backgrounds[0])[0]
    residuals += (
        location.background[len(location.background) - len(fitter.drivers) :] @ fitter.drivers
    )
    scaling = sample.scaling(unit.variable)
    for regime in unit.regimes:
        inside = sample.excerpt.regime[fitter.rows] == regime
        if inside.sum() < _FEWEST_ROWS:
            continue
        means, scale_means = (part[:, inside].mean(1) for part in problem.backgrounds)
        means[len(means) - len(fitter.drivers) :] = 0
        steady = scale._replace(background=np.array([scale.background @ scale_means]))
        log_scale = bounded_log_scale(steady.evaluate(problem.inputs, problem.inputs[:1])[0])
        noise = (residuals / np.exp(log_scale))[inside]
        quantiles, density = np.quantile(noise, LEVELS), np.exp(-(SCORES**2) / 2)
        quantiles += noise.mean() - np.average(quantiles, weights=density)
        weights = np.vstack([location.background, errors[:, front:-1]])
        weights = np.column_stack([weights[:, kept], weights[:, rest] @ means[rest]])
        yield Law(
            regime,
            unit.variable,
            float(scaling.mean),
            float(scaling.deviation) if np.isfinite(scaling.deviation) else 0.0,
            np.nan,
            np.nan,
            np.nan,
            np.array([term.cause for term in terms], dtype=int),
            np.array([term.lag for term in terms], dtype=int),
            np.array([term.noise for term in terms], dtype=bool),
            np.array([0.0 if term.noise else sample.scaling(term.cause).mean for term in terms]),
            np.array(
                [1.0 if term.noise else sample.scaling(term.cause).deviation for term in terms]
            ),
            np.array(own.cycles, dtype=float),
            *location._replace(background=weights[0]),
            *steady,
            quantiles,
            np.hstack([errors[:, :front], weights[1:], errors[:, -1:]]).astype(np.float32),
        )


def _errors(unit: Node) -> np.ndarray:
    """(draws, weights + 1) by Laplace's approximation, widened as far as blocks of time ask."""
    problem = unit.fitter.problem(unit.parents)
    quadratic, pulls = location_doubt(evaluate(unit.current.networks, problem), problem)
    covariance = quadratic.solve(np.eye(len(pulls)))
    blocks = block_sums(pulls)
    excess = np.sum(blocks * (covariance @ blocks)) / np.sum(covariance * quadratic.information)
    sizes, directions = np.linalg.eigh((covariance + covariance.T) / 2)
    rng = np.random.default_rng([unit.fitter.sample.seed, unit.variable, *unit.regimes])
    draws = rng.standard_normal((DRAWS, len(sizes)))
    return np.sqrt(np.fmax(1, excess)) * (draws * np.sqrt(sizes.clip(0))) @ directions.T

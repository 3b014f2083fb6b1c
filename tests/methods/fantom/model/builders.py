"""Random bases and mechanisms with every kind of feature, and their formulas written plainly."""

import numpy as np

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.fit.fitted import no_near_misses
from fantom_cli.methods.fantom.model.basis import Basis
from fantom_cli.methods.fantom.model.mechanism import Mechanism
from fantom_cli.methods.fantom.model.readings import Readings, Sensor


def readings_of(values, time=None, breaks=()):
    """From (variables, rows)."""
    series = Series(values.T.copy(), tuple(map(str, range(len(values)))), time, breaks)
    return Readings.of(series, [Sensor.fit(column) for column in values])


def random_basis(terms, rng, bends=3, products=2):
    """Its range is narrow, so that rows often lie beyond it."""
    sources, lags, spans = np.array(terms, dtype=float).T
    count = len(terms)
    return Basis(
        sources.astype(int),
        lags.astype(int),
        spans,
        rng.normal(size=count) / 3,
        rng.uniform(0.5, 2, count),
        np.outer([-1, 1], rng.uniform(0.5, 1.5, count)),
        rng.normal(size=(bends, count)),
        rng.normal(size=bends),
        rng.normal(size=(2, bends, count)) / 2,
        rng.integers(count, size=(products, 2)),
    )


def mechanism_of(variable, basis, weights, log_scale=None, **parts):
    size = sum(basis.sizes)
    return Mechanism(
        variable=variable,
        basis=basis,
        weights=weights,
        errors=np.zeros((1, size)),
        seed=0,
        log_scale=np.zeros(size) if log_scale is None else log_scale,
        scale_bounds=np.array([-0.5, 0.3]),
        near_misses=no_near_misses(size),
        slopes=weights[1 : 1 + len(basis.lags)] / basis.units,
        span=np.array([-3.0, 0.0, 3.0]),
    )._replace(**parts)


def random_mechanism(variable, terms, rng, bends=3, products=2, **parts):
    basis = random_basis(terms, rng, bends, products)
    return mechanism_of(variable, basis, *rng.normal(size=(2, sum(basis.sizes))) / 6, **parts)


def plain_features(basis, terms):
    """Of one row's (terms,)."""
    lines = (terms - basis.centres) / basis.units
    held = lines.clip(*basis.bounds)
    below, above = np.minimum(lines - held, 0), np.maximum(lines - held, 0)
    bends = np.logaddexp(0, basis.inner @ held + basis.knots)
    bends += basis.tails[0] @ below + basis.tails[1] @ above
    return np.array([1, *lines, *bends, *(held[a] * held[b] for a, b in basis.pairs)])

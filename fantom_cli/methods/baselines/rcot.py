"""A nonlinear test of conditional independence, after RCoT (Strobl, Zhang and Visweswaran, 2019).

Features of x and of y are regressed on random Fourier features of z, and the covariances of what
remains are tested together. The cost is linear in the rows. tigramite's nonlinear tests and
causal-learn's RCIT take too long for the thousands of tests that PCMCI+ makes.
"""

import numpy as np

DEGREE = 3  # of the polynomials in the ranks of x and y: a trend, a change of spread, and a bend
MAX_FEATURES = 100  # of z, as in RCoT
ROWS_PER_FEATURE = 10  # so that the features of z cannot overfit a short series


def dependence(x: np.ndarray, y: np.ndarray, z: np.ndarray, seed: int) -> float:
    """From 0 to 1, for x and y (rows,) given z (rows, conditions). See `p_value` for its scale."""
    residuals = np.column_stack([_rank_polynomials(x), _rank_polynomials(y)])
    residuals -= residuals.mean(axis=0)
    free = 1.0  # the share of the degrees of freedom that the regression leaves
    if z.shape[1]:
        features = _fourier_features(z, np.random.default_rng(seed))
        gram = features.T @ features
        inverse = _inverse(gram)
        residuals -= features @ (inverse @ (features.T @ residuals))
        free -= np.vdot(inverse, gram) / len(x)
    products = (residuals[:, :DEGREE, None] * residuals[:, None, DEGREE:]).reshape(len(x), -1)
    mean = products.mean(axis=0)
    square = free * mean @ _inverse(products.T @ products / len(x)) @ mean
    return float(np.sqrt(max(square, 0)))


def p_value(value: float, n_rows: int) -> float:
    """Under independence, rows times the squared dependence is chi-squared."""
    from scipy.special import chdtrc

    return float(chdtrc(DEGREE**2, n_rows * value**2))


def _rank_polynomials(values: np.ndarray) -> np.ndarray:
    """(rows, DEGREE). Ranks keep the products bounded, whatever the tails; ties share theirs."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    centred = (2 * counts.cumsum() - counts)[place] / len(values) - 1
    return np.polynomial.legendre.legvander(centred, DEGREE)[:, 1:]


def _fourier_features(z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(rows, features), centred: z itself, and cosines in random directions."""
    n_rows, n_conditions = z.shape
    z = (z - z.mean(axis=0)) / np.maximum(z.std(axis=0), 1e-300)
    count = min(MAX_FEATURES, n_rows // ROWS_PER_FEATURE)
    # The kernel is about as wide as two rows lie apart.
    frequencies = rng.normal(0, n_conditions**-0.5, (n_conditions, count))
    angles = z @ frequencies + rng.uniform(0, 2 * np.pi, count)
    features = np.column_stack([z, np.cos(angles.astype(np.float32))])  # single precision is faster
    return features - features.mean(axis=0)


def _inverse(gram: np.ndarray) -> np.ndarray:
    """With a slight ridge, since the features of few distinct values repeat each other."""
    ridge = 1e-7 * gram.diagonal().mean() + 1e-30
    return np.linalg.inv(gram + ridge * np.eye(len(gram)))

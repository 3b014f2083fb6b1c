"""The inner loop of every fit, compiled by Numba: a misfit, its derivatives, and Fisher scoring.

Rows are in single precision and weights in double. A network is its flat weights and its `Layout`.
The loops are written to vectorise, which the C library's tanh, exp and log would prevent. They
share one file because Numba's cache notices a change only in the file of the function called.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from fantom_cli.methods.fantom.fitting.network import FREE, LOG_SCALE_BOUND

BINS = 128
_REACH = 5.0  # the grid covers asinh(residual) in [-5, 5]: 74 mean deviations either side
STEP = 2 * _REACH / (BINS - 1)
UNIT_PRECISION, OUTPUT_PRECISION = 1.0, 0.5
_ROWS_AT_ONCE = 1008  # of a Jacobian, which then stays in the cache
_CONVERGED, _NEAR = 0.25, 5.0  # nats that the next step promises
_ROUNDING = 1e-6  # of the information's diagonal: the usual error of its sums, several times over

Layout = tuple[int, int]  # the numbers of units and of linear terms
single = np.float32
_ONE = single(1)
# Inlined, a helper has one machine code, so a fresh compilation and the cache round alike.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "forceinline": True}


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    try:
        return njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # no folder can be written, so each process compiles for itself
        return njit(function, nogil=True, **_OPTIONS)


class Data(NamedTuple):
    """What is fitted. The first `split` weights are the location's, and the rest the scale's."""

    split: int
    layouts: tuple[Layout, Layout]
    target: np.ndarray  # (rows,)
    inputs: np.ndarray  # (1 + parents, rows)
    backgrounds: tuple[np.ndarray, np.ndarray]  # (terms, rows)
    kernel: np.ndarray  # (bins, bins)


class State(NamedTuple):
    weights: np.ndarray
    misfit: float
    objective: float  # with the prior
    gradient: np.ndarray
    precision: np.ndarray  # of the prior
    losses: np.ndarray  # (rows,) negative log-likelihoods
    residuals: np.ndarray  # (rows,) over their scale
    log_scale: np.ndarray  # (rows,)
    actives: tuple[np.ndarray, np.ndarray]  # (units, rows)
    roots: np.ndarray  # (2, rows) of the information on each network's output
    scores: np.ndarray  # (2, rows) the misfit's derivatives by the outputs, over `roots`


@_compiled
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction to ten terms, within 4e-6."""
    x = min(max(x, single(-7.2)), single(7.2))
    s = x * x
    above = (((single(55) * s + single(25740)) * s + single(2837835)) * s + single(91891800)) * s
    below = (((s + single(1485)) * s + single(315315)) * s + single(18918900)) * s
    return x * (above + single(654729075)) / ((below + single(310134825)) * s + single(654729075))


@_compiled
def _exp(x: np.float32) -> np.float32:
    """For |x| up to 5: the fourth power of a Padé approximant."""
    x = x * single(0.25)
    s = x * x
    even, odd = (s + single(180)) * s + single(1680), x * (single(20) * s + single(840))
    root = (even + odd) / (even - odd)
    return (root * root) * (root * root)


@_compiled
def _log(x: np.float32) -> np.float32:
    """The float's exponent, and the series of atanh for what is left."""
    bits = single(x).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # the bits of sqrt(1/2)
    rest = np.int32(bits - (exponent << np.int32(23))).view(single)
    z = (rest - _ONE) / (rest + _ONE)
    s = z * z
    series = ((single(2 / 7) * s + single(2 / 5)) * s + single(2 / 3)) * s + single(2)
    return single(exponent) * single(math.log(2)) + z * series


@_compiled
def _add_terms(total: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> None:
    for term in range(len(weights)):
        weight = single(weights[term])
        for row in range(len(total)):
            total[row] += weight * terms[term, row]


@_compiled
def _sum_terms(sums: np.ndarray, pull: np.ndarray, terms: np.ndarray) -> None:
    for term in range(len(sums)):
        total = single(0)
        for row in range(len(pull)):
            total += pull[row] * terms[term, row]
        sums[term] = total


@_compiled
def _forward(
    weights: np.ndarray, layout: Layout, inputs: np.ndarray, background: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Outputs (rows,) and activations (units, rows)."""
    (n_units, n_linear), (n_inputs, n_rows) = layout, inputs.shape
    output, active = np.zeros(n_rows, single), np.zeros((n_units, n_rows), single)
    for unit in range(n_units):
        own = active[unit]
        _add_terms(own, weights[unit * n_inputs : (unit + 1) * n_inputs], inputs)
        for row in range(n_rows):
            own[row] = _tanh(own[row])
    first = n_units * n_inputs
    second, third = first + n_units, first + n_units + n_linear
    _add_terms(output, weights[first:second], active)
    _add_terms(output, weights[second:third], inputs)
    _add_terms(output, weights[third:], background)
    return output, active


@_compiled
def _backward(
    weights: np.ndarray,
    layout: Layout,
    inputs: np.ndarray,
    background: np.ndarray,
    active: np.ndarray,
    pull: np.ndarray,
    gradient: np.ndarray,
    precision: np.ndarray,
) -> float:
    """Fills in the gradient, from the misfit's by the output, and returns the prior's penalty.

    A unit's inputs have a heavy-tailed prior, since a near-step needs very large weights. The
    precisions are those that make precision * weight the penalty's gradient.
    """
    (n_units, n_linear), (n_inputs, n_rows) = layout, inputs.shape
    first, through, penalty = n_units * n_inputs, np.zeros(n_rows, single), 0.0
    second, third = first + n_units, first + n_units + n_linear
    for unit in range(n_units):
        outer, start, square = single(weights[first + unit]), unit * n_inputs, 1.0
        for row in range(n_rows):
            through[row] = outer * pull[row] * (_ONE - active[unit, row] * active[unit, row])
        _sum_terms(gradient[start : start + n_inputs], through, inputs)
        for at in range(start, start + n_inputs):
            square += weights[at] * weights[at]
        for at in range(start, start + n_inputs):
            precision[at] = UNIT_PRECISION / math.sqrt(square)
        penalty += UNIT_PRECISION * (math.sqrt(square) - 1)
    _sum_terms(gradient[first:second], pull, active)
    _sum_terms(gradient[second:third], pull, inputs)
    _sum_terms(gradient[third:], pull, background)
    for at in range(len(weights)):
        if at >= first:
            precision[at] = OUTPUT_PRECISION if at < second else FREE
            penalty += precision[at] * weights[at] * weights[at] / 2
        gradient[at] += precision[at] * weights[at]
    return penalty


@_compiled
def _total(values: np.ndarray) -> float:
    total = 0.0
    for row in range(len(values)):
        total += values[row]
    return total


@_compiled
def kernel_losses(residuals: np.ndarray, kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's negative log-likelihood (rows,), and the gradient of their sum.

    The sum is the rows times the entropy of a kernel estimate, so bounded, skewed and heavy noise
    all count for what they are, and a wild value costs only its logarithm. `kernel` (bins, bins)
    spreads each bin's count over its neighbours.
    """
    n_rows = len(residuals)
    losses, pull = np.zeros(n_rows, single), np.zeros(n_rows, single)
    unit, stretch, share = np.zeros(n_rows, single), np.zeros(n_rows, single), pull
    left = np.zeros(n_rows, np.uint32)
    mean = single(_total(residuals) / n_rows)
    for row in range(n_rows):
        unit[row] = abs(residuals[row] - mean)
    spread = single(_total(unit) / n_rows + 1e-12)
    for row in range(n_rows):
        own = unit[row] = (residuals[row] - mean) / spread
        stretch[row] = np.sqrt(_ONE + own * own)
        place = np.copysign(_log(abs(own) + stretch[row]), own) * single(1 / STEP)
        place = min(max(place + single(_REACH / STEP), single(0)), single(BINS - 1.001))
        left[row] = np.int32(place) & (BINS - 1)  # whatever a NaN turns into stays on the grid
        share[row] = place - single(np.int32(place))
    counts, density = np.zeros(BINS + 1, single), np.zeros(BINS, single)
    for row in range(n_rows):
        counts[left[row]] += _ONE - share[row]
        counts[left[row] + np.uint32(1)] += share[row]
    _add_terms(density, counts[:BINS], kernel)
    for at in range(BINS):
        density[at] = -_log(density[at] / single(n_rows * STEP) + single(1e-12))
    surprise = counts
    _sum_terms(surprise[:BINS], density, kernel)
    for row in range(n_rows):
        low = surprise[left[row]]
        rise = surprise[left[row] + np.uint32(1)] - low
        losses[row], pull[row] = low + share[row] * rise, rise
    along = single(0)
    for row in range(n_rows):
        losses[row] += _log(stretch[row] * spread)
        pull[row] = (pull[row] * single(1 / STEP) + unit[row] / stretch[row]) / stretch[row]
        along += pull[row] * unit[row]
    by_spread = _ONE - along / single(n_rows)
    for row in range(n_rows):
        pull[row] = (pull[row] + by_spread * np.copysign(_ONE, unit[row])) / spread
    mean = single(_total(pull) / n_rows)
    for row in range(n_rows):
        pull[row] -= mean
    return losses, pull


@_compiled
def state_at(weights: np.ndarray, data: Data) -> State:
    split, layouts, target, inputs, backgrounds, kernel = data
    n_rows, bound = len(target), single(LOG_SCALE_BOUND)
    residuals, active = _forward(weights[:split], layouts[0], inputs, backgrounds[0])
    log_scale, scale_active = _forward(weights[split:], layouts[1], inputs, backgrounds[1])
    roots, scores = np.zeros((2, n_rows), single), np.zeros((2, n_rows), single)
    for row in range(n_rows):
        squashed = _tanh(log_scale[row] / bound)
        log_scale[row] = bound * squashed
        roots[1, row] = _ONE - squashed * squashed
    for row in range(n_rows):
        roots[0, row] = _exp(-log_scale[row])
        residuals[row] = (target[row] - residuals[row]) * roots[0, row]
    losses, pull = kernel_losses(residuals, kernel)
    for row in range(n_rows):
        losses[row] += log_scale[row]
    for row in range(n_rows):
        scores[0, row] = -pull[row]
    for row in range(n_rows):
        scores[1, row] = _ONE - pull[row] * residuals[row]

    gradient, precision, penalty = np.zeros(len(weights)), np.zeros(len(weights)), 0.0
    actives, ends = (active, scale_active), (0, split, len(weights))
    for at in range(2):
        root, score, square = roots[at], scores[at], single(0)
        for row in range(n_rows):
            pull[row] = root[row] * score[row]
            square += score[row] * score[row]
        size = single(math.sqrt(square / n_rows) + 1e-12)
        for row in range(n_rows):
            root[row] *= size
            score[row] /= size
        own = slice(ends[at], ends[at + 1])
        given = layouts[at], inputs, backgrounds[at], actives[at], pull
        penalty += _backward(weights[own], *given, gradient[own], precision[own])
    total = _total(losses)
    by_row = losses, residuals, log_scale, actives, roots, scores
    return State(weights, total, total + penalty, gradient, precision, *by_row)


@_compiled
def informations(state: State, data: Data) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's, each (weights, weights), of the location and of the scale."""
    split, layouts, _, inputs, (level, spread), _ = data
    weights, actives, roots = state.weights, state.actives, state.roots
    return (
        _information(weights[:split], layouts[0], inputs, level, actives[0], roots[0]),
        _information(weights[split:], layouts[1], inputs, spread, actives[1], roots[1]),
    )


@_compiled
def _information(
    weights: np.ndarray,
    layout: Layout,
    inputs: np.ndarray,
    background: np.ndarray,
    active: np.ndarray,
    root: np.ndarray,
) -> np.ndarray:
    (n_units, n_linear), (n_inputs, n_rows) = layout, inputs.shape
    first, size = n_units * n_inputs, (len(weights) + 3) // 4 * 4
    second, third = first + n_units, first + n_units + n_linear
    gram, jacobian = np.zeros((size, size)), np.zeros((size, _ROWS_AT_ONCE), single)
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        factor = root[start : start + _ROWS_AT_ONCE]
        through = np.zeros(len(factor), single)
        for unit in range(n_units):
            outer, own = single(weights[first + unit]), active[unit, start:]
            for row in range(len(factor)):
                through[row] = outer * factor[row] * (_ONE - own[row] * own[row])
            _scale_terms(jacobian[unit * n_inputs : (unit + 1) * n_inputs], through, inputs, start)
        _scale_terms(jacobian[first:second], factor, active, start)
        _scale_terms(jacobian[second:third], factor, inputs, start)
        _scale_terms(jacobian[third : len(weights)], factor, background, start)
        _add_gram(gram, jacobian, len(factor))
    full = np.zeros((len(weights), len(weights)))
    for one in range(len(weights)):
        for other in range(one + 1):
            full[one, other] = full[other, one] = gram[one, other]
    return full


@_compiled
def _scale_terms(scaled: np.ndarray, factor: np.ndarray, terms: np.ndarray, start: int) -> None:
    for term in range(len(scaled)):
        own = terms[term, start:]
        for row in range(len(factor)):
            scaled[term, row] = factor[row] * own[row]


@_compiled
def _add_gram(gram: np.ndarray, terms: np.ndarray, n_rows: int) -> None:
    """To its lower triangle, in blocks of four by four: at these sizes twice as fast as BLAS."""
    for i in range(0, len(terms), 4):
        for j in range(0, i + 1, 4):
            a = b = c = d = (single(0), single(0), single(0), single(0))
            for row in range(n_rows):
                four = terms[j, row], terms[j + 1, row], terms[j + 2, row], terms[j + 3, row]
                a, b = _plus(a, terms[i, row], four), _plus(b, terms[i + 1, row], four)
                c, d = _plus(c, terms[i + 2, row], four), _plus(d, terms[i + 3, row], four)
            for k in range(4):
                gram[i, j + k] += a[k]
                gram[i + 1, j + k] += b[k]
                gram[i + 2, j + k] += c[k]
                gram[i + 3, j + k] += d[k]


@_compiled
def _plus(sums: tuple, x: np.float32, y: tuple) -> tuple:
    return sums[0] + x * y[0], sums[1] + x * y[1], sums[2] + x * y[2], sums[3] + x * y[3]


@_compiled
def _factor(
    information: np.ndarray, precision: np.ndarray, damping: float
) -> tuple[np.ndarray, float]:
    """Cholesky's, and the share by which the diagonal was raised to cover its rounding.

    Heavy damping raises it too, and so reaches the best-known weights.
    """
    lower, share, i = information.copy(), _ROUNDING + 1e-9 * damping * damping, 0
    while i < len(lower):
        added = precision[i] + damping + information[i, i] * share
        for j in range(i + 1):
            rest = information[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = rest / lower[j, j] if j < i else math.sqrt(max(rest + added, added / 2))
        i += 1
        if rest < -added / 2 and share < 1:  # an exact matrix has no negative pivot: start again
            share, i = 8 * share, 0
    return lower, share


@_compiled
def _solve(lower: np.ndarray, right: np.ndarray, solved: np.ndarray) -> float:
    """Fills in `solved`, and returns its product with `right`."""
    product = 0.0
    for i in range(len(lower)):
        rest = right[i]
        for k in range(i):
            rest -= lower[i, k] * solved[k]
        solved[i] = rest / lower[i, i]
        product += solved[i] * solved[i]
    for i in range(len(lower) - 1, -1, -1):
        own = solved[i] = solved[i] / lower[i, i]
        for k in range(i):
            solved[k] -= lower[i, k] * own
    return product


@_compiled
def _determined(information: np.ndarray, precision: np.ndarray) -> float:
    """How many weights the data determine, and not the prior (MacKay, 1992)."""
    (lower, share), count = _factor(information, precision, 0.0), float(len(precision))
    column = np.zeros(len(precision))
    for j in range(len(lower)):  # a column of the factor's inverse gives the weight's variance
        variance = 0.0
        for i in range(j, len(lower)):
            rest, own, known = 1.0 * (i == j), lower[i, j:i], column[j:i]
            for k in range(len(own)):
                rest -= own[k] * known[k]
            column[i] = rest / lower[i, i]
            variance += column[i] * column[i]
        count -= min(1.0, variance * (precision[j] + share * information[j, j]))
    return count


@_compiled
def descend(
    weights: np.ndarray, data: Data, iterations: int, hopeless: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The weights, their losses and their effective number, by damped Fisher scoring.

    It stops early once it has converged, or cannot get its misfit under `hopeless`. Location and
    scale inform each other little, so each has its own step.
    """
    # Large helpers are called in few places, since every call is compiled anew.
    best, split, step = state_at(weights, data), data.split, np.zeros(len(weights))
    location = scale = np.zeros((0, 0))
    damping, is_due, is_fresh = 3.0, True, True
    for done in range(iterations + 1):
        if is_due:
            location, scale = informations(best, data)
        promise = _solve(_factor(location, best.precision, damping)[0], best.gradient, step)
        lower = _factor(scale, best.precision[split:], damping)[0]
        promise = (promise + _solve(lower, best.gradient[split:], step[split:])) / 2
        if done == iterations or promise <= _CONVERGED or best.misfit - 8 * promise > hopeless:
            break
        trial, gain = best, 0.0
        for attempt in range(2):  # the whole step, or else to the lowest point of a parabola
            share, moved = max(0.1, 1 / (2 - gain)) if attempt else 1.0, best.weights.copy()
            for at in range(len(moved)):
                moved[at] -= share * step[at]
            trial = state_at(moved, data)
            gain = gain if attempt else (best.objective - trial.objective) / promise
            if gain > 0:
                break
        if trial.objective < best.objective:
            best, damping = trial, damping * (0.3 if gain > 1 / 2 else 1.5)
            # Where a small step gained what it promised, the curvature still holds.
            is_due = is_fresh = promise > _NEAR or gain <= 1 / 2
        else:
            is_due, is_fresh, damping = not is_fresh, True, max(3.0, 8 * damping)
    count = _determined(location, best.precision[:split])
    return best.weights, best.losses, count + _determined(scale, best.precision[split:])


@_compiled
def make_up(weights: np.ndarray, data: Data, wanted: np.ndarray, root: np.ndarray) -> None:
    """Moves the linear terms in `weights` so that the location comes closest to `wanted` (rows,).

    `root` (rows,) weighs the differences.
    """
    (n_units, n_linear), inputs, background = data.layouts[0], data.inputs, data.backgrounds[0]
    pull, active = _forward(weights[: data.split], data.layouts[0], inputs, background)
    for row in range(len(pull)):
        pull[row] = (wanted[row] - pull[row]) * root[row] * root[row]
    linear = weights[n_units * (len(inputs) + 1) : data.split]
    right, moved = np.zeros(len(linear)), np.zeros(len(linear))
    _sum_terms(right[:n_linear], pull, inputs)
    _sum_terms(right[n_linear:], pull, background)
    gram = _information(linear, (0 * n_units, n_linear), inputs, background, active, root)
    _solve(_factor(gram, moved, FREE)[0], right, moved)
    for at in range(len(linear)):
        linear[at] += moved[at]

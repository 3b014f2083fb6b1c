"""Many mechanisms fitted at once, each to its own terms, and the score tests of all other terms.

    x = curve(w · lines) + other terms + products + exp(curve(v · lines) + other terms) · noise

Each curve is piecewise linear and its direction is found by Gauss-Newton, as in a projection
pursuit (Friedman and Stuetzle, 1981). The noise's density is a smoothed histogram. A variable with
two values has the mean alone, as its probability. A series of one value a row is
(mechanisms, 1, rows).
"""

from typing import NamedTuple

import torch
from torch import Tensor, inf

from fantom_cli.methods.fantom.graph import stepwise
from fantom_cli.methods.fantom.graph.bank import BASE_PRICE, Bank
from fantom_cli.methods.fantom.graph.batches import Batch
from fantom_cli.methods.fantom.graph.stepwise import eliminated, inverse_root, solved

BLOCKS = 16  # of time, over which a gain must repeat
# Quantiles at which a curve may bend. With 7, a sharp curve in quiet noise loses 3% of its links.
_KNOTS = (0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
_KNOT_ROWS = 128  # from which they are taken
_FACTORS = 4  # the weightiest lines, which may multiply
_BEND_PRICE, _PRODUCT_PRICE, _BARRED = 2.5, 6.0, 1e3  # nats
_FREEDOM = 8.0  # of Student's t, whose weights keep an outlier from deciding
_LOG_SCALES = 3.0  # the most by which the log of the noise's size departs from its mean
# The log scale is regressed on log(size + floor). The step makes up for how the floor flattens it.
_ROUGH_FLOOR, _ROUGH_STEP, _FINE_FLOOR, _FINE_STEP = 0.1, 1.2, 0.7, 1.9
_SLIP = 2e-3  # the least probability of either value of a switch
_BINS, _REACH = 128, 4.0  # of the histogram; and the mean sizes from which its bins widen


class Design:
    """`columns` (mechanisms, columns, rows), the target last, times the `root` of the weights."""

    def __init__(self, root: Tensor, *parts: Tensor) -> None:
        count = sum(part.shape[1] for part in parts)
        # A processor multiplies matrices twice as fast if their sides are multiples of 8.
        self.padded = torch.cat([*parts, root.expand(-1, -count % 8, -1)], 1).mul_(root)
        self.columns, self.root, self.count = self.padded[:, :count], root, count
        self.anchor = root.new_zeros(len(root), count, 1)  # a further row, which states a prior

    def gram(self) -> Tensor:
        sums = (self.padded @ self.padded.mT)[:, : self.count, : self.count]
        return sums.addcmul(self.anchor, self.anchor.mT)

    def leverage(self, gram: Tensor) -> Tensor:
        """(mechanisms, 1, rows) the hat matrix's diagonal."""
        root = inverse_root(stepwise.with_ridge(gram))
        return (root @ self.columns[:, :-1]).square_().sum(1, keepdim=True).nan_to_num_(0)

    def residuals(self, weights: Tensor) -> Tensor:
        return (self.columns[:, -1:] - _sum(weights, self.columns[:, :-1])).div_(self.root + 1e-12)


class SingleIndex:
    """The regression of the mean or of the log scale on the terms `x` (mechanisms, terms, rows).

    Its design holds the terms, the curve's offset, further columns `beside` them, the regimes'
    levels and the target. `n` (mechanisms,) counts the rows.
    """

    def __init__(self, x: Tensor, n_lines: int, levels: Tensor, n: Tensor, weights: Tensor) -> None:
        self.x, self.n_lines, self.levels, self.n, self.weights = x, n_lines, levels, n, weights

    def turn(self, target: Tensor, root: Tensor, beside: Tensor) -> None:
        """Refits the curve, and linearises it in the lines' weights."""
        lines, others = slice(self.n_lines), slice(self.n_lines, self.x.shape[1])
        index, rest = (_sum(self.weights[:, part], self.x[:, part]) for part in (lines, others))
        self.index = index = index.div_(_size(index))
        some = index[:, 0, :: max(1, index.shape[2] // _KNOT_ROWS)].sort()[0]
        bends = index - some[:, [int(share * some.shape[1]) for share in _KNOTS], None]
        signs = bends.sign()
        curve = Design(root, bends.abs_(), index, rest, self.levels, target)
        prices = index.new_full((len(index), curve.count - 1), -inf)
        prices[:, : len(_KNOTS)] = _BEND_PRICE
        _, heights, _ = eliminated(curve.gram(), prices, self.n)
        rises, straight = heights[:, : len(_KNOTS)], heights[:, len(_KNOTS)]
        self.bends, turning = (rises != 0).sum(1), _sum(rises, signs)
        # The curve is its tangent at each row: the index times the slope, and an offset.
        offset, is_bent = _sum(rises, bends).sub_(turning * index), self.bends[:, None, None] > 0
        slope = turning + straight[:, None, None].where(is_bent, 1)
        fitted, size = offset.addcmul(slope, index), _size(slope)
        self.slope = slope.div_(size)
        self.design = Design(root, self.x, offset, beside, self.levels, target)
        self.design.columns[:, lines] *= self.slope
        # The offset of a steep curve would keep most of its gain if all lines left. So the index
        # is held at its size, as firmly as it takes for its loss to cost that whole gain.
        centred = fitted - _mean(fitted, root.square())
        gain = centred.mul_(root).norm(dim=2, keepdim=True) * is_bent
        self.design.anchor[:, lines] = self.x[:, lines] @ index.mT * gain / size / index.shape[2]
        self.design.anchor[:, -1:] = gain

    def unweighted(self, at: int) -> Tensor:
        """(columns, rows) what each column of the design adds to one mechanism."""
        parts = self.weights[at, :, None] * self.design.columns[at, :-1]
        return parts / (self.design.root[at] + 1e-12)

    def solve(self, precision: float = 0.0) -> Tensor:
        """Fits all weights, under a prior of this `precision`. Returns the residuals."""
        self.weights = solved(self.design.gram(), precision)
        return self.design.residuals(self.weights)

    def settle(self, prices: Tensor, beside: Tensor, crowd: int = 0) -> Tensor:
        """Drops the terms and columns `beside` them that do not pay. Returns the residuals."""
        count, free = prices.shape[1], torch.full_like(self.levels[..., 0], -inf)
        listed = torch.cat([prices, free[:, :1], beside.expand(len(prices), -1), free], 1)
        kept, self.weights, t = eliminated(self.design.gram(), listed, self.n, crowd)
        self.kept, self.t = kept[:, :count], t[:, :count]  # (mechanisms, terms)
        self.paid = (kept * listed.clamp(min=0)).sum(1) + _BEND_PRICE * self.bends
        self.paid -= (kept[:, :crowd].sum(1) + 1.0).lgamma()
        return self.design.residuals(self.weights)


class Fits(NamedTuple):
    mean: SingleIndex
    spread: SingleIndex  # beside its terms stand the bank's volatility, and the mean's index
    residuals: Tensor
    scale: Tensor
    blocks: Tensor  # (mechanisms, BLOCKS) the log-likelihood's parts
    scores: Tensor  # (mechanisms, 4, rows) for a term in either curve, and beside either

    @property
    def evidence(self) -> Tensor:
        return (self.blocks.sum(1) - self.mean.paid - self.spread.paid).nan_to_num(-1e30)


def fit(batch: Batch, seen: Tensor | None = None) -> Fits:
    """Fits the mean and the scale in turn, twice. `seen` (mechanisms, rows) may weigh the rows."""
    bank, variables, terms, n_lines = batch.bank, batch.variables, batch.terms, batch.n_lines
    x, y = bank.columns[terms], bank.targets[variables][:, None]
    seen = (bank.seen[variables] if seen is None else seen)[:, None]
    prices, lines = bank.prices[variables[:, None], terms].clamp(max=_BARRED), x[:, :n_lines]
    n, levels = seen.sum((1, 2)), bank.levels.expand(len(y), -1, -1)

    def guides() -> Tensor:
        index = mean.index
        return torch.cat([bank.volatility[variables], index, index.clamp(-1, 1), index.abs()], 1)

    # The start leaves out the curves of single readings, which would take the index's place,
    # and gives less weight to far rows, where a curve may have levelled off.
    leverage = lines.square().sum(1, keepdim=True)
    root = leverage.add_(leverage.mean(2, keepdim=True) / 2 + 0.1).rsqrt_().mul_(seen)
    design = Design(root, x, levels, y)
    gram, barred = design.gram(), torch.cat([bank.curves[terms] * 1e9, 0 * levels[..., 0]], 1)
    mean = SingleIndex(x, n_lines, levels, n, solved(gram, barred))
    residuals = design.residuals(mean.weights)
    # A row that the mean can fit exactly tells nothing of the noise's size (Verbyla, 1993).
    telling = (1 - design.leverage(gram)).clamp_(min=0.01).sqrt_().mul_(seen)
    sizes = _log_sizes(residuals / (telling + 1e-6), seen, _ROUGH_FLOOR)
    gram[..., -1:] = design.columns @ (sizes * root).mT
    spread = SingleIndex(x, n_lines, levels, n, solved(gram, barred))
    logs = _centred(_sum(spread.weights[:, : x.shape[1]], x).clamp_(-1, 1), seen)

    mean.turn(y, _student(residuals, logs.exp(), seen), x[:, :0])
    residuals = mean.solve()
    sizes = logs + _ROUGH_STEP * _log_sizes(residuals / logs.exp(), seen, _ROUGH_FLOOR)
    spread.turn(sizes, telling, guides())
    logs = _centred(sizes - spread.solve(5.0), seen)

    products = _products(lines, mean.weights[:, :n_lines])
    mean.turn(y, _student(residuals, logs.exp(), seen), products)
    residuals = mean.settle(prices, n.new_full(products.shape[1:2], _PRODUCT_PRICE), n_lines)
    sizes = logs + _FINE_STEP * _log_sizes(residuals / logs.exp(), seen, _FINE_FLOOR)
    spread.turn(sizes, telling, beside := guides())
    asked = n.new_full(beside.shape[:2], BASE_PRICE)
    asked[:, 2:].masked_fill_(~mean.kept[:, :n_lines].any(1, keepdim=True), _BARRED)
    is_binary, prices = bank.is_binary[variables, None], prices.where(~mean.kept, _BEND_PRICE)
    left = spread.settle(prices.masked_fill(is_binary, _BARRED), asked)
    scale = (logs := _centred(sizes - left, seen)).exp()

    parts = _log_density(residuals / scale, seen) - logs
    if is_binary.any():
        chances = _log_chance(y, y - residuals, bank.bounds[variables])
        parts = chances.where(is_binary[:, None], parts)
    pull = _student(residuals, scale, seen).square_().mul_(residuals)
    scores = torch.cat([pull * mean.slope, left * spread.slope, pull, left], 1)
    return Fits(mean, spread, residuals, scale, block_sums(parts.mul_(seen)[:, 0]), scores)


def screened(bank: Bank, scores: Tensor, terms: Tensor) -> Tensor:
    """(mechanisms, kinds, columns) score tests with White's variance, given the `terms`."""
    scores = scores - scores.mean(2, keepdim=True)
    pulls, variances = scores @ bank.columns.T, scores.square() @ bank.squares.T
    root = inverse_root(stepwise.submatrices(bank.gram, terms, bank.n_rows))
    across = root @ bank.gram[terms]
    pulls -= pulls.take_along_dim(terms[:, None], 2) @ root.mT @ across
    free = (1 - across.square().sum(1, keepdim=True) / bank.n_rows).clamp(min=0)
    return (pulls * (variances * (free + 30 * stepwise.RIDGE) + 1e-12).rsqrt()).nan_to_num_(0, 0, 0)


def block_sums(values: Tensor) -> Tensor:
    """(..., BLOCKS) the sums of `values` (..., rows) over blocks of time."""
    padded = torch.nn.functional.pad(values, (0, -values.shape[-1] % BLOCKS))
    return padded.unflatten(-1, (BLOCKS, -1)).sum(-1)


def _sum(weights: Tensor, columns: Tensor) -> Tensor:
    return weights[:, None] @ columns


def _size(values: Tensor) -> Tensor:
    return values.norm(dim=2, keepdim=True) * values.shape[2] ** -0.5 + 1e-9


def _mean(values: Tensor, seen: Tensor) -> Tensor:
    return (values * seen).sum(2, keepdim=True) / seen.sum(2, keepdim=True)


def _centred(logs: Tensor, seen: Tensor) -> Tensor:
    return (logs - _mean(logs, seen)).mul_(seen).clamp_(-_LOG_SCALES, _LOG_SCALES)


def _sizes(noise: Tensor, seen: Tensor) -> Tensor:
    """The absolute values, in units of their mean."""
    return (sizes := noise.abs()).div_(_mean(sizes, seen) + 1e-12)


def _log_sizes(noise: Tensor, seen: Tensor, floor: float) -> Tensor:
    """The working response for the log scale. A low `floor` reaches far, a high one is precise."""
    return _sizes(noise, seen).add_(floor).log_()


def _student(residuals: Tensor, scale: Tensor, seen: Tensor) -> Tensor:
    """The roots of the rows' weights under Student's t."""
    squares = _sizes(residuals / scale, seen).square_()
    return squares.mul_(1 / (1.5 * _FREEDOM)).add_(1).rsqrt_().mul_(seen).div_(scale)


def _products(lines: Tensor, weights: Tensor) -> Tensor:
    sizes, places = weights.abs().topk(min(lines.shape[1], _FACTORS))
    factors = lines.take_along_dim(places[..., None], 1)
    return torch.cat([factors[:, :k] * factors[:, k : k + 1] for k in range(sizes.shape[1])], 1)


def _log_chance(y: Tensor, mean: Tensor, bounds: Tensor) -> Tensor:
    """Bernoulli's log-likelihood, as a density over the step by which `y` was dithered."""
    low, step = bounds[:, :1, None], bounds.diff()[..., None] + 1e-12
    chance = ((mean - low) / step).clamp(_SLIP, 1 - _SLIP)
    return (chance.where(y > low + step / 2, 1 - chance) / step).log()


def _log_density(noise: Tensor, seen: Tensor) -> Tensor:
    """The log of a kernel density estimate, made on a scale that draws the tails in."""
    size, last = _mean(noise.abs(), seen) * _REACH + 1e-12, _BINS - 1.001
    shrink = (noise := noise / size).square().add_(1).rsqrt_()
    place = noise.mul_(shrink).add_(1).mul_(last / 2).nan_to_num_(0).clamp_(0, last)
    part = place.sub_(low := place.long())
    counts = noise.new_zeros(len(noise), 1, _BINS)
    counts.scatter_add_(2, low, (1 - part) * seen).scatter_add_(2, low + 1, part * seen)
    bins = torch.arange(_BINS, device=noise.device)
    width = 0.6 * _BINS / _REACH * noise.shape[2] ** -0.3
    kernel = ((bins - bins[:, None]) / width).square().clamp(max=60).mul(-0.5).softmax(1)
    logs = (counts @ kernel / counts.sum(2, keepdim=True) * (_BINS / 2) + 1e-4).log()
    return logs.gather(2, low).lerp_(logs.gather(2, low + 1), part) + 3 * shrink.log() - size.log()

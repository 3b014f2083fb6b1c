"""The posterior's input: what the search knows of each ordered pair, in numbers without a unit.

The shipped posterior was trained on exactly these numbers. Their factors bring each to about 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fantom_cli.core.graph import reachable
from fantom_cli.methods.fantom.graph.bank import PER_SOURCE, SHAPES, SPANS, Bank, unit
from fantom_cli.methods.fantom.graph.batches import Batch, Node, batches, requests_for
from fantom_cli.methods.fantom.graph.excerpt import NEAR_LAGS
from fantom_cli.methods.fantom.graph.fits import BLOCKS, SingleIndex, block_sums, fit, screened
from fantom_cli.methods.fantom.graph.search import Search, fitted
from fantom_cli.methods.fantom.graph.stepwise import with_ridge


class Statistics(NamedTuple):
    """The statistics of every variable's mechanism in one bank."""

    t: Tensor  # (variables, 2, columns) in the mean and the scale: to drop a term, or to add it
    kept: Tensor  # (variables, 2, columns)
    links: Tensor  # (effect, cause, features) of all a cause's terms together
    residuals: Tensor  # (variables, rows)
    scale: Tensor  # (variables, rows)
    forms: Tensor  # (variables, 4) bends of either curve, the weight of bursts, the evidence a row


def mechanisms(bank: Bank, terms: Sequence[Sequence[int]]) -> Statistics:
    """Refits each variable on its `terms`, in the rows where those were really read."""
    parts, order = [], []
    for batch in batches(requests_for(bank, terms)):
        fits = fit(batch, seen := batch.completeness())
        t = screened(bank, fits.scores, batch.terms)
        t = t[:, 2:].where(t[:, 2:].abs() > t[:, :2].abs() * bank.lines, t[:, :2])
        kept = torch.stack([fits.mean.t, fits.spread.t], 1)
        kept = torch.zeros_like(t).scatter_(2, batch.terms[:, None].expand_as(kept), kept)
        bursts = fits.spread.weights[:, batch.terms.shape[1] + 1 :][:, :2].sum(1)
        forms = [fits.mean.bends, fits.spread.bends, bursts, fits.evidence / seen.sum(1)]
        noise = fits.residuals[:, 0], fits.scale[:, 0], torch.stack(forms, 1)
        links = torch.cat([_links(batch, fits.mean), _links(batch, fits.spread)], 2)
        parts.append((kept.where(kept != 0, t), kept != 0, links, *noise))
        order.append(batch.variables)
    places = torch.cat(order).argsort()
    found = Statistics(*(torch.cat(field)[places] for field in zip(*parts, strict=True)))
    return found._replace(links=torch.cat([found.links, _worths(bank, terms)], 2))


def evidence(bank: Bank, found: Statistics, search: Search) -> list[Tensor]:
    """The features of the pairs (cause, effect, features), and of the nodes (variables, ...)."""
    d, noise, alone = bank.n_variables, found.residuals / found.scale, bank.alone
    levels, ranks, before = (bank.columns[at : bank.n_near : PER_SOURCE] for at in (0, 1, SHAPES))
    past, blanket = bank.regressed(bank.lags > 0), bank.regressed(bank.lags >= 0)
    tests = [*found.t.unbind(1), alone.t, past.t, blanket.t, 1.0 * found.kept.any(1)]
    reach, allowed = reachable(present := search.present()), bank.offer.allowed
    flags = [np.eye(d), allowed[0], allowed[1], reach, (1.0 * present) @ reach > 0]
    planes = [*map(bank.tensor, [*flags, *_margins(search, present)]), *bank.echoes]
    planes += _granger(levels, before)
    for series in (levels, ranks, alone.residuals, past.residuals, noise):
        planes += _of_pairs(series)
    by_effect = torch.cat([*(_by_lag(bank, t) for t in tests), found.links], 2)
    pairs = torch.cat([by_effect.transpose(0, 1), torch.stack(planes, 2)], 2)

    nodes = [*_of_columns(levels), *_of_columns(noise)[:5], *_of_columns(alone.residuals)[:5]]
    nodes += [(model.residuals.std(1) + 1e-3).log() for model in (alone, past, blanket, found)]
    nodes += [found.t[:, 0, terms].square().sum(1).sqrt() for terms in (bank.trend, bank.waves)]
    nodes += [*found.forms.T, found.scale.log().std(1), 10 * (1 - bank.seen.mean(1))]
    counts = [bank.n_values / bank.n_rows, bank.n_rows / 500, min(d, 40) / 8, len(bank.levels)]
    nodes += [*bank.tensor(np.log(np.broadcast_arrays(*counts)))]
    both = pairs, torch.stack(nodes, 1)
    return [features.nan_to_num(0, 0, 0).arcsinh().clamp(-10, 10).half() for features in both]


def _by_lag(bank: Bank, t: Tensor) -> Tensor:
    """(effect, cause, 10) summarises `t` (effect, columns).

    It has the line and the clearest curve at each near lag, the clearest running mean, and the
    clearest longer delay.
    """
    near = t[:, : bank.n_near].unflatten(1, (-1, PER_SOURCE))
    shapes, means = near[..., : -len(SPANS)].unflatten(2, (-1, SHAPES)), near[..., -len(SPANS) :]
    sources = bank.places(bank.sources[bank.far]).expand(len(t), -1)
    far = torch.zeros_like(near[..., 0]).scatter_reduce_(1, sources, t[:, bank.far].abs(), "amax")
    slow = torch.stack([means.abs().amax(2), far], 2)
    return torch.cat([shapes[..., 0], shapes[..., 1:].abs().amax(3), slow], 2)


def _links(batch: Batch, part: SingleIndex) -> Tensor:
    """(mechanisms, causes, 8) Wald's tests of all a cause's terms, and their effect's size."""
    bank, count, design, weights = batch.bank, batch.terms.shape[1], part.design, part.weights
    kept, columns = weights != 0, design.columns[:, :-1]
    residuals = design.columns[:, -1:] - weights[:, None] @ columns
    deviation = residuals.norm(dim=2, keepdim=True) * bank.n_rows**-0.5 + 1e-9
    gram = design.gram()
    gram[:, :-1, :-1] *= kept[:, None] & kept[..., None]
    covariance = torch.linalg.inv(with_ridge(gram))[:, :count]
    sources = bank.places(bank.sources)[batch.terms]
    same = sources[:, None] == sources[..., None]
    pulls = torch.linalg.solve(covariance[..., :count] * same, weights[:, :count, None].double())
    # For each term, the part of its cause's effect that no other column could have taken.
    effect = ((same * pulls.mT) @ (covariance * kept[:, None])).float() @ columns / deviation
    nats, scores = effect.square().sum(2), effect * residuals / deviation
    blocks = block_sums(scores + effect.square())
    errors = scores.norm(dim=2), block_sums(scores).norm(dim=2), blocks.std(2) * BLOCKS**0.5
    features = [nats.sqrt(), *(nats / (error + 1e-6) for error in errors)]
    features += [3 * (blocks > 0).float().mean(2), 10 * (nats / bank.n_rows).sqrt()]
    features += [10 * nats.square() / (effect.square().square().sum(2) + 1e-9) / bank.n_rows]
    features += [10 * (same.float() @ weights[:, :count, None])[..., 0]]
    found = torch.stack(features, 2)
    whole = found.new_zeros(len(found), bank.n_variables + 1, len(features))
    places = (sources % whole.shape[1])[..., None].expand_as(found)
    return whole.scatter_reduce_(1, places, found, "mean", include_self=False)[:, :-1]


def _worths(bank: Bank, terms: Sequence[Sequence[int]]) -> Tensor:
    """(effect, cause, 3) what a mechanism loses when it is fitted again without each cause."""
    wholes = requests_for(bank, terms)
    lessened = {
        (effect, cause): Node(bank, effect).request(t for t in kept if bank.sources[t] != cause)
        for effect, kept in enumerate(terms)
        for cause in {*bank.sources[list(kept)].tolist()} - {-1}
    }
    found = {request: outcome for request, outcome, _ in fitted([*wholes, *lessened.values()])}
    worths = np.zeros((len(terms), len(terms), 3))
    for (effect, cause), request in lessened.items():
        whole, rest = found[wholes[effect]], found[request]
        worths[effect, cause] = _margin(whole.evidence - rest.evidence, whole.blocks - rest.blocks)
    return bank.tensor(worths)


def _margin(gain: float, blocks: np.ndarray) -> tuple[float, float, float]:
    """The evidence, the log-likelihood, and how steadily over time it was gained."""
    return gain / 3, blocks.sum() / 3, gain / (blocks.std() * BLOCKS**0.5 + 1e-6)


def _margins(search: Search, present: np.ndarray) -> np.ndarray:
    """(4, cause, effect) by how much each link within a row beats its best reversal."""
    margins = np.zeros((4, *present.shape))
    for turn, (gain, blocks, _) in sorted(search.reversals.items(), key=lambda item: item[1].gain):
        margins[:, turn[0][0], turn[1][0]] = 1, *_margin(gain, blocks)
    return margins * present


def _granger(now: Tensor, before: Tensor) -> list[Tensor]:
    """The t of a ridge regression on all last readings, and the asymmetry of lag-1 correlations."""
    n, moves = now.shape[1], now - before
    ridge = 0.01 * n * torch.eye(len(now), device=now.device)
    inverse = torch.linalg.inv(before @ before.T + ridge)
    slopes, lead = inverse @ (before @ moves.T), (before @ now.T).abs() / n
    errors = inverse.diagonal().sqrt()[:, None] * (moves - slopes.T @ before).std(1) + 1e-9
    return [slopes / errors, 50 * (lead - lead.T)]


def _of_pairs(series: Tensor) -> list[Tensor]:
    """Correlations: plain, partial and of sizes. Then asymmetries (Hyvärinen and Smith, 2013)."""
    n, z = series.shape[1], unit(unit(series).clamp(-6, 6))
    r, size, skew = z @ z.T / n, unit(z.abs()), (z.square() * z).mean(1).sign()
    precision = torch.linalg.inv(r + 0.01 * torch.eye(len(r), device=r.device))
    partial = -precision * precision.diagonal().outer(precision.diagonal()).rsqrt()
    third, bent = z.square() @ z.T / n * skew, z @ (z / (1 + z.abs())).T / n
    skews = 20 * r * skew[:, None] * skew * (third - third.T)
    return [10 * r, 10 * partial, 10 * size @ size.T / n, skews, 100 * r * (bent - bent.T)]


def _of_columns(series: Tensor) -> list[Tensor]:
    """Three autocorrelations, the skewness, the kurtosis, and the share of repeated values."""
    z = unit(series)
    memory = [3 * (z[:, lag:] * z[:, :-lag]).mean(1) for lag in (1, 2, NEAR_LAGS**2)]
    shape = [(z.square() * z).mean(1), z.square().square().mean(1) - 3]
    return [*memory, *shape, 3 * (z.diff() == 0).float().mean(1)]

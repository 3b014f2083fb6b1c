"""Choosing columns on Gram matrices, for many regressions at once. Gains are in nats."""

import torch
from torch import Tensor

RIDGE = 3e-6  # of a column's sum of squares: Gram matrices are summed in single precision


def solved(gram: Tensor, prior: Tensor | float = 0.0) -> Tensor:
    """(regressions, columns) from `gram` (regressions, columns + 1, columns + 1), target last."""
    return torch.linalg.solve(with_ridge(gram, prior), gram[:, :-1, -1].double()).float()


def eliminated(gram: Tensor, prices: Tensor, n_rows: Tensor, crowd: int = 0) -> list[Tensor]:
    """Backward elimination of the columns that gain less than their `prices`.

    Of the first `crowd` columns, whose prices are finite, the k-th that stays costs log k less.
    Returns which columns stay, their weights and their t. Each is (regressions, columns).
    """
    inverse, pulls = torch.linalg.inv(with_ridge(gram)), gram[:, :-1, -1:].double()
    weights, total = inverse @ pulls, gram[:, -1, -1].double()
    left = (total - (weights * pulls).sum((1, 2))).clamp(min=RIDGE * total + 1e-9)
    kept = gram.diagonal(0, 1, 2)[:, :-1] > 0
    noise = (left / (n_rows - kept.sum(1)).clamp(min=1))[:, None]
    table = torch.cat([inverse, weights], 2)
    variances, weights = table.diagonal(0, 1, 2), table[..., -1]
    # Few and plain operations, since starting one takes longer than its arithmetic.
    credits = (-2 * prices * noise).where(kept, torch.inf)
    staying = credits[:, :crowd].isfinite().sum(1, keepdim=True).double()
    crowded = 2 * noise * (torch.arange(kept.shape[1], device=gram.device) < crowd)
    while True:
        worth = credits.addcdiv(weights * weights, variances.abs().clamp_min_(1e-30))
        if crowd:
            worth.addcmul_(crowded, staying.clamp_min(1).log_())
        worth, weakest = worth.min(1, keepdim=True)
        if not (leaves := worth < 0).any():
            break
        row = table.gather(1, weakest.unsqueeze(2).expand(-1, 1, table.shape[2]))
        pivot = variances.gather(1, weakest).where(leaves, torch.inf)
        table.addcmul_(row.narrow(2, 0, kept.shape[1]).mT / pivot.unsqueeze(2), row, value=-1)
        credits.scatter_add_(1, weakest, worth.zero_().masked_fill_(leaves, torch.inf))
        if crowd:
            staying.add_(leaves.logical_and_(weakest < crowd), alpha=-1)
    kept = kept & (credits.isfinite() | prices.isinf())
    t = weights * kept * (variances.abs() * noise + 1e-30).rsqrt()
    return [kept, (weights * kept).float(), t.float()]


def forward(
    gram: Tensor, pulls: Tensor, totals: Tensor, prices: Tensor, n_rows: Tensor, most: int
) -> tuple[Tensor, Tensor]:
    """Forward selection among the columns of one `gram`, for targets with these `pulls` on them.

    Returns the chosen columns (targets, steps), padded with the last column, which must be empty;
    and each other column's t (targets, columns).
    """
    every, empty = torch.arange(len(pulls), device=gram.device), len(gram) - 1
    factor = gram.new_empty(len(pulls), most, len(gram))
    spread, pulls, left = gram.diagonal().repeat(len(pulls), 1), pulls.clone(), totals.clone()
    floor, chosen = 10 * RIDGE * gram.diagonal().max(), []
    for step in range(most + 1):
        t = pulls * ((n_rows - step).clamp(min=1) / left)[:, None].sqrt() * (spread + floor).rsqrt()
        gain, best = (t.square() / 2 - prices).max(1)
        if step == most or not (gain > 0).any():
            break
        chosen.append(best := best.where(gain > 0, empty))
        root = (spread[every, best] + floor).rsqrt()[:, None]
        known = factor[every, :step, best][:, None] @ factor[:, :step]
        factor[:, step] = new = (gram[best] - known[:, 0]) * root
        part = pulls[every, best][:, None] * root
        pulls.addcmul_(new, part, value=-1)
        spread.addcmul_(new, new, value=-1).clamp_(min=0)
        left = (left - part[:, 0].square()).clamp(min=RIDGE * totals)
    return torch.stack([*chosen, torch.full_like(every, empty)], 1), t


def with_ridge(gram: Tensor, prior: Tensor | float = 0.0) -> Tensor:
    """The Gram matrices without their targets, in double precision and never singular."""
    square = gram[:, :-1, :-1].double()
    square.diagonal(0, 1, 2).mul_(1 + RIDGE).add_(prior + 1e-6)
    return square


def submatrices(gram: Tensor, terms: Tensor, n_rows: int) -> Tensor:
    """(regressions, terms, terms) likewise, from one `gram` of standardised columns."""
    blocks = gram[terms[..., None], terms[:, None]].double()
    blocks.diagonal(0, 1, 2).add_(10 * RIDGE * n_rows)
    return blocks


def inverse_root(matrices: Tensor) -> Tensor:
    """The inverses of their Cholesky factors, in single precision."""
    return torch.linalg.inv_ex(torch.linalg.cholesky_ex(matrices)[0])[0].float()

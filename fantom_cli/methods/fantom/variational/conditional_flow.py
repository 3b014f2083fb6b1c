"""The conditional spline flow of Eq. 5: every row has its own spline, made from the parents.

A row falls in one bin of many, so only that bin's corners and slopes are worked out.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from fantom_cli.methods.fantom.variational.noise import AffineNormal
from fantom_cli.methods.fantom.variational.recipe import SPLINE_FLOOR
from fantom_cli.methods.fantom.variational.shared_network import TemporalGraphNetwork


class ConditionalSplineNoise(nn.Module):
    """With `first_lag` 1, parents at lag 0 do not shape the noise, as in Rhino."""

    def __init__(
        self, shape: tuple[int, int, int], bins: int, bound: float, first_lag: int = 0
    ) -> None:
        """`shape` is (models, lags, variables)."""
        super().__init__()
        n_models, _, n_variables = shape
        self.bins, self.bound = bins, bound
        hidden = max(4 * n_variables, 64)
        self.network = TemporalGraphNetwork(shape, hidden, 3 * bins - 1, first_lag)
        self.output_scale = nn.Parameter(torch.full((n_models, 1, 3 * bins - 1), 1e-3))
        self.base = AffineNormal(n_models, n_variables)

    def forward(self, residuals: Tensor, windows: Tensor, graph: Tensor) -> Tensor:
        values, log_slope = self.transform(residuals, windows, graph)
        return self.base(values) + log_slope

    def transform(self, residuals: Tensor, windows: Tensor, graph: Tensor) -> tuple[Tensor, Tensor]:
        """The spline and the log of its slope, each (models, variables, rows).

        Beyond the bound it is the identity.
        """
        features = self.network(windows, graph).flatten(1, 2)
        weight, bias = (self.output_scale * part for part in self.network.psi.last.folded())
        sizes, slopes = slice(2 * self.bins), slice(2 * self.bins, None)
        logits = torch.baddbmm(bias[..., sizes], features, weight[..., sizes])
        position = (residuals.flatten(1) / (2 * self.bound) + 0.5).clamp(0, 1)
        corner, size, index = FindBin.apply(logits.unflatten(2, (2, self.bins)), position)
        ends = _slopes_at_ends(features, weight[..., slopes], bias[..., slopes], index)
        height, log_slope = _rational_quadratic(position, corner, size, ends)
        inside = residuals.abs() < self.bound
        values = self.bound * (2 * height.view_as(residuals) - 1)
        return values.where(inside, residuals), log_slope.view_as(residuals) * inside


class FindBin(torch.autograd.Function):
    """The bin of the unit square's spline that holds `position` (...).

    `logits` is (..., 2, bins), of the widths and the heights. Returns the bin's lower left corner
    and its size, each (..., 2), and its index. The gradient is written out, because autograd
    would build several arrays as large as `logits` to return four numbers a row.
    """

    @staticmethod
    def forward(context: Any, logits: Tensor, position: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        bins = logits.shape[-1]
        least = min(SPLINE_FLOOR, 0.5 / bins)
        free = 1 - least * bins
        shares = logits.softmax(-1)
        right_ends = (shares[..., 0, :] + least / free).cumsum_(-1)
        index = torch.searchsorted(right_ends, position[..., None] / free).clamp_(max=bins - 1)
        is_before = shares.new_ones(bins, bins).tril_(-1)
        earlier = shares * nn.functional.embedding(index, is_before)
        pair = index[..., None].expand(*shares.shape[:-1], 1)
        before, within = earlier.sum(-1), shares.gather(-1, pair)[..., 0]
        context.save_for_backward(shares, earlier, pair, before, within)
        context.free = free
        return free * before + least * index, free * within + least, index[..., 0]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        shares, earlier, pair, before, within = context.saved_tensors
        of_corner, of_size = (context.free * gradient for gradient in gradients[:2])
        gradient = shares * -(of_corner * before + of_size * within)[..., None]
        gradient.addcmul_(earlier, of_corner[..., None])
        return gradient.scatter_add_(-1, pair, (of_size * within)[..., None]), None


def _slopes_at_ends(features: Tensor, weight: Tensor, bias: Tensor, index: Tensor) -> Tensor:
    """(models, rows, 2) at both ends of bin `index`, from the layer that gives the inner knots'."""
    n_models, _, n_inner = weight.shape
    first_knot = (n_inner + 2) * torch.arange(n_models, device=index.device)[:, None]
    knots = torch.stack([first_knot + index, first_knot + index + 1], dim=-1)

    def of_knots(inner: Tensor) -> Tensor:
        table = nn.functional.pad(inner, (1, 1)).mT.flatten(0, 1).contiguous()
        return table.index_select(0, knots.flatten()).view(*knots.shape, -1)

    outputs = (of_knots(weight) * features[:, :, None]).sum(3) + of_knots(bias)[..., 0]
    unit = math.log(math.expm1(1 - SPLINE_FLOOR))  # so that an output of 0 is a slope of 1
    return SPLINE_FLOOR + nn.functional.softplus(outputs + unit)


def _rational_quadratic(
    position: Tensor, corner: Tensor, size: Tensor, slopes: Tensor
) -> tuple[Tensor, Tensor]:
    """The curve within one bin and the log of its slope (Durkan et al., 2019)."""
    (left, bottom), (width, height) = corner.unbind(-1), size.unbind(-1)
    first, last = slopes.unbind(-1)
    along, mean_slope = ((position - left) / width).clamp(0, 1), height / width
    early, middle, late = (1 - along).square(), along * (1 - along), along.square()
    denominator = mean_slope + (first + last - 2 * mean_slope) * middle
    slope = (first * early + 2 * mean_slope * middle + last * late) * (
        mean_slope / denominator
    ) ** 2
    return bottom + height * (mean_slope * late + first * middle) / denominator, slope.log()

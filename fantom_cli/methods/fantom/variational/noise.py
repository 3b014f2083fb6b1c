"""Noise models that do not look at the parents.

Each takes residuals (models, variables, rows), with the windows and the graph that a conditional
model needs, and returns log-densities of the same shape.
"""

import math

import torch
from torch import Tensor, nn
from zuko.transforms import MonotonicRQSTransform

from fantom_cli.methods.fantom.variational.recipe import SPLINE_FLOOR


def normal_log_density(values: Tensor) -> Tensor:
    return -0.5 * (values.square() + math.log(2 * math.pi))


class GaussianNoise(nn.Module):
    def forward(self, residuals: Tensor, windows: Tensor, graph: Tensor) -> Tensor:
        return normal_log_density(residuals)


class AffineNormal(nn.Module):
    """The affine map that closes the paper's flows, and the standard normal behind it."""

    def __init__(self, n_models: int, n_variables: int) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(n_models, n_variables, 1))
        self.log_scale = nn.Parameter(torch.zeros(n_models, n_variables, 1))

    def forward(self, values: Tensor) -> Tensor:
        return normal_log_density((values - self.shift) * (-self.log_scale).exp()) - self.log_scale


class RowSharedSpline(MonotonicRQSTransform):
    """zuko's spline, with knots (..., bins) shared by all rows of its input (..., rows).

    The general class copies the knots for every row, which costs several times as much.
    """

    @staticmethod
    def searchsorted(seq: Tensor, value: Tensor) -> Tensor:
        return torch.searchsorted(seq.detach(), value.detach().contiguous())

    def bin(self, k: Tensor) -> tuple[Tensor, ...]:
        inside = (k >= 0) & (k < self.bins)
        knots = (self.horizontal, self.vertical, self.derivatives)
        slopes = self.vertical.diff() / self.horizontal.diff()
        ends = [end for knot in knots for end in (knot[..., :-1], knot[..., 1:])]
        table = torch.stack([*ends, slopes])
        return inside, *table.gather(-1, k.clamp(0, self.bins - 1).expand(7, *k.shape)).unbind()


class SplineNoise(nn.Module):
    """A rational-quadratic spline per variable, which maps the residual to a standard normal.

    With `affine` it is the paper's non-Gaussian noise, whose first map is the mechanism's own.
    """

    def __init__(self, n_models: int, n_variables: int, bins: int, bound: float, affine: bool):
        super().__init__()
        self.bins, self.bound = bins, bound
        self.knots = nn.Parameter(torch.zeros(n_models, n_variables, 3 * bins - 1))
        self.base = AffineNormal(n_models, n_variables) if affine else normal_log_density

    def forward(self, residuals: Tensor, windows: Tensor, graph: Tensor) -> Tensor:
        normal, log_slope = self.transform(residuals, windows, graph)
        return self.base(normal) + log_slope

    def transform(self, residuals: Tensor, windows: Tensor, graph: Tensor) -> tuple[Tensor, Tensor]:
        """The spline and the log of its slope."""
        knots = self.knots.split(self.bins, dim=-1)
        spline = RowSharedSpline(*knots, bound=self.bound, slope=SPLINE_FLOOR)
        return spline.call_and_ladj(residuals)

"""Every mechanism with every noise is a density of its parents alone."""

from itertools import product
from typing import get_args

import pytest
import torch

from fantom_cli.core.knowledge import Knowledge
from fantom_cli.methods.fantom.settings import EngineSettings, Mechanism, Noise
from fantom_cli.methods.fantom.variational.model import StructuralModel

MODELS, LAGS, VARIABLES = 2, 3, 3
EVERY_MODEL = pytest.mark.parametrize(
    ("mechanism", "noise"), list(product(get_args(Mechanism), get_args(Noise)))
)


def random_model(mechanism, noise, max_lag=LAGS - 1):
    """In double precision and far from its start, where most layers are zero or the identity."""
    torch.manual_seed(0)
    settings = EngineSettings(refine=False, mechanism=mechanism, noise=noise, hidden=6)
    model = StructuralModel(MODELS, Knowledge().constraints("abc", max_lag), settings).double()
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def random_graph():
    graph = (torch.rand(MODELS, LAGS, VARIABLES, VARIABLES) < 0.5).double()
    graph[:, 0] = graph[:, 0].triu(1)
    return graph


def random_windows(n_rows, n_lags=LAGS):
    return torch.randn(MODELS, n_rows, n_lags, VARIABLES, dtype=torch.float64)


def influence(function, windows):
    """(models, lags, cause, effect) booleans, for a `function` giving (models, effect, rows)."""
    slopes = torch.autograd.functional.jacobian(lambda x: function(x).sum((0, 2)), windows)
    return slopes.ne(0).any(2).permute(1, 2, 3, 0)


@EVERY_MODEL
@torch.no_grad()
def test_the_density_integrates_to_one(mechanism, noise):
    model, graph = random_model(mechanism, noise), random_graph()
    grid = torch.linspace(-4.5, 4.5, 2001, dtype=torch.float64).sinh()
    windows = random_windows(1).repeat(1, len(grid), 1, 1)
    windows[:, :, 0, 2] = grid
    density = model.log_density(windows, graph)[:, 2].exp()
    assert torch.trapezoid(density, grid).tolist() == pytest.approx([1, 1], abs=3e-3)


@EVERY_MODEL
def test_only_parents_move_the_mean_and_the_noise(mechanism, noise):
    model, graph, windows = random_model(mechanism, noise), random_graph(), random_windows(4)
    residuals = torch.randn(MODELS, VARIABLES, 4, dtype=torch.float64)
    parents = graph.bool()
    nothing, lagged = torch.zeros_like(parents), parents & (torch.arange(LAGS) > 0)[:, None, None]
    of_scale = parents if mechanism == "per_variable" else nothing
    of_shape = {"conditional_spline": parents, "lagged_spline": lagged}.get(noise, nothing)
    assert influence(lambda x: model.mechanism(x, graph)[0], windows).equal(parents)
    assert influence(lambda x: model.mechanism(x, graph)[1], windows).equal(of_scale)
    assert influence(lambda x: model.noise(residuals, x, graph), windows).equal(of_shape)


@pytest.mark.parametrize("noise", [noise for noise in get_args(Noise) if noise != "gaussian"])
def test_the_log_determinant_matches_autograd(noise):
    flow = random_model("shared", noise).noise
    residuals = torch.randn(MODELS, VARIABLES, 50, dtype=torch.float64) * 0.7 * flow.bound
    assert (residuals.abs() > flow.bound).any()
    values, log_slope = flow.transform(
        residuals.requires_grad_(), random_windows(50), random_graph()
    )
    (slope,) = torch.autograd.grad(values.sum(), residuals)
    assert log_slope.abs().max() > 0.1
    torch.testing.assert_close(log_slope, slope.log())


@EVERY_MODEL
def test_models_share_no_parameter_and_keep_theirs_first(mechanism, noise):
    model = random_model(mechanism, noise)
    model.log_density(random_windows(4), random_graph())[1].sum().backward()
    for parameter in [*model.mechanism.parameters(), *model.noise.parameters()]:
        assert not parameter.grad.reshape(MODELS, -1)[0].any()


@EVERY_MODEL
def test_a_model_without_lags_has_a_density(mechanism, noise):
    model = random_model(mechanism, noise, max_lag=0)
    density = model.log_density(random_windows(4, n_lags=1), random_graph()[:, :1])
    assert density.shape == (MODELS, VARIABLES, 4) and density.isfinite().all()

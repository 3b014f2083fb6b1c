"""The shortcuts in the paper's networks change no number."""

import pytest
import torch
from torch.nn.functional import layer_norm, leaky_relu, pad, softplus
from zuko.transforms import MonotonicRQSTransform

from fantom_cli.methods.fantom.variational.conditional_flow import ConditionalSplineNoise, FindBin
from fantom_cli.methods.fantom.variational.noise import RowSharedSpline
from fantom_cli.methods.fantom.variational.shared_network import SharedNetwork

MODELS, ROWS, LAGS, VARIABLES = 2, 5, 2, 3
MIN_BIN = MIN_SLOPE = 1e-3


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def shaken(module):
    for parameter in module.double().parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    windows = torch.randn(MODELS, ROWS, LAGS, VARIABLES, dtype=torch.float64)
    return module, windows, torch.rand(MODELS, LAGS, VARIABLES, VARIABLES).round().double()


def plain_block(block, model, inputs, embedding):
    def normalised_linear(layer, state):
        state = layer_norm(state, state.shape, layer.gain[model, :, 0], layer.offset[model, 0])
        return state @ layer.weight[model] + layer.bias[model, 0]

    first = torch.cat([block.first[model], block.from_embedding[model]])
    state = leaky_relu(torch.cat([inputs, embedding]) @ first + block.first_bias[model, 0])
    state = state + leaky_relu(normalised_linear(block.second, state))
    return normalised_linear(block.last, state)


def equation_4(network, model, window, adjacency, effect):
    """All of psi's outputs for one variable of one row."""
    slots, embeddings = torch.eye(VARIABLES), network.embeddings[model]
    received = sum(
        adjacency[lag, cause, effect]
        * plain_block(network.theta, model, slots[cause] * window[lag], embeddings[lag, cause])
        for lag in range(network.first_lag, LAGS)
        for cause in range(VARIABLES)
    )
    return plain_block(network.psi, model, received, embeddings[0, effect])


def every_output():
    return torch.cartesian_prod(*map(torch.arange, (MODELS, VARIABLES, ROWS))).tolist()


def test_the_mean_is_equation_4():
    mean, windows, graph = shaken(SharedNetwork(MODELS, LAGS, VARIABLES, hidden=4))
    location, _ = mean(windows, graph)
    adjacency = graph * mean.edge_weights
    for model, effect, row in every_output():
        outputs = equation_4(mean.network, model, windows[model, row], adjacency[model], effect)
        torch.testing.assert_close(location[model, effect, row], outputs[effect])


@pytest.mark.parametrize("first_lag", [0, 1])
def test_the_conditional_spline_is_zukos_on_the_networks_knots(first_lag):
    bins, bound = 6, 2.0
    flow = ConditionalSplineNoise((MODELS, LAGS, VARIABLES), bins, bound, first_lag)
    flow, windows, graph = shaken(flow)
    residuals = 1.5 * torch.randn(MODELS, VARIABLES, ROWS, dtype=torch.float64)
    found = torch.stack(flow.transform(residuals, windows, graph), dim=-1)
    unit_slope = torch.tensor(1 - MIN_SLOPE).expm1().log()
    for model, effect, row in every_output():
        outputs = equation_4(flow.network, model, windows[model, row], graph[model], effect)
        widths, heights, slopes = (flow.output_scale[model, 0] * outputs).split(bins)
        spline = MonotonicRQSTransform(widths, heights, slopes)
        spline.horizontal, spline.vertical = (
            bound * (2 * pad(MIN_BIN + (1 - MIN_BIN * bins) * x.softmax(0), (1, 0)).cumsum(0) - 1)
            for x in (widths, heights)
        )
        spline.derivatives = pad(MIN_SLOPE + softplus(slopes + unit_slope), (1, 1), value=1.0)
        expected = torch.stack(spline.call_and_ladj(residuals[model, effect, row]))
        torch.testing.assert_close(found[model, effect, row], expected, atol=1e-6, rtol=1e-6)


def test_the_written_gradient_of_the_bin_matches_finite_differences():
    logits = torch.randn(12, 2, 5, dtype=torch.float64, requires_grad=True)
    position = torch.linspace(0, 1, 12, dtype=torch.float64)
    assert torch.autograd.gradcheck(lambda x: FindBin.apply(x, position)[:2], logits)


def test_the_row_shared_spline_is_zukos():
    knots = torch.randn(MODELS, VARIABLES, 3 * 4 - 1).split(4, dim=-1)
    values = 4 * torch.randn(MODELS, VARIABLES, 40)
    general = MonotonicRQSTransform(*(part[:, :, None] for part in knots))
    torch.testing.assert_close(
        RowSharedSpline(*knots).call_and_ladj(values), general.call_and_ladj(values)
    )

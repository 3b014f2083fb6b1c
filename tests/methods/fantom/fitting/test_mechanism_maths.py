"""The hand-written derivatives and densities, against autograd, differences and SciPy."""

import numpy as np
import pytest
import torch
from scipy import stats

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.fitting import density, scoring
from fantom_cli.methods.fantom.fitting.evidence import weigh
from fantom_cli.methods.fantom.fitting.fitter import FORMS, LINEAR, Fitter
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.screening import promises
from fantom_cli.methods.fantom.fitting.strength import strengths
from fantom_cli.methods.fantom.model import network
from fantom_cli.methods.fantom.model.network import Shape
from fantom_cli.methods.fantom.recording.background import Background
from fantom_cli.methods.fantom.recording.excerpt import Excerpt, Parent
from fantom_cli.methods.fantom.recording.sample import Sample

SMOOTH = [stats.norm(3, 2), stats.laplace(), stats.t(3), stats.gumbel_r()]


@pytest.mark.parametrize("noise", SMOOTH)
def test_the_kernel_estimates_the_entropy(noise):
    residuals = noise.rvs(20_000, random_state=0)
    losses, _ = density.kernel_losses(residuals, density.bandwidth_for(20_000))
    assert losses.mean() == pytest.approx(noise.entropy(), abs=0.03)


@pytest.mark.parametrize("noise", [*SMOOTH, stats.expon(), stats.uniform(), stats.lognorm(1)])
def test_the_flow_estimates_the_entropy_even_at_a_sharp_edge(noise):
    losses = density.flow_losses(noise.rvs(20_000, random_state=0))
    assert losses.mean() == pytest.approx(noise.entropy(), abs=0.03)


def test_normal_losses_are_scipys():
    values = stats.gumbel_r().rvs(50, random_state=0)
    expected = -stats.norm(*stats.norm.fit(values)).logpdf(values)
    np.testing.assert_allclose(density.normal_losses(values), expected)


def drawn(shape, rng):
    start = shape.fresh(4, 2, rng)
    return start.with_weights(0.5 * rng.normal(size=len(start.flat)))


@pytest.mark.parametrize("form", FORMS)
def test_the_written_gradient_equals_differences(form, monkeypatch):
    for module in (density, network, scoring):  # differences need double precision
        monkeypatch.setattr(module, "single", lambda function, values: function(values))
    rng = np.random.default_rng(0)
    inputs = np.vstack([np.ones(300), rng.normal(size=(3, 300))])
    problem = scoring.Problem(
        rng.normal(size=300), inputs, tuple(rng.normal(size=(2, 2, 300))), 0.2
    )
    networks = [drawn(shape, rng) for shape in form]
    written = scoring.expand(scoring.evaluate(networks, problem), problem)

    def objective(which, shift):
        moved = list(networks)
        moved[which] = moved[which].with_weights(moved[which].flat + shift)
        return scoring.evaluate(moved, problem).objective

    for which, part in enumerate(written):
        steps = 1e-7 * np.eye(len(part.gradient))
        expected = [(objective(which, step) - objective(which, -step)) / 2e-7 for step in steps]
        np.testing.assert_allclose(part.gradient, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("shape", [Shape(0, True), Shape(1, False), Shape(3, True)])
def test_the_jacobian_equals_autograd(shape):
    rng = np.random.default_rng(0)
    net, inputs, background = drawn(shape, rng), rng.normal(size=(4, 5)), rng.normal(size=(2, 5))
    x, terms = torch.tensor(inputs), torch.tensor(background)

    def output(inner, outer, linear, weights):
        return outer @ (inner @ x).tanh() + linear @ x[: len(linear)] + weights @ terms

    parts = torch.autograd.functional.jacobian(output, tuple(map(torch.tensor, net)), strict=False)
    expected = torch.cat([part.flatten(1) for part in parts], 1).T
    active = net.evaluate(inputs, background)[1]
    written = net.jacobian(inputs, background, active, np.ones(5))
    np.testing.assert_allclose(written, expected, atol=1e-5)


def test_a_linear_fit_is_least_squares_and_a_missing_parent_promises_most():
    values = np.random.default_rng(0).normal(size=(3000, 3))
    values[1:, 0] += 0.8 * values[:-1, 1] + 0.2 * values[:-1, 2]
    excerpt = Excerpt.of(Series(values, ("a", "b", "c")), [np.arange(2, 3000)], 2)
    sample = Sample(excerpt, excerpt.fitted, 0)
    fitter = Fitter(sample, 0, Background())
    fitted = fitter.fresh([Parent(1, 1)], LINEAR)
    slope = np.polyfit(fitter.problem(fitted.parents).inputs[1], fitter.target, 1)[0]
    assert fitted.networks[0].linear[1] == pytest.approx(slope, abs=0.02)
    others = [Parent(0, 1), Parent(1, 2), Parent(2, 1), Parent(2, 2)]
    columns = sample.columns(others, fitter.rows).astype(np.float32)
    assert others[promises(fitter, fitted, columns)[0].argmax()] == Parent(2, 1)


def test_evidence_from_one_stretch_counts_for_less_than_the_same_spread_over_time():
    rng = np.random.default_rng(0)
    spread = 1 / 30 + rng.normal(size=3000) * np.sqrt(2 / 30)  # as an exact model's gains vary
    bunched = np.where(np.arange(3000) < 100, spread.sum() / 100, 0.0)
    whole = pytest.approx(spread.sum() * 3000 / 3030)  # with Bartlett's correction
    assert weigh(spread, 0).gain == whole
    assert weigh(bunched, 0).gain < 5
    assert weigh(bunched, 0, blocks=False).gain == whole


def test_intervals_cover_the_slopes_of_causes_that_also_widen_the_noise():
    rows, errors = np.arange(1000), []
    for seed in range(100):
        a, b, noise = np.random.default_rng(seed).normal(size=(3, len(rows)))
        effect = 0.8 * a + 0.5 * b + noise * np.exp(0.7 * np.tanh(np.tanh(a) - np.tanh(b)))
        excerpt = Excerpt.of(Series(np.column_stack([a, b, effect]), ("a", "b", "c")), [rows], 0)
        fitter = Fitter(Sample(excerpt, rows, 0), 2, Background())
        unit = Node(fitter, [Parent(0, 0), Parent(1, 0)], blocks=True)
        unit.accept(fitter.fresh(unit.parents, FORMS[2]))
        found = zip(strengths(unit).values(), (0.8, 0.5), strict=True)
        errors += [abs(size.slope - true) / size.error for size, true in found]
    assert 0.9 < np.mean(np.array(errors) < 1.96) < 0.98

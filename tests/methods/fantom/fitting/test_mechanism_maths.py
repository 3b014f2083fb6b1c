"""The hand-written derivatives and densities, against autograd, differences and SciPy."""

import numpy as np
import pytest
import torch
from scipy import stats

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.fitting import compiled, density, network, scoring
from fantom_cli.methods.fantom.fitting.evidence import weigh
from fantom_cli.methods.fantom.fitting.fitter import FORMS, LINEAR, Fitter
from fantom_cli.methods.fantom.fitting.network import Shape
from fantom_cli.methods.fantom.fitting.node import Node
from fantom_cli.methods.fantom.fitting.screening import Columns, promises
from fantom_cli.methods.fantom.fitting.strength import strengths
from fantom_cli.methods.fantom.recording.background import Background
from fantom_cli.methods.fantom.recording.excerpt import Excerpt, Parent
from fantom_cli.methods.fantom.recording.sample import Sample

SMOOTH = [stats.norm(3, 2), stats.laplace(), stats.t(3), stats.gumbel_r()]


@pytest.mark.parametrize("noise", SMOOTH)
def test_the_kernel_estimates_the_entropy(noise):
    residuals = noise.rvs(20_000, random_state=0)
    losses, _ = compiled.kernel_losses(np.float32(residuals), density.kernel_for(20_000))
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


def random_problem(form):
    rng = np.random.default_rng(0)
    inputs = np.vstack([np.ones(1301), rng.normal(size=(3, 1301))])
    problem = scoring.Problem(rng.normal(size=1301), inputs, tuple(rng.normal(size=(2, 2, 1301))))
    return tuple(drawn(shape, rng) for shape in form), problem


def objective(weights, problem):
    """The misfit and the prior, written plainly in double precision."""
    x, outputs, prior = torch.tensor(problem.inputs), [], 0
    for (inner, outer, linear, rest), terms in zip(weights, problem.backgrounds, strict=True):
        straight = linear @ x[: len(linear)] + rest @ torch.tensor(terms)
        outputs.append(outer @ (inner @ x).tanh() + straight)
        prior += compiled.UNIT_PRECISION * ((1 + inner.square().sum(1)).sqrt() - 1).sum()
        free = network.FREE * (linear @ linear + rest @ rest)
        prior += (compiled.OUTPUT_PRECISION * outer @ outer + free) / 2
    log_scale = network.LOG_SCALE_BOUND * (outputs[1] / network.LOG_SCALE_BOUND).tanh()
    noise = (torch.tensor(problem.target) - outputs[0]) / log_scale.exp()
    spread = (noise := noise - noise.mean()).abs().mean()
    place = (noise / spread).asinh() / compiled.STEP + (compiled.BINS - 1) / 2
    shares = (1 - (place[:, None] - torch.arange(compiled.BINS)).abs()).clamp(min=0)
    kernel = torch.tensor(density.kernel_for(len(noise)), dtype=torch.float64)
    counts = shares.sum(0) @ kernel
    entropy = -counts @ (counts / len(noise) / compiled.STEP + 1e-12).log()
    return entropy + (log_scale + torch.hypot(noise, spread).log()).sum() + prior


@pytest.mark.parametrize("form", FORMS)
def test_the_compiled_objective_and_gradient_equal_autograd(form):
    networks, problem = random_problem(form)
    weights = [[torch.tensor(own, requires_grad=True) for own in each] for each in networks]
    (expected := objective(weights, problem)).backward()
    gradient = torch.cat([own.grad.ravel() for each in weights for own in each])
    state = compiled.state_at(*scoring.packed(networks, problem))
    assert state.objective == pytest.approx(expected.item(), abs=0.01)
    np.testing.assert_allclose(state.gradient, gradient, rtol=1e-3, atol=0.05)


@pytest.mark.parametrize("form", FORMS)
def test_the_compiled_information_and_count_of_weights_equal_numpys(form):
    networks, problem = random_problem(form)
    weights, data = scoring.packed(networks, problem)
    state, count = compiled.state_at(weights, data), 0
    precisions = np.split(state.precision, [data.split])
    for at, found in enumerate(compiled.informations(state, data)):
        given = problem.inputs, problem.backgrounds[at]
        rows = networks[at].jacobian(*given, networks[at].evaluate(*given)[1], state.roots[at])
        np.testing.assert_allclose(found, rows @ rows.T, rtol=1e-4, atol=1e-5 * found.max())
        count += np.linalg.solve(found + np.diag(precisions[at]), found).trace()
    assert compiled.descend(weights, data, 0, np.inf)[2] == pytest.approx(count, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_inputs_that_are_all_but_constant_leave_the_fit_finite(seed):
    rng = np.random.default_rng(seed)
    inputs = np.vstack(
        [np.ones(1000), rng.normal(1, 0.1, (11, 1)) + rng.normal(0, 1e-5, (11, 1000))]
    )
    problem = scoring.Problem(rng.normal(0, 1e-3, 1000), inputs, (np.empty((0, 1000)),) * 2)
    start = tuple(shape.fresh(12, 0, rng) for shape in FORMS[-1])
    fit = scoring.fitted(start, problem, 20, np.inf)
    assert np.isfinite(fit.losses).all() and 0 < fit.n_parameters < 30


def test_a_lost_parent_is_made_up_for_by_weighted_least_squares():
    richer, problem = random_problem(LINEAR)
    poorer = problem._replace(inputs=problem.inputs[:3])
    start = richer[0]._replace(linear=richer[0].linear[:3]), richer[1]
    found = scoring.fitted(start, poorer, 0, np.inf, (richer, problem)).networks[0]
    weight = scoring.evaluate(richer, problem).outputs[0].root_information
    design = np.vstack([poorer.inputs, poorer.backgrounds[0]]) * weight
    target = richer[0].evaluate(problem.inputs, problem.backgrounds[0])[0] * weight
    np.testing.assert_allclose(found.flat, np.linalg.lstsq(design.T, target)[0], atol=1e-4)


def test_the_shortlist_of_many_candidates_holds_those_that_promise_most():
    values = np.random.default_rng(0).normal(size=(2000, 100))
    values[1:, 0] += 0.15 * values[:-1, 7] + 0.2 * values[1:, 9] ** 2
    values[::7, 0] = np.nan
    excerpt = Excerpt.of(Series(values, tuple(map(str, range(100)))), [np.arange(2, 2000)], 2)
    fitter = Fitter(Sample(excerpt, excerpt.fitted, 0), 0, Background())
    near = [Parent(cause, lag) for cause in range(1, 100) for lag in range(3)]
    columns, fitted = Columns(fitter.sample, near), fitter.fresh([], LINEAR)
    best = {near[at] for at in np.argsort(-promises(fitter, fitted, columns.of(near, 0))[0])[:20]}
    shortlist = set(columns.shortlist(fitter, fitted))
    assert {Parent(7, 1), Parent(9, 0)} <= best <= shortlist and len(shortlist) < len(near) / 3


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

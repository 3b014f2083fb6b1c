import numpy as np
import pytest
import torch
from fantom_cli.methods.fantom.refine.density import bandwidth_for, profile_misfit
from fantom_cli.methods.fantom.refine.mechanisms import FORMS, MechanismFitter
from fantom_cli.methods.fantom.refine.network import Shape
from fantom_cli.methods.fantom.refine.scoring import expand
from scipy import stats


@pytest.mark.parametrize("noise", [stats.norm(3, 2), stats.laplace(), stats.t(3), stats.gumbel_r()])
def test_the_misfit_estimates_the_entropy(noise):
    residuals = torch.tensor(noise.rvs((1, 20_000), random_state=0))
    misfit, _ = profile_misfit(residuals, bandwidth_for(20_000))
    assert misfit.item() / 20_000 == pytest.approx(noise.entropy(), abs=0.03)


@pytest.mark.parametrize("form", FORMS)
def test_the_written_gradient_equals_autograd(form):
    torch.manual_seed(0)
    inputs, target = torch.randn(2, 4, 300).double(), torch.randn(2, 300).double()
    size = sum(sum(shape.sizes(4)) for shape in form)
    weights = (0.5 * torch.randn(2, size)).double()
    point = expand(form, weights, inputs, target, 0.2)

    def objective(weights):
        location, scale = form.split(weights, 4)
        log_scale = 5 * (form.scale.evaluate(scale, inputs)[0] / 5).tanh()
        residuals = (target - form.location.evaluate(location, inputs)[0]) / log_scale.exp()
        priors = form.location.prior(location, 4)[0] + form.scale.prior(scale, 4)[0]
        return profile_misfit(residuals, 0.2)[0] + log_scale.sum(1) + priors

    torch.testing.assert_close(point.objective, objective(weights))
    expected = torch.func.grad(lambda weights: objective(weights).sum())(weights)
    torch.testing.assert_close(point.gradient, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("shape", [Shape(0, True), Shape(1, False), Shape(3, True)])
def test_the_jacobian_equals_autograd(shape):
    torch.manual_seed(0)
    inputs, weights = torch.randn(1, 3, 5), torch.randn(1, sum(shape.sizes(3)))
    expected = torch.func.jacrev(lambda w: shape.evaluate(w, inputs)[0][0])(weights)[:, 0].T
    active = shape.evaluate(weights, inputs)[1]
    torch.testing.assert_close(
        shape.jacobian(weights, inputs, active, torch.ones(1, 5))[0], expected
    )


def test_a_linear_fit_is_least_squares_and_a_missing_parent_promises_most():
    rng = np.random.default_rng(0)
    windows = rng.normal(size=(3000, 2, 3))
    targets = windows[:, 0].copy()
    targets[:, 0] += 0.8 * windows[:, 1, 1] + 0.2 * windows[:, 1, 2]
    fitter = MechanismFitter(windows, targets, "cpu", 0)
    (fitted,) = fitter.fit([fitter.fresh(0, (4,), FORMS[0])], 20)
    slope = np.polyfit(windows[:, 1, 1], targets[:, 0], 1)[0]
    assert fitted.weights[0].inner[-1, 1] == pytest.approx(slope, abs=0.02)
    assert fitter.promise(fitted)[1:].argmax() + 1 == 5

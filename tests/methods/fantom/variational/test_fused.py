"""The gradients that are written out, against autograd on the PyTorch parts."""

import numpy as np
import pytest
import torch

from fantom_cli.core.errors import FitError
from fantom_cli.core.knowledge import EdgeRule, Knowledge
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.fused import descent
from fantom_cli.methods.fantom.variational.fused.edges import Edges, cyclicity_gradient
from fantom_cli.methods.fantom.variational.fused.weights import Weights
from fantom_cli.methods.fantom.variational.learning import learn_graphs
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.posterior import GraphPosterior
from fantom_cli.methods.fantom.variational.ramp import log_cyclicity

KNOWLEDGE = Knowledge(forbid=(EdgeRule("a", "d", 1),), require=(EdgeRule("d", "c", 1),))
CONSTRAINTS = KNOWLEDGE.constraints("abcd", 1)


def flat_weights(fused):
    """The values, and then the gradients, in the order of `StructuralModel`'s parameters."""
    for kind in ("values", "gradients"):
        sizes, slopes = getattr(fused.splines.weights, kind)
        layers = zip(*(getattr(block[2].weights, kind) for block in fused.blocks), strict=True)
        parts = [*getattr(fused.edges.weights, kind), *map(np.concatenate, layers)]
        yield [part.ravel() for part in (*parts, np.hstack([*sizes, slopes]))]


def test_the_loss_and_every_gradient_are_autograds(monkeypatch):
    rng, n_rows = np.random.default_rng(0), np.array([20, 50])
    settings = EngineSettings(hidden=5, batch_size=40, temperature=0.7, bins=4, bound=2.0)
    monkeypatch.setattr(descent, "_BLOCK_VALUES", 600)  # blocks of three variables and of one
    monkeypatch.setattr(Weights, "step", lambda self, rate: None)
    fused = descent.Descent(n_rows, CONSTRAINTS, settings, rng)
    for part in (fused.edges, fused.splines, *(block[2] for block in fused.blocks)):
        for values in part.weights.values:
            values += 0.25 * rng.standard_normal(values.shape)
    batch = 1.5 * rng.standard_normal((2, 40, 8), dtype=np.float32)
    noise = fused.edges.gumbel_noise(rng)
    noise[:, 0, [0, 1, 2], [1, 2, 0]] = 4  # a cycle
    found = fused.prior(3.0) + fused.step(batch, noise, 0, 0, 3.0, 0.5)

    model = StructuralModel(2, CONSTRAINTS, settings).double()
    values, gradients = flat_weights(fused)
    for parameter, own in zip(model.parameters(), values, strict=True):
        parameter.data.view(-1)[:] = torch.tensor(own)
    # Exponential draws that give the same noise.
    same = torch.tensor(np.stack([np.exp(-noise), np.ones_like(noise)]), dtype=torch.float64)
    monkeypatch.setattr(torch.Tensor, "exponential_", lambda self: same)
    graph = model.posterior.sample(settings.temperature)
    density = model.log_density(torch.tensor(batch).double().view(2, 40, 2, 4), graph)
    loss = -density.mean(2).sum(1) + model.posterior.divergence(3.0) / torch.tensor(n_rows)
    (loss + 0.5 * log_cyclicity(graph[:, 0])).sum().backward()
    np.testing.assert_allclose(found, loss.detach(), rtol=1e-4)
    for parameter, own in zip(model.parameters(), gradients, strict=True):
        assert parameter.grad.abs().max() > 0.01
        np.testing.assert_allclose(own, parameter.grad.ravel(), rtol=2e-3, atol=2e-4)


@pytest.mark.parametrize(("size", "density"), [(30, 0.03), (30, 0.3), (130, 1.0)])
def test_the_gradient_of_cyclicity_is_autograds(size, density):
    graph = (np.random.default_rng(0).random((1, size, size)) < density) * (1 - np.eye(size))
    exact = torch.tensor(graph, requires_grad=True)
    log_cyclicity(exact).backward()
    found = cyclicity_gradient(graph.astype(np.float32))
    np.testing.assert_allclose(found, exact.grad, rtol=2e-3, atol=1e-6)


def test_a_step_is_adamws():
    ours = Weights([np.linspace(-1, 2, 6).reshape(2, 3)], decay=0.3)
    (values,), (gradient,) = ours.values, ours.gradients
    theirs = torch.tensor(values, requires_grad=True)
    optimiser = torch.optim.AdamW([theirs], 0.1, (0.9, 0.99), weight_decay=0.3)
    for _ in range(5):
        gradient[:], theirs.grad = np.cos(3 * values), (3 * theirs).cos().detach()
        ours.step(0.1)
        optimiser.step()
    np.testing.assert_allclose(values, theirs.detach(), rtol=1e-5)


def test_samples_follow_the_posterior():
    rng, edges = np.random.default_rng(0), Edges(10_000, CONSTRAINTS, 1.0)
    posterior = GraphPosterior(1, CONSTRAINTS)
    edges.weights.values[0][:] = logits = rng.standard_normal((2, 4, 4))
    posterior.logits.data[:] = torch.tensor(logits)
    expected = posterior.probabilities()[0].detach()
    np.testing.assert_allclose(edges.probabilities()[0], expected, atol=1e-6)
    np.testing.assert_allclose(edges.sample(edges.gumbel_noise(rng)).mean(0), expected, atol=0.02)


def test_each_model_learns_its_own_edge_whatever_the_cores(monkeypatch):
    windows = [np.random.default_rng(n).normal(size=(n, 2, 4)) for n in (400, 600)]
    windows[0][:, 0, 1] += 2 * windows[0][:, 1, 0]
    windows[1][:, 0, 0] += 2 * windows[1][:, 1, 2]
    settings = EngineSettings(steps=100, batch_size=32, hidden=4, learning_rate=0.05)
    alone = learn_graphs(windows, CONSTRAINTS, Task(), settings)
    lagged = np.argwhere(alone[:, 1] > 0.5).tolist()
    assert lagged == [[0, 0, 1], [0, 3, 2], [1, 2, 0], [1, 3, 2]]  # d to c is required
    monkeypatch.setattr(descent, "_MANY_WEIGHTS", 0)
    monkeypatch.setattr(descent, "usable_cores", lambda: 2)
    np.testing.assert_array_equal(learn_graphs(windows, CONSTRAINTS, Task(), settings), alone)


def test_a_loss_that_is_not_finite_fails_with_its_cause():
    windows = np.random.default_rng(0).normal(size=(100, 2, 4))
    with pytest.raises(FitError, match=r"loss became .* lower learning_rate"):
        learn_graphs([windows], CONSTRAINTS, Task(), EngineSettings(learning_rate=1e12, steps=20))

import copy

import numpy as np
import pytest
import torch

from fantom_cli.core.errors import FitError
from fantom_cli.core.knowledge import Knowledge
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.settings import EngineSettings
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.optimiser import Adam
from fantom_cli.methods.fantom.variational.posterior import GraphPosterior
from fantom_cli.methods.fantom.variational.ramp import log_cyclicity
from fantom_cli.methods.fantom.variational.training import train_models

CONSTRAINTS = Knowledge().constraints("abc", 1)


def test_with_decay_a_step_is_adamws():
    ours = StructuralModel(2, CONSTRAINTS, EngineSettings(refine=False, hidden=3))
    theirs, adam = copy.deepcopy(ours), Adam(ours, (0.9, 0.99))
    groups = [
        {"params": theirs.mechanism.parameters(), "weight_decay": 0.3},
        {"params": theirs.noise.parameters()},
        {"params": theirs.posterior.parameters(), "lr": 0.2},
    ]
    reference = torch.optim.AdamW(groups, 0.1, (0.9, 0.99), weight_decay=0)

    def loss(model):
        return sum((parameter - 3).pow(4).sum() for parameter in model.parameters())

    for _ in range(5):
        adam.step(loss(ours), torch.tensor(0.1), torch.tensor(0.2), 0.3)
        reference.zero_grad()
        loss(theirs).backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize("size", [5, 400])
def test_cyclicity_is_zero_on_a_dag_and_finite_on_a_full_graph(size):
    full = 1 - torch.eye(size)[None]
    assert log_cyclicity(full.triu()).item() == pytest.approx(0, abs=1e-4)
    power = 8 if size == 5 else 512
    expected = torch.linalg.matrix_power(torch.eye(size) + full[0].double() / power, power)
    assert log_cyclicity(full).item() == pytest.approx(
        np.log(expected.trace().item() - size + 1), 1e-3
    )


def test_samples_follow_the_posterior_and_never_join_a_pair_both_ways():
    torch.manual_seed(0)
    posterior = GraphPosterior(20_000, CONSTRAINTS)
    posterior.logits.data[:] = torch.randn(2, 3, 3)
    graphs = posterior.sample(0.5).detach()
    torch.testing.assert_close(graphs.mean(0), posterior.probabilities()[0], atol=0.015, rtol=0)
    assert not (graphs[:, 0] * graphs[:, 0].mT).any()


def test_a_loss_that_is_not_finite_fails_with_its_cause():
    windows = np.random.default_rng(0).normal(size=(100, 2, 3))
    with pytest.raises(FitError, match=r"loss became .* lower learning_rate"):
        train_models(
            [windows],
            CONSTRAINTS,
            Task(),
            EngineSettings(refine=False, learning_rate=1e12, steps=40),
        )

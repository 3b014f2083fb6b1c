import copy

import numpy as np
import pytest
import torch
from scipy.linalg import expm

from fantom_cli.core.errors import FitError
from fantom_cli.core.knowledge import Knowledge
from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.paper import PaperSettings
from fantom_cli.methods.fantom.variational.batches import Batches
from fantom_cli.methods.fantom.variational.lagrangian import Training, cyclicity
from fantom_cli.methods.fantom.variational.model import StructuralModel
from fantom_cli.methods.fantom.variational.optimiser import Adam
from fantom_cli.methods.fantom.variational.training import edge_probabilities, train_models

SMALL = {"noise": "gaussian", "hidden": 4, "batch_size": 8}


def constraints(n_variables):
    return Knowledge().constraints([f"x{index}" for index in range(n_variables)], 1)


def windows(n_variables):
    return np.random.default_rng(0).normal(size=(50, 2, n_variables))


def two_models(n_variables=3, **changes):
    settings = PaperSettings(**SMALL | changes)
    model = StructuralModel(2, constraints(n_variables), settings)
    return Training(model, Batches([windows(n_variables)] * 2, 8, "cpu"), settings)


def test_cyclicity_is_the_trace_of_the_exponential():
    graphs = np.stack([np.triu(np.ones((4, 4)), 1), np.roll(np.eye(4), 1, axis=1)])
    expected = [0, np.trace(expm(graphs[1])) - 4]
    assert cyclicity(torch.tensor(graphs).float()).tolist() == pytest.approx(expected)


def test_adam_is_torchs_with_a_rate_for_each_model():
    ours = two_models().model
    theirs, start, adam = copy.deepcopy(ours), copy.deepcopy(ours), Adam(ours)
    groups = [
        {"params": theirs.mechanism.parameters()},
        {"params": theirs.posterior.parameters(), "lr": 0.02},
    ]
    reference = torch.optim.Adam(groups, lr=0.01)

    def loss(model):
        return sum((parameter - 3).pow(4).sum() for parameter in model.parameters())

    for _ in range(5):
        adam.step(loss(ours), torch.tensor([[0.01], [0.0]]), torch.tensor([[0.02], [0.0]]))
        reference.zero_grad()
        loss(theirs).backward()
        reference.step()
    for found, moved, still in zip(*(m.parameters() for m in (ours, theirs, start)), strict=True):
        torch.testing.assert_close(found, torch.stack([moved[0], still[1]]))


def test_rho_grows_where_h_stalls_and_alpha_elsewhere():
    training = two_models()
    for h in ([2.0, 2.0], [1.4, 1.2]):
        training.h.copy_(torch.tensor(h))
        training.close_round()
    assert training.rho.tolist() == [10, 1]
    assert training.alpha.tolist() == pytest.approx([2, 3.2])


def test_rho_starts_as_in_the_paper_unless_it_is_set():
    starts = [two_models(20), two_models(40), two_models(40, rho=7.0)]
    assert [training.rho[0].item() for training in starts] == [1, 0.001, 7]


def test_the_rate_falls_without_gain_and_the_round_ends_when_all_have_stopped():
    training = two_models(sparsity_warmup=0.0)
    training.best_loss.copy_(torch.tensor([-1e9, 1e9]))
    training.waited.fill_(490)
    training.advance()
    assert training.falls.tolist() == [1, 0] and training.round == 0
    training.best_loss.fill_(-1e9)
    training.falls.fill_(1)
    training.waited.fill_(490)
    training.advance()
    assert training.round == 1 and not training.falls.any()


@pytest.mark.parametrize(
    ("warmup", "expected"), [(0.5, [0, 25, 50, 50, 50, 50]), (0.0, [50, 50, 50, 50, 50, 50])]
)
def test_the_price_of_an_edge_rises_in_the_first_round_only(warmup, expected, monkeypatch):
    training, charged = two_models(round_steps=40, sparsity_warmup=warmup), []
    divergence = training.model.posterior.divergence
    monkeypatch.setattr(
        training.model.posterior, "divergence", lambda p: charged.append(p.item()) or divergence(p)
    )
    for _ in expected:
        training.advance()
    assert charged[::10] == expected


def test_a_rising_price_does_not_lower_the_rate():
    training = two_models(sparsity=1e6)
    for _ in range(55):
        training.advance()
    assert not training.falls.any()


@pytest.mark.parametrize("n_variables", [100, 400])
def test_many_variables_do_not_overflow(n_variables):
    settings = PaperSettings(**SMALL | {"rounds": 1, "round_steps": 1, "batch_size": 2})
    model = train_models([windows(n_variables)], constraints(n_variables), Task(), settings)
    assert np.isfinite(edge_probabilities(model)).all()


def test_a_loss_that_is_not_finite_fails_with_its_cause():
    settings = PaperSettings(**SMALL, learning_rate=1e6)
    with pytest.raises(FitError, match="learning_rate"):
        train_models([windows(3)], constraints(3), Task(), settings)

"""The network, and learning it from one's own systems."""

import numpy as np
import pandas as pd
import pytest
import torch

from fantom_cli import discover
from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.graph import posterior
from fantom_cli.methods.fantom.prior import training
from fantom_cli.methods.fantom.prior.system import System


def faint_link(seed):
    """A world with its own law: a skewed variable drives an even one, however faintly."""
    rng = np.random.default_rng(seed)
    values = np.c_[rng.exponential(size=150), rng.uniform(size=150), rng.normal(size=150)]
    return System.of(values, [[0, 1, 0], [0, 0, 0], [0, 0, 0]])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    training.simulate(folder := tmp_path_factory.mktemp("examples"), range(20), faint_link)
    return folder


def test_reordering_the_variables_reorders_the_answer():
    draws, order = torch.Generator().manual_seed(0), torch.tensor([3, 0, 4, 1, 2])
    pairs = torch.randn(1, 5, 5, posterior.PAIR_FEATURES, generator=draws)
    nodes = torch.randn(1, 5, posterior.NODE_FEATURES, generator=draws)
    network = posterior.load()
    *of_pairs, flaws = odds = network(pairs, nodes)
    expected = [*(part[:, order][:, :, order] for part in of_pairs), flaws[:, order]]
    torch.testing.assert_close(
        [*network(pairs[:, order][:, :, order], nodes[:, order])], expected, atol=1e-3, rtol=0
    )
    torch.testing.assert_close(odds.states, odds.states.transpose(1, 2)[..., [0, 2, 1, 3]])


def test_the_posterior_is_the_mean_of_its_networks_probabilities():
    draws, members = torch.Generator().manual_seed(0), posterior.load()
    pairs = torch.randn(1, 4, 4, posterior.PAIR_FEATURES, generator=draws)
    nodes = torch.randn(1, 4, posterior.NODE_FEATURES, generator=draws)
    mean, *each = [
        (odds.states.softmax(3), odds.lags.sigmoid())
        for odds in (network(pairs, nodes) for network in (members, *members))
    ]
    torch.testing.assert_close(
        [*mean], [torch.stack(part).mean(0) for part in zip(*each, strict=True)]
    )


def test_the_shipped_weights_are_small_and_hold_no_pickle():
    assert posterior.SHIPPED.stat().st_size < 3e6
    with np.load(posterior.SHIPPED, allow_pickle=False) as stored:
        assert all(np.isfinite(weights).all() for weights in stored.values())


def test_simulating_again_keeps_what_is_there(folder):
    training.simulate(folder, range(20), lambda seed: pytest.fail("simulated twice"))


def test_training_that_is_stopped_goes_on_to_the_same_weights(folder, tmp_path, monkeypatch):
    training.train(folder, tmp_path / "whole.npz", epochs=4)
    loss, calls = training.loss, []

    def stopping(*given):
        calls.append(None)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return loss(*given)

    monkeypatch.setattr(training, "loss", stopping)
    with pytest.raises(KeyboardInterrupt):
        training.train(folder, tmp_path / "resumed.npz", epochs=4)
    training.train(folder, tmp_path / "resumed.npz", epochs=4)
    assert len(calls) == 4 * posterior.MEMBERS + 1
    whole, resumed = (posterior.load(tmp_path / f"{name}.npz") for name in ("whole", "resumed"))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), atol=0, rtol=0)


def test_a_posterior_learns_what_holds_in_ones_own_systems(folder, tmp_path):
    def median_score(weights):
        frames = [
            pd.DataFrame(faint_link(seed).values, columns=[*"abc"]) for seed in range(100, 103)
        ]
        found = (discover(frame, n_regimes=1, posterior=weights).scores for frame in frames)
        return np.median(
            [scores.query("cause == 'a' and effect == 'b'").score.max() for scores in found]
        )

    training.train(folder, path := tmp_path / "own.npz", epochs=60, start=posterior.SHIPPED)
    assert median_score(None) < 0.5 and median_score(str(path)) > 0.9


@pytest.mark.parametrize("content", [b"", b"words", b"PK\x03\x04", None])
def test_a_file_of_anything_else_is_refused(tmp_path, content):
    np.savez(path := tmp_path / "other.npz", weights=np.zeros(3))
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match="holds no posterior"):
        discover(faint_link(0).values, posterior=str(path))

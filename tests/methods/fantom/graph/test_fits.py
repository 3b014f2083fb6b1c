"""The evidence of a mechanism, against densities and regressions that are known."""

import numpy as np
import pytest
import torch
from scipy import special, stats

from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.graph.bank import PER_SOURCE
from fantom_cli.methods.fantom.graph.batches import Batch, Node
from fantom_cli.methods.fantom.graph.evidence import mechanisms
from fantom_cli.methods.fantom.graph.excerpt import Excerpt, eventful, thinned
from fantom_cli.methods.fantom.graph.fits import fit, screened
from fantom_cli.methods.fantom.graph.sharing import RegimeSearches
from fantom_cli.methods.fantom.settings import EngineSettings

N = 3000
A, B, C = PER_SOURCE * np.arange(3)  # each variable's reading in the same row


def bank_of(effect, causes):
    series = Series(np.column_stack([*causes, effect]), tuple(map(str, range(len(causes) + 1))))
    return RegimeSearches(series, [np.arange(N)], Task(), EngineSettings()).bank((0,))


def fitted(bank, *offers):
    batch = Batch([Node(bank, bank.n_variables - 1).request(terms) for terms in offers])
    return batch, fit(batch)


MECHANISMS = {  # the mean and the noise's size
    "a line": lambda a, b: (a - b / 2, 1 + 0 * a),
    "a curve of a sum": lambda a, b: (3 * np.tanh(a + b), 1 + 0 * a),
    "a product": lambda a, b: (a + b + a * b, 1 + 0 * a),
    "noise that follows a cause": lambda a, b: (a, np.exp(np.tanh(b))),
}


@pytest.mark.parametrize("noise", [stats.norm(), stats.laplace(), stats.t(4), stats.gumbel_r()])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_the_likelihood_is_that_of_the_true_density(mechanism, noise):
    rng = np.random.default_rng(0)
    causes, draws = rng.normal(size=(3, N)), noise.rvs(N, rng)
    mean, size = MECHANISMS[mechanism](*causes[:2])
    bank = bank_of(mean + size * draws, causes)
    batch, fits = fitted(bank, [A, B, C])
    true = np.mean(noise.logpdf(draws) - np.log(size / bank.scaling.deviation[3]))
    assert fits.blocks.sum().item() / N == pytest.approx(true, abs=0.06)
    clarity = fits.mean.t.abs().maximum(fits.spread.t.abs())
    assert set(batch.terms[clarity > 5].tolist()) == {A, B}


def test_a_variable_with_two_values_has_the_likelihood_of_a_coin():
    rng = np.random.default_rng(0)
    chance = special.expit(1.5 * (causes := rng.normal(size=(3, N)))[0])
    bank = bank_of(effect := 1.0 * (rng.random(N) < chance), causes)
    true = stats.bernoulli(chance).logpmf(effect).mean() + np.log(effect.std())
    assert fitted(bank, [A, B])[1].blocks.sum().item() / N == pytest.approx(true, abs=0.01)


def test_a_cause_is_worth_the_information_that_it_carries():
    *causes, noise = np.random.default_rng(0).normal(size=(4, N))
    bank = bank_of(causes[0] + causes[1] / 2 + noise, causes)
    nats = 3 * mechanisms(bank, [[], [], [], [A, B]]).links[3, :3, -2].numpy()
    assert nats / N == pytest.approx(np.log([2, 1.25, 1]) / 2, abs=0.025)


def test_many_causes_of_one_steep_curve_all_stay():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(12, N))
    bank = bank_of(np.tanh(2 * causes.sum(0)) + rng.normal(0, 0.7, N), causes)
    assert fitted(bank, PER_SOURCE * np.arange(12))[1].mean.kept.sum() == 12


def test_a_fit_does_not_depend_on_the_others_in_its_batch():
    *causes, noise = np.random.default_rng(1).laplace(size=(4, N))
    bank, offers = bank_of(np.tanh(causes[0]) + causes[1] + noise, causes), [[A, B, C], [B, C], [A]]
    alone = [fitted(bank, terms)[1].evidence.item() for terms in offers]
    assert fitted(bank, *offers)[1].evidence.tolist() == pytest.approx(alone, abs=0.5)


def test_a_score_test_is_the_t_of_adding_that_column():
    a, b, c, noise = np.random.default_rng(2).normal(size=(4, N))
    b += a
    bank = bank_of(effect := a + 0.08 * b + noise, [a, b, c])
    residuals = effect - np.polyval(np.polyfit(a, effect, 1), a)
    t = screened(bank, bank.tensor(residuals[None, None]), torch.tensor([[A]]))[0, 0]
    for place, column in {B: b, C: c}.items():
        line = stats.linregress(column - np.polyval(np.polyfit(a, column, 1), a), residuals)
        assert t[place].item() == pytest.approx(line.slope / line.stderr, abs=0.15)
    assert t[B] > 3


def test_a_gap_is_filled_from_earlier_rows_alone_and_no_lag_crosses_a_break():
    values = np.arange(10.0)[:, None]
    values[2:4] = np.nan
    excerpt = Excerpt.of(Series(values, ("a",), breaks=(6,)), [np.arange(1, 10)], 1)
    assert excerpt.values[0].tolist() == [0, 1, 1, 1, 4, 5, 6, 7, 8, 9]
    assert excerpt.earlier(np.arange(4, 10), 2).tolist() == [2, 3, 6, 6, 6, 7]


def test_a_long_record_of_switches_keeps_every_move_of_the_rarest():
    is_move = np.random.default_rng(0).random((50_000, 3)) < [0.0003, 0.01, 0.01]
    kept = eventful(Series(is_move.cumsum(0) % 2.0, ("a", "b", "c")), np.arange(50_000), 3000)
    assert len(kept) <= 3000 and is_move[kept, 0].sum() == is_move[:, 0].sum() > 10


def test_thinning_keeps_runs_from_end_to_end():
    kept = thinned(np.arange(50_000), 3000)
    assert (len(set(kept)), kept[0], kept[-1]) == (3000, 0, 49_999)
    assert np.mean(np.diff(kept) == 1) > 0.98

"""The regime search on simulated series, one for each way that a regime shows or seems to."""

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

from fantom_cli import discover
from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.segmentation.proposer import Proposer
from fantom_cli.methods.fantom.settings import EngineSettings

N = 1500
TIME = np.arange(N)[:, None]


def series_of(values):
    values = values.reshape(len(values), -1)
    return Series(values, tuple(f"x{k}" for k in range(values.shape[1])))


def search(values, **settings):
    return Proposer(series_of(values), Task(), EngineSettings(**settings))


def agreement(labels, truth):
    return adjusted_rand_score(truth[1:], labels[1:])


def smooth(rng, shape, rho=0.8):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=shape), axis=0)


def paces(rng):
    truth = np.repeat([0, 1] * 5, rng.integers(30, 70, 10))
    return lfilter([0.5], [1, -0.5], 16.0 * truth) + smooth(rng, len(truth)), truth


def rhythms(rng):
    """Both have the same spread, and nearly the same likeness from one row to the next."""
    truth = np.repeat([0, 1, 0, 1], 700)
    phase = np.cumsum(2 * np.pi / np.where(truth, 25, 70) + 0.05 * rng.normal(size=len(truth)))
    return np.sin(phase) + 0.5 * rng.normal(size=len(truth)), truth


def flips(rng):
    truth = np.repeat([0, 1] * 25, 60)
    cause, noise = rng.normal(size=(2, len(truth)))
    return np.column_stack([cause, noise + np.where(truth, -1.2, 1.2) * np.roll(cause, 1)]), truth


def brief_and_long(rng):
    truth = np.repeat([0, 1, 0, 1, 0], [1200, 600, 500, 12, 700])
    noise = rng.normal(size=(len(truth), 2))
    return np.where(truth[:, None], 3 + 0.1 * noise, noise), truth


@pytest.mark.parametrize("draw", [paces, rhythms, flips, brief_and_long])
def test_a_regime_is_found_whichever_way_it_shows_and_its_stored_model_knows_it(draw):
    values, truth = draw(np.random.default_rng(0))
    result = discover(series_of(values).values, max_lag=1)
    found = result.regimes["regime"]
    assert found.max() == 1 and agreement(found, truth) > 0.85
    assert np.count_nonzero(np.diff(found)) == np.count_nonzero(np.diff(truth))
    assert result.label(series_of(values).values).regimes["regime"].equals(found)
    values, truth = draw(np.random.default_rng(1))
    assert agreement(result.label(series_of(values).values).regimes["regime"], truth) > 0.8


@pytest.mark.parametrize(("draw", "part"), [(paces, "profile"), (flips, "alternation")])
def test_a_part_that_is_left_out_takes_its_regimes_with_it(draw, part):
    values, truth = draw(np.random.default_rng(0))
    assert agreement(search(values, without=(part,)).labels, truth) < 0.5


NO_REGIME = {
    "cycle": lambda rng: 4 * np.sin(2 * np.pi * TIME / 120 + np.arange(3)),
    "ramp": lambda rng: TIME / N * [20, -8, 0],
    "walk": lambda rng: 0.5 * rng.normal(size=(N, 3)).cumsum(0),
    "volatility": lambda rng: rng.normal(size=(N, 3)) * np.exp(0.6 * smooth(rng, (N, 1), 0.95)),
    "outliers": lambda rng: 30 * rng.normal(size=(N, 3)) * (rng.random((N, 3)) < 0.01),
}


def test_faint_ramps_in_many_variables_seldom_add_up_to_a_step():
    splits = 0
    for rng in map(np.random.default_rng, range(6)):
        ramps = np.linspace(0, 2.5, 500)[:, None] * rng.choice([-1, 1], 8)
        splits += search(smooth(rng, (500, 8), 0.4) + ramps).labels.max() > 0
    assert splits <= 1


def test_outliers_split_more_short_series_when_their_part_is_left_out():
    splits = {(): 0, ("wild",): 0}
    for rng in map(np.random.default_rng, range(8)):
        values = smooth(rng, (400, 3), 0.7)
        values += 40 * rng.choice([-1, 1], values.shape) * (rng.random(values.shape) < 0.01)
        for without in splits:
            splits[without] += search(values, without=without).labels.max() > 0
    assert splits[()] <= 1 < splits["wild",]


@pytest.mark.parametrize("kind", NO_REGIME)
def test_what_is_no_regime_gives_one(kind):
    rng = np.random.default_rng(0)
    assert len(discover(smooth(rng, (N, 3), 0.4) + NO_REGIME[kind](rng)).segments) == 1


def test_the_order_and_the_units_of_the_columns_change_nothing():
    rng = np.random.default_rng(0)
    values = smooth(rng, (600, 4)) @ rng.normal(size=(4, 4)) + (np.arange(600) > 350)[:, None]
    first, second = search(values), search(values[:, [2, 0, 3, 1]] * [1e-3, -1, 50, 1] + 7)
    assert first.labels.tolist() == second.labels.tolist()
    scores = [found.tables(found.labels)["regime_counts"]["score"] for found in (first, second)]
    assert scores[0] == pytest.approx(scores[1], abs=0.1)


def test_the_partition_at_each_count_covers_the_rows_and_the_chosen_one_is_the_answer():
    found = search(paces(np.random.default_rng(0))[0])
    counts, table = found.tables(found.labels).values()
    for count in counts["n_regimes"]:
        lines = table["n_regimes"] == count
        states = np.repeat(table["state"][lines], table["rows"][lines])
        assert len(states) == len(found.labels) and len(set(states)) == count
        assert (agreement(states, found.labels) == 1) == (count == 2)


@pytest.mark.parametrize(
    "settings",
    [
        {"without": ("profile", "mechanisms")},
        {"without": ("profile",), "regime_search": "time_prior"},
    ],
)
def test_parts_that_cannot_be_left_out_are_refused(settings):
    with pytest.raises(InputError, match="profile"):
        EngineSettings(**settings)


def test_one_cut_link_is_found_under_a_cycle_that_all_variables_share():
    rng = np.random.default_rng(0)
    values, truth = smooth(rng, (2000, 6), 0.5), np.arange(2000) >= 1100
    values[1:, 1] += 0.5 * values[:-1, 0] * ~truth[1:]
    values += 2 * np.sin(2 * np.pi * np.arange(2000)[:, None] / 24 + np.arange(6))
    result = discover(values, max_lag=1)
    assert agreement(result.regimes["regime"], truth) > 0.9
    later = result.label(values[507:])  # at another phase of the cycle
    assert agreement(later.regimes["regime"], truth[507:]) > 0.9

"""The linear first look at a recording."""

import numpy as np
import pytest
from scipy.signal import lfilter

from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.recording.excerpt import Excerpt, Parent, thinned
from fantom_cli.methods.fantom.recording.survey import survey
from fantom_cli.methods.fantom.stats.fourier import spectral_lines
from fantom_cli.methods.fantom.stats.regression import Regression

ROWS = np.arange(2000)


def persistent(seed=0):
    return lfilter([1], [1, -0.8], np.random.default_rng(seed).normal(size=(2000, 2)), axis=0)


def surveyed(values):
    return survey(Series(values, ("a", "b")), [ROWS[1:]], Task(), ())


@pytest.mark.parametrize("period", [2.5, 7, 23.7, 168])
def test_a_cycle_of_any_period_is_found(period):
    values = persistent() + 3 * np.sin(2 * np.pi * ROWS / period)[:, None]
    assert 1 / spectral_lines(Series(values, ("a", "b"))).every == pytest.approx([period], rel=0.01)


def test_a_memory_or_a_walk_is_no_cycle():
    draws = [
        values for seed in range(10) for values in (persistent(seed), persistent(seed).cumsum(0))
    ]
    assert sum(len(spectral_lines(Series(values, ("a", "b"))).every) for values in draws) <= 1


def test_a_sparse_sensor_shows_its_cycle_and_no_alias():
    values = persistent()
    values[:, 0] = np.where(ROWS % 5, np.nan, values[:, 0] / 10 + np.sin(2 * np.pi * ROWS / 24))
    assert 1 / spectral_lines(Series(values, ("a", "b"))).every == pytest.approx([24], rel=0.01)


def test_a_wild_reading_is_set_aside_but_a_real_shock_is_not():
    values = persistent()
    values[500, 0] += 15
    values[900:, 0] += 15 * 0.8 ** np.arange(1100)
    found = surveyed(values)
    assert found.excerpt.time[found.wild[0]].tolist() == [500] and not found.wild[1].any()


def test_a_gap_is_filled_from_earlier_rows_alone():
    values = persistent()
    values[1000, 0] = np.nan
    changed = values + 2 * ((ROWS == 1000) | (ROWS == 1001))[:, None]
    fills = [surveyed(own).excerpt.values[0, 1000] for own in (values, changed)]
    assert fills == pytest.approx([0.8 * values[999, 0]] * 2, abs=0.15)


def test_no_lag_is_known_across_a_break_or_a_gap():
    values = np.arange(10.0)[:, None]
    values[2] = np.nan
    excerpt = Excerpt.of(Series(values, ("a",), breaks=(6,)), [np.arange(1, 10)], 1)
    assert excerpt.fitted[~excerpt.known(Parent(0, 1), excerpt.fitted)].tolist() == [3, 6]


def test_thinning_keeps_runs_from_end_to_end():
    kept = thinned(np.arange(50_000), 3000)
    assert (len(set(kept)), kept[0], kept[-1]) == (3000, 0, 49_999)
    assert np.mean(np.diff(kept) == 1) > 0.98


@pytest.mark.parametrize("seed", range(5))
def test_elimination_equals_refitting_after_each_drop(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(8, 8)) @ rng.normal(size=(8, 200))
    target = rng.normal(size=8) * 0.1 @ design + rng.normal(size=200)

    def squares(terms):
        return np.linalg.lstsq(design[terms].T, target)[1][0]

    kept, variance = list(range(1, 8)), squares(list(range(8))) / (200 - 9)
    while kept:
        losses = {
            at: squares([0, *(k for k in kept if k != at)]) - squares([0, *kept]) for at in kept
        }
        if min(losses.values()) / variance > 9:
            break
        kept.remove(min(losses, key=losses.get))
    assert Regression(design, target, 0).eliminate([0], list(range(1, 8)), 9) == kept

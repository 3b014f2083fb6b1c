"""The monitor on a simulated chain a → b → c, whose graph is given."""

import numpy as np
import pytest
from scipy.signal import lfilter

from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.diagnosis.signs import Least
from fantom_cli.methods.fantom.diagnosis.watch import Watch, _leads
from fantom_cli.methods.fantom.recording.excerpt import Parent

PARENTS = [[], [Parent(0, 1)], [Parent(1, 0)]]


def chain(rows, seed, shift=0.0, slope=1.0, noise=1.0, drift=0.0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.laplace(size=(3, rows))
    a = lfilter([1], [1, -0.7], a)
    b = noise * b + shift + slope * np.roll(a, 1)
    walks = drift * rng.normal(size=(rows, 3)).cumsum(0)
    return np.column_stack([a, b, c + 2 * b]) + walks


def fitted(values, rate=1e-4, labels=None):
    labels = np.zeros(len(values), int) if labels is None else labels
    watch = Watch.fit(Series(values, tuple("abc")), labels, [PARENTS] * (labels.max() + 1), rate)
    return lambda new: Watch.from_arrays(watch.arrays()).judge(Series(new, tuple("abc")))


@pytest.mark.parametrize("rate", [0.01, 0.002])
@pytest.mark.parametrize("drift", [0, 0.1])
def test_false_alarms_follow_the_setting(rate, drift):
    recordings = (chain(12_000, seed, drift=drift) for seed in range(4))
    shares = [fitted(own[:2000], rate)(own[2000:]).unfamiliar.mean() for own in recordings]
    assert rate / 2 < np.mean(shares) < 2 * rate


@pytest.mark.parametrize("fault", [{"shift": 5}, {"shift": 1e4}, {"slope": -4}, {"noise": 10}])
def test_a_fault_is_flagged_while_it_lasts_and_its_follower_is_not_blamed(fault):
    during = np.isin(np.arange(1000), np.arange(200, 700))
    new = chain(1000, 1, **{k: np.where(during, v, k != "shift") for k, v in fault.items()})
    verdicts = fitted(chain(1000, 0))(new)
    assert verdicts.unfamiliar[220:700].mean() > 0.7
    assert verdicts.unfamiliar[:200].sum() + verdicts.unfamiliar[780:].sum() < 5
    assert (verdicts.suspect[verdicts.unfamiliar] == "b").mean() > 0.9


def test_a_switch_between_known_regimes_is_familiar_and_a_third_level_is_not():
    labels = np.repeat([0, 1], 800)
    judge = fitted(chain(1600, 0, shift=15 * labels), labels=labels)
    flagged = judge(chain(1000, 1, shift=np.repeat([15, 0, 15, 0, -15], 200))).unfamiliar
    assert flagged[:800].sum() < 20 and flagged[820:].all()


def test_the_leads_are_those_of_viterbi_row_by_row():
    rng = np.random.default_rng(0)
    misfits = 3 * rng.normal(size=(2000, 3)) - np.eye(3)[np.repeat([1, 0, 2, 2, 1], 400)]
    costs, began, leader, expected = np.zeros(3), np.zeros(3, int), 0, []
    for row, own in enumerate(misfits):
        began[costs > costs.min() + 15] = row
        costs = np.minimum(costs, costs.min() + 15) + own
        if costs.argmin() != leader:
            leader = costs.argmin()
            expected.append((row, leader, began[leader]))
    assert len(expected) > 10 and list(_leads(misfits)) == expected


def test_skipping_small_surprises_changes_no_verdict(monkeypatch):
    judge, new = fitted(chain(800, 0), 0.01), chain(1000, 1, noise=np.repeat([1, 6], 500))
    quick = judge(new)
    monkeypatch.setattr(
        "fantom_cli.methods.fantom.diagnosis.gauge.Least", lambda nats, _: Least(nats, True)
    )
    for found, expected in zip(quick, judge(new), strict=True):
        np.testing.assert_array_equal(found, expected)


def test_no_verdict_depends_on_a_later_row():
    labels = np.repeat([0, 1], 400)
    judge = fitted(chain(800, 0, shift=8 * labels), labels=labels)
    new = chain(400, 1, shift=np.repeat([0, 8, 30, 0], 100))
    new[np.random.default_rng(0).random(new.shape) < 0.1] = np.nan
    whole = judge(new)
    for rows in (1, 3, 101, 104, 205, 310):
        for part, full in zip(judge(new[:rows]), whole, strict=True):
            np.testing.assert_array_equal(part, full[:rows])

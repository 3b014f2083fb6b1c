"""`method=fantom` on simulated series with the flaws of real recordings."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

from fantom_cli import discover
from fantom_cli.core.errors import InputError
from fantom_cli.methods.fantom.graph import sharing

N = 2000
ROWS = np.arange(N)[:, None]
CHAIN = {("a", "b", "directed"), ("b", "c", "directed")}


def memory(shocks, rho=0.6):
    return lfilter([1], [1, -rho], shocks, axis=0)


def chain(noise=None, delay=1, slope=0.6, seed=0):
    """a drives b and b drives c, each has a memory, and d stands apart."""
    noise = np.random.default_rng(seed).normal(size=(N, 4)) if noise is None else noise
    a = memory(noise[:, 0])
    b = memory(noise[:, 1] + slope * np.roll(a, delay))
    c = memory(noise[:, 2] - 0.5 * np.roll(b, 1))
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": memory(noise[:, 3])})


def fit(frame, **settings):
    """With the regimes given: those of its column `regime`, or else one."""
    frame = frame if "regime" in frame else frame.assign(regime=0)
    return discover(frame, label_column="regime", known_regimes=True, hardware="cpu", **settings)


def links(result):
    between = result.edges.query("cause != effect")
    return set(between[["cause", "effect", "kind"]].itertuples(index=False))


def background(result):
    return set(result.tables["background"]["kind"])


def stormy(rng):
    return rng.normal(size=(N, 4)) * np.exp(0.15 * memory(rng.normal(size=(N, 1)), 0.98))


FLAWS = {
    "cycle": lambda rng: chain() + 3 * np.sin(2 * np.pi * ROWS / 24 + np.arange(4)),
    "trend": lambda rng: chain() + 6 * np.cos(ROWS / 300),
    "bursts": lambda rng: chain(stormy(rng)),
    "wild_readings": lambda rng: chain() + 25 * (rng.random((N, 4)) < 0.005),
}


def test_clean_data_switch_no_background_on():
    result = fit(chain())
    assert links(result) == CHAIN and not background(result)
    assert result.run["max_lag"] == 1
    assert set(result.edges.query("cause == effect")["cause"]) == set("abcd")


@pytest.mark.parametrize("kind", FLAWS)
def test_what_is_no_cause_is_named_and_makes_no_link(kind):
    result = fit(FLAWS[kind](np.random.default_rng(1)))
    assert links(result) == CHAIN and kind in background(result)
    if kind == "cycle":
        assert "a cycle of 24 rows in 4 variables" in " ".join(result.run["notes"])


def test_a_noisy_sensor_in_a_chain_makes_no_shortcut():
    frame = chain() + 0.7 * np.random.default_rng(1).normal(size=(N, 4))
    assert links(fit(frame)) == CHAIN


def test_a_hidden_driver_gives_bidirected_edges_and_no_directed_ones():
    rng = np.random.default_rng(0)
    driver = memory(rng.normal(size=N), 0.85)[:, None] * [0.5, 0.45, -0.5, 0.4, 0]
    frame = pd.DataFrame(memory(rng.normal(size=(N, 5)) + driver, 0.4), columns=list("abcde"))
    result = fit(frame)
    assert {kind for *_, kind in links(result)} == {"bidirected"}
    driven = result.tables["background"].query("kind == 'hidden_driver'")["variable"]
    assert driven.tolist() == list("abcd")


def test_a_long_delay_is_found_or_else_named():
    found, short = (fit(chain(delay=30), max_lag=lag) for lag in ("auto", 2))
    assert links(found) == CHAIN
    assert found.edges.query("cause == 'a' and effect == 'b'")["lag"].tolist() == [30]
    assert links(short) == {("b", "c", "directed")}
    assert any("'b' follows 'a' at lag 30" in warning for warning in short.warnings)


def test_gaps_are_fitted():
    frame = chain().mask(np.random.default_rng(1).random((N, 4)) < 0.2)
    frame["c"] = frame["c"].where(frame.index % 5 == 0)
    assert links(fit(frame, threshold=0.9)) == CHAIN
    with pytest.raises(InputError, match="most gaps in 'c'"):
        fit(frame, refine=False)


NOISES = {
    "exponential": lambda rng, size: rng.exponential(size=size),
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "student": lambda rng, size: rng.standard_t(3, size),
    "uniform": lambda rng, size: rng.uniform(-2, 2, size),
}


def within_a_row(noise, *edges):
    frame = pd.DataFrame(noise, columns=list("abcd"))
    for cause, effect in edges:
        frame[effect] += 0.8 * frame[cause]
    return frame[list("dbca")]


@pytest.mark.parametrize("noise", NOISES)
def test_the_shape_of_the_noise_tells_the_direction_at_lag_0(noise):
    frame = within_a_row(NOISES[noise](np.random.default_rng(0), (N, 4)), "ab", "bc")
    assert links(fit(frame)) == CHAIN


def test_a_gaussian_chain_is_undirected():
    noise = np.random.default_rng(0).normal(size=(N, 4))
    open_links = links(fit(within_a_row(noise.copy(), "ab", "bc")))
    assert {("".join(sorted(pair)), kind) for *pair, kind in open_links} == {
        ("ab", "undirected"),
        ("bc", "undirected"),
    }


@pytest.mark.parametrize("seed", range(2))
def test_a_collider_orients_gaussian_links(seed):
    edges = ("ac", "bc", "cd")
    found = links(fit(within_a_row(np.random.default_rng(seed).normal(size=(N, 4)), *edges)))
    assert {"".join(sorted(pair)) for *pair, _ in found} == {*edges}
    assert all(kind == "undirected" or cause + effect in edges for cause, effect, kind in found)
    if any(kind == "undirected" for *_, kind in found):
        pytest.xfail("The posterior leaves open some links that a collider orients.")


@pytest.mark.xfail(reason="The posterior takes the column with the gaps for the cause.")
def test_filled_values_tell_no_direction():
    frame = within_a_row(np.random.default_rng(0).normal(size=(N, 4)), "ab")
    frame["a"] = frame["a"].where(frame.index % 5 == 0)
    assert [kind for *_, kind in links(fit(frame))] == ["undirected"]


def test_strength_is_in_the_datas_units_and_share_is_the_variance_explained():
    a, noise = np.random.default_rng(0).normal(size=(2, N))
    frame = pd.DataFrame({"a": 0.01 * a, "b": 5 + 20 * (noise - np.roll(a, 1))})
    (edge,) = fit(frame).edges.itertuples()
    assert edge.strength_low < -2000 < edge.strength_high
    assert edge.strength_high - edge.strength_low == pytest.approx(3.92 * 2000 / N**0.5, rel=0.25)
    assert edge.share == pytest.approx(0.5, abs=0.04)


def test_strength_counts_what_a_cause_does_to_the_mean_through_the_noises_size():
    rng = np.random.default_rng(0)
    a = rng.normal(size=N)
    size = np.exp(np.tanh(a))
    frame = pd.DataFrame({"a": np.roll(a, -1), "b": size * rng.exponential(size=N)})
    (edge,) = fit(frame).edges.itertuples()
    assert edge.strength == pytest.approx(np.mean(size / np.cosh(a) ** 2), abs=0.06)


def test_regimes_share_the_mechanisms_that_did_not_change():
    frame = pd.concat([chain()[:1000], chain(slope=-0.6, seed=1)[:1000]], ignore_index=True)
    frame["regime"] = frame.index // 1000
    edges = fit(frame).edges
    strengths = edges.query("cause != effect").groupby("cause")["strength"].agg(list)
    assert strengths["a"] == pytest.approx([0.6, -0.6], abs=0.08)
    assert strengths["b"][0] == strengths["b"][1] == pytest.approx(-0.5, abs=0.05)


def test_a_search_that_runs_out_of_rounds_says_so(monkeypatch):
    monkeypatch.setattr(sharing, "ROUNDS", 1)
    frame = within_a_row(np.random.default_rng(0).exponential(size=(N, 4)), "ab", "bc")
    result = fit(frame)
    assert any("still changing" in warning for warning in result.warnings)


def test_the_callers_random_numbers_are_left_alone():
    torch.manual_seed(123)
    before = torch.get_rng_state()
    fit(chain()[:200])
    assert torch.initial_seed() == 123 and torch.equal(torch.get_rng_state(), before)

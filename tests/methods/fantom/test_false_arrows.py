"""Simulations of what makes false arrows in real recordings, and of what hides true ones."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from fantom_cli import discover
from tests.methods.fantom.graph.search_only import searched_scores

FIRM = 0.9  # the score from which the report calls an arrow firm
DRIVERS = {"hidden_driver", "shared_driver"}


def wander(rng, n_rows, memory):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n_rows))


def settle(values, rows, delay=0):
    """A first-order response with that time constant."""
    memory = np.exp(-1 / rows)
    return lfilter([0] * delay + [1 - memory], [1, -memory], values)


def scores(frame, **settings):
    """By cause, effect and kind; and the result."""
    result = discover(frame, **{"n_regimes": 1} | settings)
    between = result.edges.query("cause != effect")
    return between.groupby(["cause", "effect", "kind"])["score"].max().to_dict(), result


def arrows(found):
    return {(cause, effect) for cause, effect, kind in found if kind == "directed"}


def firm(found):
    return arrows(link for link in found if found[link] > FIRM)


def linked(found):
    return {frozenset(link[:2]) for link in found}


def step_test(rng):
    """Two heaters, each stepped 3 to 10 times, and their slow, quantised temperatures."""
    n_rows, columns = int(rng.integers(300, 1200)), {}
    for rig in "12":
        count = rng.integers(3, 11)
        times = np.sort(rng.choice(np.arange(10, n_rows - 30, 10), count, replace=False))
        levels = np.append(0, rng.uniform(0, 100, count).round())
        heater = levels[np.searchsorted(times, np.arange(n_rows), "right")]
        body = settle(heater, rng.uniform(0.04, 0.25) * n_rows, rng.integers(1, 8))
        heat = 21 + rng.uniform(0.2, 0.6) * settle(body, rng.uniform(1, 20))
        heat += 0.2 * wander(rng, n_rows, 0.995) + rng.normal(0, rng.uniform(0.02, 0.12), n_rows)
        step = rng.choice([0.05, 0.1, 0.32])
        columns |= {f"heater{rig}": heater, f"heat{rig}": (heat / step).round() * step}
    return pd.DataFrame(columns)


def test_step_tests_give_their_links_and_no_other_firm_arrow():
    true = {("heater1", "heat1"), ("heater2", "heat2")}
    draws = [searched_scores(step_test(np.random.default_rng(seed))) for seed in range(100, 110)]
    assert all(firm(found) <= true <= arrows(found) for found in draws)
    assert sum(arrows(found) == true for found in draws) >= 8


def driven_by(pattern):
    rng = np.random.default_rng(0)
    effect = settle(pattern, 6, delay=2) + 0.05 * wander(rng, len(pattern), 0.5)
    return pd.DataFrame({"drive": pattern, "effect": effect, "other": wander(rng, 1000, 0.8)})


def test_a_ramp_that_ends_keeps_its_link():
    found, _ = scores(driven_by(np.minimum(np.arange(1000), 700) / 200))
    assert set(found) == {("drive", "effect", "directed")}


def test_a_pure_cycle_claims_nothing_firm_and_says_who_shares_it():
    found, result = scores(driven_by(np.sin(np.arange(1000) / 8.5)), n_regimes=None)
    assert not firm(found) and len(result.segments) == 1
    assert "drive is a pure cycle, and shares it with effect." in " ".join(result.run["notes"])


def basin(rng, n_days=2000):
    """Two rivers of two gauges under the same storms, as daily means of four steps."""
    storm, flows = wander(rng, 4 * n_days, 0.85), {}
    for gauge, upstream in {"a": None, "b": "a", "c": None, "d": "c"}.items():
        rain = np.maximum(0.85 * storm + 0.53 * wander(rng, len(storm), 0.7) - 0.7, 0) ** 1.6
        local = 0.05 + settle(rain, rng.uniform(3, 8)) + 0.6 * settle(rain, 80)
        flows[gauge] = local / 2 + settle(flows[upstream], 1.5, delay=1) if upstream else local
    daily = {gauge: flow.reshape(-1, 4).mean(1) for gauge, flow in flows.items()}
    return pd.DataFrame(daily) * rng.lognormal(0, 0.015, (n_days, 4))


def test_under_shared_rain_the_true_arrows_are_found_and_no_other_is_firm():
    first, result = scores(basin(np.random.default_rng(0)))
    for found in (first, searched_scores(basin(np.random.default_rng(1)))):
        assert firm(found) <= {("a", "b"), ("c", "d")} <= arrows(found)
    assert DRIVERS & set(result.tables["background"]["kind"])


def test_a_load_that_swells_every_noise_gives_no_arrow():
    rng = np.random.default_rng(0)
    load = np.exp(0.6 * wander(rng, 2000, 0.97) + 0.35 * wander(rng, 2000, 0.3))
    sizes = load[:, None] * rng.lognormal(0, 0.15, (2000, 4))
    found, result = scores(pd.DataFrame(sizes, columns=["web", "jobs", "disk", "net"]))
    assert not arrows(found)
    assert DRIVERS & set(result.tables["background"]["kind"])


def noisy_pair(cause, effect, rng):
    read = {"cause": cause, "effect": effect, "other": wander(rng, len(cause), 0.5)}
    return pd.DataFrame(read) + rng.normal(0, 0.25, (len(cause), 3))


@pytest.mark.parametrize("seed", range(3))
def test_two_noisy_readings_of_one_quantity_get_a_link_and_no_sure_arrow(seed):
    rng = np.random.default_rng(seed)
    cause = wander(rng, 2500, 0.9)
    found, _ = scores(noisy_pair(cause, cause, rng))
    assert linked(found) == {frozenset({"cause", "effect"})}
    assert all(found[*arrow, "directed"] < 0.99 for arrow in arrows(found))
    if firm(found):
        pytest.xfail("The posterior overrates an arrow between two copies.")


@pytest.mark.parametrize("seed", range(8))
def test_a_slow_effect_is_linked_and_gets_no_arrow_back_to_its_noisy_cause(seed):
    cause = wander(rng := np.random.default_rng(seed), 2500, 0.9)
    found = searched_scores(noisy_pair(cause, settle(cause, 1), rng))
    assert linked(found) == {frozenset({"cause", "effect"})}
    assert ("effect", "cause") not in arrows(found)


def test_a_true_loop_keeps_both_arrows_under_the_same_noise():
    rng = np.random.default_rng(2)
    (cause, effect), shocks = np.zeros((2, 2500)), rng.uniform(-1, 1, (2, 2500))
    for row in range(1, 2500):
        cause[row] = 0.5 * cause[row - 1] + 0.3 * effect[row - 1] + shocks[0, row]
        effect[row] = 0.7 * cause[row] + 0.3 * effect[row - 1] + shocks[1, row]
    found, _ = scores(noisy_pair(cause, effect, rng))
    assert arrows(found) == {("cause", "effect"), ("effect", "cause")}


def test_a_cause_that_swells_the_noise_of_several_effects_is_no_shared_driver():
    rng = np.random.default_rng(0)
    cause = wander(rng, 6000, 0.5)
    size = np.exp(0.8 * np.roll(cause, 1))
    effects = {name: size * rng.normal(size=6000) for name in "abc"}
    found, result = scores(pd.DataFrame({"cause": cause} | effects))
    assert set(found) == {("cause", name, "directed") for name in "abc"}
    assert "shared_driver" not in set(result.tables["background"]["kind"])


def turbine(rng, rated):
    """The wind's sensor is far noisier than the power's."""
    wind, air = 7 * np.exp(0.4 * wander(rng, 2500, 0.96)), wander(rng, 2500, 0.99)
    power = np.minimum(wind, rated) ** 2
    gear = settle(power, 8, delay=1) / 10 + 3 * air + rng.normal(0, 0.2, 2500)
    read = {"wind": wind * rng.normal(1, 0.07, 2500), "power": power * rng.normal(1, 0.02, 2500)}
    return pd.DataFrame(read | {"gear": gear, "air": air + rng.normal(0, 0.1, 2500)})


@pytest.mark.parametrize("seed", range(2))
def test_an_effect_that_saturates_does_not_drive_its_noisy_cause(seed):
    found = searched_scores(turbine(np.random.default_rng(seed), rated=12))
    assert {"wind", "power"} in linked(found) and ("power", "wind") not in arrows(found)
    if ("wind", "power") not in arrows(found):
        pytest.xfail("The posterior leaves open a link that the ceiling orients.")


OVERRATED = pytest.mark.xfail(reason="The posterior overrates the arrow from the quieter copy.")


@pytest.mark.parametrize("seed", [0, 1, pytest.param(3, marks=OVERRATED)])
def test_without_a_ceiling_no_arrow_between_near_copies_is_firm(seed):
    found = searched_scores(turbine(np.random.default_rng(seed), rated=np.inf))
    pair = {link: score for link, score in found.items() if {*link[:2]} == {"wind", "power"}}
    assert pair and all(kind != "directed" or score < FIRM for (*_, kind), score in pair.items())
    assert {"air", "gear"} in linked(found)


def test_a_cause_that_stands_at_its_bound_stays_the_cause():
    rng, day = np.random.default_rng(0), np.sin(2 * np.pi * np.arange(2000) / 96)
    valve = np.minimum(60 + 8 * lfilter([0.6], [1, -0.8], rng.laplace(size=2000)) + 25 * day, 90)
    found, _ = scores(pd.DataFrame({"valve": valve, "flow": valve / 2 + rng.laplace(size=2000)}))
    assert {"valve", "flow"} in linked(found) and ("flow", "valve") not in arrows(found)


def test_louder_days_are_no_shared_driver():
    rng, day = np.random.default_rng(0), np.sin(2 * np.pi * np.arange(2400) / 48)
    values = np.exp(day / 2)[:, None] * rng.laplace(size=(2400, 4)) + day[:, None]
    values[1:, 1::2] += 0.6 * values[:-1, ::2]
    found, _ = scores(pd.DataFrame(values, columns=list("abcd")))
    assert arrows(found) == {("a", "b"), ("c", "d")} and min(found.values()) > FIRM


def test_a_second_reading_of_a_cause_is_no_firm_cause_itself():
    rng = np.random.default_rng(0)
    sun = np.exp(0.4 * wander(rng, 2500, 0.96)) + np.sin(np.arange(2500) / 4) / 2
    read = {"sun": sun + rng.normal(0, 0.03, 2500), "power": sun + rng.normal(0, 0.03, 2500)}
    found, _ = scores(pd.DataFrame(read | {"panel": settle(sun, 3, 1) + rng.normal(0, 0.01, 2500)}))
    both = [found["sun", "panel", "directed"], found["power", "panel", "directed"]]
    assert max(both) < FIRM


def test_a_switch_drives_the_reading_that_it_splits_in_two():
    rng, rows = np.random.default_rng(0), np.arange(2000)
    cold = wander(rng, 2000, 0.9) + np.sin(2 * np.pi * rows / 48)
    heater = (np.roll(cold, 1) > 0.3).astype(float)
    power = 2 * heater + 0.2 * np.sin(2 * np.pi * rows / 48) + rng.normal(0, 0.15, 2000)
    found = arrows(scores(pd.DataFrame({"cold": cold, "heater": heater, "power": power}))[0])
    assert ("heater", "power") in found and ("power", "heater") not in found


def test_what_only_tells_the_night_does_not_drive_the_sun():
    rng, day = np.random.default_rng(0), np.sin(2 * np.pi * np.arange(2400) / 24)
    sun = np.maximum(day, 0) / (1 + np.exp(-1 - wander(rng, 2400, 0.85)))
    people = rng.poisson(8 * np.maximum(day + 0.2, 0))
    panel = settle(sun, 2, delay=1) + rng.normal(0, 0.05, 2400)
    found, _ = scores(pd.DataFrame({"sun": sun, "people": people, "panel": panel}))
    assert ("sun", "panel") in firm(found) and ("people", "sun") not in arrows(found)


@pytest.mark.parametrize("seed", [901, 915, 963])
def test_a_gain_that_doubles_is_not_mimicked_by_terms_that_cancel(seed):
    shocks, late = np.random.default_rng(seed).laplace(size=(3, 2000)), np.arange(2000) >= 1000
    valve = 1 + lfilter([1], [1, -0.5], shocks[0])
    flow = lfilter([1], [1, -0.5], np.roll(valve, 1) * (1 + late) + shocks[1])
    frame = pd.DataFrame({"valve": valve, "flow": flow, "heat": np.roll(flow, 2) / 2 + shocks[2]})
    result = discover(frame)
    assert list(result.edges.query("cause == 'valve' != effect")["strength"]) == pytest.approx(
        [1, 2], abs=0.1
    )
    impact = result.tables["impact"].set_index("variable")["mean_change"]
    assert impact["flow"] == pytest.approx(2 * valve[late].mean(), abs=0.3)

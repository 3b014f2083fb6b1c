from itertools import combinations

import numpy as np
import pytest

from fantom_cli.report.charts.layout import HALF_HEIGHT, lay_out


@pytest.mark.parametrize("seed", range(10))
def test_causes_lie_above_effects_and_nothing_lies_on_a_variable(seed):
    rng = np.random.default_rng(seed)
    names = [f"x{i}" for i in range(rng.integers(1, 20))]
    pairs = [
        pair for pair in combinations(rng.permutation(names).tolist(), 2) if rng.random() < 0.2
    ]
    layout = lay_out(names, pairs)
    places = np.array(list(layout.places.values()))
    assert all(np.abs(a - b).max() > 0.999 for a, b in combinations(places, 2))
    for (cause, effect), route in zip(pairs, layout.routes, strict=True):
        assert layout.places[cause][1] < layout.places[effect][1]
        assert route[[0, -1]] == pytest.approx(
            np.array([layout.places[cause], layout.places[effect]]), abs=0.25
        )
        assert (np.abs(route[:, None] - places) / (0.5, HALF_HEIGHT)).max(2).min() > 0.999


def test_the_last_link_of_a_loop_points_up():
    layout = lay_out("abc", [("b", "c"), ("c", "a"), ("a", "b")])
    assert [route[-1, 1] > route[0, 1] for route in layout.routes] == [True, True, False]

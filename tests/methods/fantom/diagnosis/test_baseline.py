import numpy as np
import pytest

from fantom_cli.methods.fantom.diagnosis.baseline import Follower

ROWS = np.arange(12_000)
LEVELS = {
    "calm": 0 * ROWS,
    "faults": 9.0 * (ROWS % 4000 > 2500) * (-1) ** (ROWS // 4000),
    "drift": -ROWS / 500,
    "flicker": 2.5 * np.sin(ROWS / 60),
}


@pytest.mark.parametrize("level", LEVELS)
def test_leaps_give_what_single_steps_give(level, monkeypatch):
    values = LEVELS[level] + np.random.default_rng(0).standard_t(3, len(ROWS))
    expected, step, stepped = Follower(4, 2, 400).step(values), Follower.step, []
    monkeypatch.setattr(Follower, "step", lambda own, v: stepped.append(len(v)) or step(own, v))
    np.testing.assert_allclose(Follower(4, 2, 400).distances(values), expected, atol=1e-7)
    assert sum(stepped) < len(values) * (0.5 if level in ("calm", "faults") else 1)

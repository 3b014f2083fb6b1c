"""What is left of a residual's memory while a curve settles."""

import numpy as np
import pytest
from scipy.signal import lfilter

from fantom_cli.methods.fantom.model.noise import Memory


@pytest.mark.parametrize("weights", [(0.1, 0.0, 0.85), (1.2, -0.9, 0.1), (0.99, 0.0, -0.5)])
def test_it_piles_up_a_lasting_shock_little_and_stays_stable(weights):
    memory = Memory(np.ones(3, dtype=int), np.array([1.0, 4.0, 64.0]), np.array(weights))
    feedback = np.append(1, -memory.quick().response(2000)[1:])
    assert 0 < lfilter([1], feedback, np.ones(2000))[-1] < 2.5

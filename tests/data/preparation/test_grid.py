"""The step of a recording's grid."""

import numpy as np
import pytest

from fantom_cli.data.preparation.grid import beat


@pytest.mark.parametrize(("step", "expected"), [(500, 500), (899.9, 900), (5400.2, 5400)])
def test_a_step_is_rounded_only_towards_a_nearer_round_number(step, expected):
    assert beat(np.full(10, float(step))) == expected

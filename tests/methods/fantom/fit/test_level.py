import numpy as np
import pandas as pd
import pytest

from fantom_cli import discover
from fantom_cli.methods.fantom.model.switching import SwitchingModel


@pytest.mark.parametrize("unevenness", [0.0, 1.2])
def test_a_level_is_as_uncertain_as_the_mean_of_the_noise(unevenness):
    x, normal = np.random.default_rng(1).normal(size=(2, 600))
    noise = np.exp(unevenness * np.roll(x, 1)) * normal
    frame = pd.DataFrame({"x": x, "y": np.roll(x, 1) + noise})
    model = SwitchingModel.from_arrays(discover(frame, max_lag=1, n_regimes=1).model)
    of_constant = np.linalg.norm(model.regime(0)[1].errors[:, 0])
    assert of_constant == pytest.approx(noise.std() / np.sqrt(600), rel=0.3)

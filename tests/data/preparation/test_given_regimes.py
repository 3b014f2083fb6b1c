"""Recordings' own levels beside given regimes."""

import numpy as np
import pandas as pd
import pytest

from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.preparation.dataset import with_given_regimes
from fantom_cli.data.preparation.guess import Kinds
from fantom_cli.data.preparation.model import Preparation

RUN, ROW = np.divmod(np.arange(800), 100)
OFFSETS = np.array([-3, 3, 1.5, -1.5, 3, -1.5, -3, 1.5])  # with a mean of 0 in either half
FAULTY = {"whole runs": RUN >= 4, "midway": ROW >= 50, "uneven": 50 + 13 * OFFSETS[RUN] <= ROW}


def prepared(faulty, spread, baselines=None):
    noise = np.random.default_rng(0).normal(size=800) / 2
    frame = pd.DataFrame({"run": RUN, "y": 4 * faulty + spread * OFFSETS[RUN] + noise})
    roles = {"id_column": "run", "label_column": "faulty", "how": Kinds(baselines=baselines)}
    dataset = dataset_from_frame(frame.assign(faulty=1 * faulty), **roles)
    return with_given_regimes(dataset, are_stated=baselines is not None), 4 * faulty + noise


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("faulty", FAULTY.values(), ids=list(FAULTY))
def test_the_baselines_go_and_the_regimes_difference_stays(faulty, spread):
    dataset, true = prepared(faulty, spread)
    assert np.abs(dataset.data.values[:, 0] - true).max() < 0.15
    assert bool(Preparation.from_arrays(dataset.preparation).baselines) == bool(spread)
    assert sum("own mean" in note for note in dataset.notes) == spread


@pytest.mark.parametrize(("spread", "stated"), [(0, ["y"]), (1, [])])
def test_stated_baselines_are_not_guessed_again(spread, stated):
    dataset, _ = prepared(FAULTY["whole runs"], spread, stated)
    assert list(Preparation.from_arrays(dataset.preparation).baselines) == stated

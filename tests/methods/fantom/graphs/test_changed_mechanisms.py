"""Which mechanisms differ between regimes, given their true parents."""

import numpy as np
import pandas as pd

from fantom_cli.core.method import Task
from fantom_cli.data.synthetic import SyntheticSettings, generate
from fantom_cli.methods.fantom.graphs.sharing import Comparer
from fantom_cli.methods.fantom.mechanisms.workers import Workers
from fantom_cli.methods.fantom.recording.excerpt import Parent
from fantom_cli.methods.fantom.recording.survey import survey


def test_a_nonlinear_mechanism_whose_causes_moved_has_not_changed():
    settings = SyntheticSettings(
        mechanism="signed", n_regimes=3, length_range=(1800, 2200), changed_variables=1
    )
    dataset = generate(settings, 0)
    series, truth = dataset.data, dataset.truth
    parents = [[set() for _ in series.names] for _ in range(3)]
    for regime, cause, effect, lag in truth.edges:
        parents[regime][series.names.index(effect)].add(Parent(series.names.index(cause), lag))
    rows = [np.flatnonzero(truth.regimes == regime)[1:] for regime in range(3)]
    comparer = Comparer(survey(series, rows, Task(), ()), 3, Task(), Workers())
    for line in pd.DataFrame(comparer.table(series.names, parents)).itertuples():
        at = series.names.index(line.variable)
        assert line.changed == (parents[line.regime_a][at] != parents[line.regime_b][at])

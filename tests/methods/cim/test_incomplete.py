import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fantom_cli import InputError, discover
from fantom_cli.methods.cim.independence import LibraryTest, OnAvailableSubjects


def test_each_test_has_exactly_the_subjects_with_its_values():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 4)) + 0.3 * rng.normal(size=(300, 1))
    values[rng.random(values.shape) < 0.2] = np.nan
    values[10:, 3] = np.nan
    test = OnAvailableSubjects(values, lambda rows: LibraryTest(rows, "fisherz", rng), unsure=-1)
    rows = pd.DataFrame(values[:, :3]).dropna()
    r = rows.corr().to_numpy()
    partial = (r[0, 1] - r[0, 2] * r[1, 2]) / np.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))
    expected = 2 * stats.norm.sf(abs(np.arctanh(partial)) * np.sqrt(len(rows) - 4))
    assert test.p_values(0, 1, [(2,), (3,)]) == [pytest.approx(expected), -1]
    assert test.n_unanswered == 1


def test_chains_are_found_where_hardly_a_subject_is_complete():
    rng = np.random.default_rng(0)
    waves = rng.normal(size=(3, 400, 4))
    for wave in (1, 2):
        waves[wave] += 0.6 * waves[wave - 1]
    names = [f"{name}@{wave}" for wave in (1, 2, 3) for name in "abcd"]
    frame = pd.DataFrame(np.hstack(list(waves)), columns=names)
    frame = frame.mask(rng.random(frame.shape) < 0.25, -999)
    with pytest.raises(InputError, match="complete subjects"):
        discover(frame, "cim")
    result = discover(frame, "cim", keep_incomplete=True, alpha=0.001, bootstraps=1)
    true = {(f"{name}@{wave}", f"{name}@{wave + 1}") for name in "abcd" for wave in (1, 2)}
    assert set(zip(result.edges["cause"], result.edges["effect"], strict=True)) == true
    assert result.metrics["n_subjects"] == 400

import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM

from fantom_cli.core.errors import InputError
from fantom_cli.core.method import Task
from fantom_cli.core.series import Series
from fantom_cli.methods.baselines import hmm
from fantom_cli.methods.baselines.hmm import HmmSettings

TRUE = np.repeat([0, 1, 2, 0], [250, 200, 250, 100])


def recurring(breaks=()):
    """Regime 1 has another mean, and regime 2 another correlation."""
    values = np.random.default_rng(0).normal(size=(len(TRUE), 2))
    values[TRUE == 1] += 2
    values[TRUE == 2, 1] += 3 * values[TRUE == 2, 0]
    return Series(values, ("a", "b"), breaks=breaks)


def direct(values, count, lengths):
    """The library, from the start and with the priors that docs/methods.md states."""
    n_rows, ridge = len(values), 0.01 * np.eye(2)
    priors = {"means_weight": 0.01, "covars_prior": ridge, "covars_weight": 2.01}
    priors["transmat_prior"] = 1.000001 + 10 * n_rows / count * np.eye(count)
    model = GaussianHMM(count, "full", n_iter=100, params="tmc", init_params="", **priors)
    model.startprob_ = np.ones(count) / count
    model.transmat_ = np.where(np.eye(count), n_rows - count + 1, 1) / n_rows
    model.means_ = [block.mean(0) for block in np.array_split(values, count)]
    model.covars_ = [np.cov(block.T) + ridge for block in np.array_split(values, count)]
    return model.fit(values, lengths)


def test_it_equals_the_library_and_bic_finds_the_regimes():
    series, lengths = recurring(breaks=(300,)), [300, 500]
    fit = hmm.fit(series, Task(), HmmSettings(max_regimes=4))
    values = series.standardised().values
    models = [direct(values, count, lengths) for count in range(1, 5)]
    best = models[np.argmin([model.bic(values, lengths) for model in models])]
    np.testing.assert_array_equal(fit.labels, best.predict(values, lengths))
    shares = best.predict_proba(values, lengths)
    np.testing.assert_allclose(fit.probability, shares[np.arange(800), fit.labels], atol=1e-9)
    assert best.n_components == 3 and (fit.labels == TRUE).mean() > 0.98


def test_a_given_count_is_kept_and_a_limit_that_binds_is_named():
    assert set(hmm.fit(recurring(), Task(n_regimes=2), HmmSettings()).labels) == {0, 1}
    task = Task()
    hmm.fit(recurring(), task, HmmSettings(max_regimes=2))
    assert "raise method.max_regimes" in task.monitor.warnings[0]


@pytest.mark.parametrize(
    ("count", "settings", "message"),
    [(2, HmmSettings(max_regimes=3), "not both"), (500, HmmSettings(), "too few")],
)
def test_a_count_that_cannot_be_honoured_is_refused(count, settings, message):
    with pytest.raises(InputError, match=message):
        hmm.fit(recurring(), Task(n_regimes=count), settings)

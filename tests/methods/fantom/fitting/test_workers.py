import loky
import numpy as np
import pytest

from fantom_cli import discover
from fantom_cli.methods.fantom.fitting import scoring, workers


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    monkeypatch.setattr(workers, "_ALONE_SECONDS", -1)
    yield
    loky.get_reusable_executor().shutdown()


def test_other_processes_fit_and_the_answer_is_that_of_one_core(request, monkeypatch):
    values = np.random.default_rng(0).laplace(size=(400, 3))
    values[1:, 1] += np.tanh(2 * values[:-1, 0])
    values[:, 2] += values[:, 1]
    fits_here, expand = [], scoring.expand
    monkeypatch.setattr(scoring, "expand", lambda *given: fits_here.append(1) or expand(*given))

    def edges_and_steps():
        fits_here.clear()
        return discover(values, n_regimes=1, without=["variational"]).edges, len(fits_here)

    alone, all_steps = edges_and_steps()
    request.getfixturevalue("two_cores")
    shared, own_steps = edges_and_steps()
    assert len(alone) >= 2 and shared.equals(alone)
    assert own_steps < all_steps / 2


def test_an_error_in_one_item_reaches_the_caller(two_cores):
    with pytest.raises(ZeroDivisionError):
        list(workers.Workers().each(lambda number: 1 / number, [2, 0, 1]))

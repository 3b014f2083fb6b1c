import threading

import numpy as np
import pytest

from fantom_cli import discover
from fantom_cli.core.errors import TimedOut
from fantom_cli.core.monitor import Monitor
from fantom_cli.methods.fantom import workers
from fantom_cli.methods.fantom.graph import homogeneity


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)


def test_other_threads_fit_and_the_answer_is_that_of_one_core(request, monkeypatch):
    values = np.random.default_rng(0).laplace(size=(800, 4))
    values[1:, 1] += np.tanh(2 * values[:-1, 0])
    values[:, 2] += values[:, 1] * np.repeat([1, -1], 400)
    here, differences = [], homogeneity.Linearised.differences

    def watched(*given):
        here.append(threading.current_thread() is threading.main_thread())
        return differences(*given)

    monkeypatch.setattr(homogeneity.Linearised, "differences", watched)
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    alone = discover(values)
    assert all(here) and len(alone.edges) >= 4 and len(alone.tables["changes"])
    here.clear()
    request.getfixturevalue("two_cores")
    shared = discover(values)
    assert np.mean(here) < 1 / 2
    assert shared.edges.equals(alone.edges) and shared.regimes.equals(alone.regimes)
    assert all(shared.tables[name].equals(table) for name, table in alone.tables.items())


def test_work_within_work_starts_no_further_threads(two_cores):
    def outer(_):
        return {*workers.side_by_side(lambda _: threading.get_ident(), range(8))} == {
            threading.get_ident()
        }

    assert all(workers.side_by_side(outer, range(2)))


def test_an_error_in_one_item_reaches_the_caller(two_cores):
    with pytest.raises(ZeroDivisionError):
        list(workers.side_by_side(lambda number: 1 / number, [2, 0, 1]))


def test_a_time_limit_does_not_wait_for_the_items_that_are_left(two_cores):
    done, never = [], threading.Event()

    def work(item):
        done.append(never.wait(0.05 * bool(item)))

    with pytest.raises(TimedOut):
        list(workers.side_by_side(work, range(1000), Monitor(time_limit=1e-9), "waiting"))
    assert len(done) < 1000

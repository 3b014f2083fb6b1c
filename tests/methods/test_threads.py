from contextlib import ExitStack
from dataclasses import replace

import pytest
import scipy.linalg  # noqa: F401
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from fantom_cli import discover
from fantom_cli.core.errors import InputError
from fantom_cli.methods.baselines import complete
from fantom_cli.methods.threads import THREAD_VARIABLES, limited_threads, usable_cores


@pytest.fixture(autouse=True)
def caller_with_three_threads_on_eight_cores(monkeypatch):
    for name in (*THREAD_VARIABLES, "SLURM_CPUS_PER_TASK", "FANTOM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    before = torch.get_num_threads()
    with threadpool_limits(3):
        torch.set_num_threads(3)
        yield
        torch.set_num_threads(before)


def sizes(*kinds):
    pools = [pool for pool in threadpool_info() if pool["user_api"] in kinds or not kinds]
    return {pool["num_threads"] for pool in pools} | (
        {torch.get_num_threads()} if not kinds else set()
    )


def test_every_pool_has_one_thread_and_comes_back_after_a_failure():
    with pytest.raises(ZeroDivisionError), limited_threads():
        with limited_threads():
            pass
        inside = sizes()
        raise ZeroDivisionError
    assert (inside, sizes()) == ({1}, {3})


def test_any_method_is_limited(frame, monkeypatch):
    seen, method = [], complete.METHOD

    def fit(*arguments):
        seen.append(sizes())
        return method.fit(*arguments)

    monkeypatch.setattr(complete, "METHOD", replace(method, fit=fit))
    discover(frame, "complete")
    assert (seen, sizes()) == ([{1}], {3})


def test_of_overlapping_fits_the_last_restores_blas():
    with threadpool_limits(3, "openmp"), ExitStack() as first, ExitStack() as second:
        first.enter_context(limited_threads())
        second.enter_context(limited_threads())
        first.close()
        assert sizes("blas") == {1}
        second.close()
        assert sizes("blas") == {3}


@pytest.mark.parametrize(
    ("name", "value", "cores"),
    [
        ("OMP_NUM_THREADS", "2,1", 2),
        ("OMP_NUM_THREADS", "64", 3),
        ("MKL_NUM_THREADS", "0", 3),
        ("OPENBLAS_NUM_THREADS", "1", 1),
        ("SLURM_CPUS_PER_TASK", "2", 2),
    ],
)
def test_the_cores_are_the_least_that_anyone_allows(name, value, cores, monkeypatch):
    monkeypatch.setenv(name, value)
    with limited_threads():
        assert usable_cores() == cores
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert usable_cores() == 1


def test_a_user_may_give_an_operation_more_threads_within_the_cores(monkeypatch):
    for asked, given in (("2", 2), ("5", 3)):
        monkeypatch.setenv("FANTOM_THREADS", asked)
        with limited_threads():
            assert sizes() == {given}
    monkeypatch.setenv("FANTOM_THREADS", "all")
    with pytest.raises(InputError, match="FANTOM_THREADS must be"), limited_threads():
        pass

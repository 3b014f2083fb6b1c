"""What every data set promises. Each function raises if the data set breaks that promise."""

from collections.abc import Callable

import numpy as np

from fantom_cli.contract.candidate import SourceUnderTest
from fantom_cli.store.identity import data_hash


def repeatable(tested: SourceUnderTest) -> None:
    """A seed gives the same data twice, or no sweep could resume and no two methods be paired."""
    first = data_hash(tested.load())
    np.random.seed(123)
    assert data_hash(tested.load()) == first


def named_columns(tested: SourceUnderTest) -> None:
    data = tested.load().data
    assert data.values.ndim == 2 and data.values.dtype.kind == "f"
    assert len(set(data.names)) == len(data.names) == data.values.shape[1]


def truth_fits_the_data(tested: SourceUnderTest) -> None:
    """A true edge between unknown names would not be counted, which flatters every method."""
    dataset = tested.load()
    edges, regimes = dataset.truth.edges or (), dataset.truth.regimes
    assert {name for edge in edges for name in (edge.cause, edge.effect)} <= {*dataset.data.names}
    if regimes is not None:
        assert regimes.shape == dataset.data.values.shape[:1]
        assert {edge.regime for edge in edges} <= {None, *regimes.tolist()}


PROMISES: dict[Callable[[SourceUnderTest], None], Callable[[SourceUnderTest], bool]] = (
    dict.fromkeys((repeatable, named_columns, truth_fits_the_data), lambda tested: True)
)

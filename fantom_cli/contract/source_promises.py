"""What every data set promises. Each function raises if the data set breaks that promise."""

import numpy as np

from fantom_cli.contract.candidate import SourceUnderTest
from fantom_cli.store.identity import data_hash


def repeatable(tested: SourceUnderTest) -> None:
    """A seed gives the same data twice, so that sweeps can resume and methods be compared."""
    first = data_hash(tested.load())
    np.random.seed(123)
    assert data_hash(tested.load()) == first


def named_columns(tested: SourceUnderTest) -> None:
    """The values are a table of floats, and each column has a distinct name."""
    data = tested.load().data
    assert data.values.ndim == 2 and data.values.dtype.kind == "f"
    assert len(set(data.names)) == len(data.names) == data.values.shape[1]


def truth_fits_the_data(tested: SourceUnderTest) -> None:
    """The truth names only the data's columns and regimes, since other edges are not scored."""
    dataset = tested.load()
    edges, regimes = dataset.truth.edges or (), dataset.truth.regimes
    assert {name for edge in edges for name in (edge.cause, edge.effect)} <= {*dataset.data.names}
    if regimes is not None:
        assert regimes.shape == dataset.data.values.shape[:1]
        assert {edge.regime for edge in edges} <= {None, *regimes.tolist()}


PROMISES = (repeatable, named_columns, truth_fits_the_data)

"""`dataset=prior`: one draw from the prior, with its summary graph and regimes as the truth."""

from dataclasses import dataclass

import numpy as np

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.core.errors import require_between
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.prior.draw import FEWEST_ROWS, draw


@dataclass(frozen=True)
class PriorSettings:
    kind: str | None = None  # each of these three is drawn from the seed, unless it is given
    n_variables: int | None = None
    n_rows: int | None = None
    max_lag: int | str = "auto"

    def __post_init__(self) -> None:
        require_between(self, 2, 100, "n_variables")
        require_between(self, FEWEST_ROWS, 30_000, "n_rows")


def generate(settings: PriorSettings, seed: int) -> Dataset:
    system = draw(seed, settings.n_variables, settings.n_rows, settings.kind)
    n_rows, n_variables = system.values.shape
    names = tuple(f"x{column}" for column in range(n_variables))
    edges = tuple(
        TrueEdge(None, names[cause], names[effect], None)
        for cause, effect in np.argwhere(system.links)
    )
    notes = []
    if (confounded := system.hidden.any(0) | system.driven).any():
        notes.append(f"Under an unrecorded cause: {', '.join(np.compress(confounded, names))}.")
    if system.noisy.any():
        notes.append(f"Read by a noisy sensor: {', '.join(np.compress(system.noisy, names))}.")
    return Dataset(
        Series(system.values, names, breaks=tuple(system.breaks.tolist())),
        Truth(edges, system.regimes),
        f"A simulated system of the kind {system.kind!r}: {n_variables} variables, {n_rows:,} rows",
        tuple(notes),
    )


SOURCE = Source(PriorSettings, generate, simulated=True)

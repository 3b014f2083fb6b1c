"""After the graphs: what changed, and the arrays for monitoring and for asking what if."""

import numpy as np

from fantom_cli.core.method import Table, Task
from fantom_cli.core.series import Series
from fantom_cli.methods.fantom.brief_regimes import StandIns
from fantom_cli.methods.fantom.diagnosis.changes import Structure, change_tables
from fantom_cli.methods.fantom.diagnosis.watch import Watch
from fantom_cli.methods.fantom.fitting.fitter import LINEAR
from fantom_cli.methods.fantom.structure.refinement import Refined
from fantom_cli.methods.fantom.whatif.export import laws
from fantom_cli.methods.fantom.whatif.system import law_arrays


def answer_tables(
    series: Series, labels: np.ndarray, refined: Refined, stand_ins: StandIns
) -> dict[str, Table]:
    """`labels` (rows,) count every regime, and `refined` only the fitted ones."""
    units = {(regime, unit.variable): unit for unit in refined.odds for regime in unit.regimes}
    source, variables = stand_ins.source.tolist(), range(series.n_variables)
    fitted = [regime in stand_ins.fitted for regime in range(len(source))]

    def cycles(regime: int, variable: int) -> tuple[float, ...]:
        unit = units.get((regime, variable))
        return unit.fitter.background.cycles if unit else ()

    def only_curves(variable: int, one: int, other: int) -> bool:
        own = [units.get((source[regime], variable)) for regime in (one, other)]
        if not (fitted[one] and fitted[other] and own[0] and own[1]):
            return False
        curves = own[0].current.form != LINEAR or own[1].current.form != LINEAR
        pair = source[one], source[other]
        return curves and not refined.comparer.differs(variable, pair, refined.parents)

    structure = Structure(
        [refined.parents[regime] for regime in source],
        [[cycles(regime, variable) for variable in variables] for regime in source],
        fitted,
        only_curves,
    )
    return change_tables(series, labels, structure)


def answer_arrays(
    series: Series,
    labels: np.ndarray,
    refined: Refined,
    stand_ins: StandIns,
    task: Task,
    false_alarms: float,
) -> dict[str, np.ndarray]:
    task.monitor.progress("fitting the monitor", 0, 1)
    labels = stand_ins.among_fitted(labels)
    watch = Watch.fit(series, labels, refined.parents, false_alarms)
    return watch.arrays() | law_arrays(
        series.names, laws(series, labels, refined.odds), stand_ins.fitted
    )

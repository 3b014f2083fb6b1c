"""Whether finding the graphs is long enough to gain from a GPU."""

from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.cost import search_seconds
from fantom_cli.methods.fantom.settings import EngineSettings

# Unmeasured: what loading PyTorch, starting CUDA and capturing a step may cost, with room to spare.
_GPU_START_SECONDS = 20.0
# A step on one 2 GHz core, for each hidden unit and row of a batch: fixed, and for each input.
# docs/hardware.md has the steps that these were fitted to.
_UNIT_SECONDS = {"per_variable": (4e-8, 3e-10), "shared": (6e-7, 9e-9)}


def gains_from_gpu(n_rows: int, n_variables: int, task: Task, settings: EngineSettings) -> bool:
    passes = 1 + settings.restarts + settings.bootstraps
    if settings.gives_answers:
        return passes * search_seconds(n_rows, n_variables) > _GPU_START_SECONDS
    return _descent_seconds(n_variables, passes, task, settings) > _GPU_START_SECONDS


def _descent_seconds(n_variables: int, passes: int, task: Task, settings: EngineSettings) -> float:
    """A rough forecast of the variational stage on one core."""
    if task.partition is not None:
        regimes = int(task.partition.max()) + 1
    else:
        regimes = task.n_regimes or 2  # the fewest that a search is run for
        passes += (settings.iterations - 1) * (settings.regime_search == "time_prior")
    ramp = settings.acyclicity == "ramp"
    steps = passes * (settings.steps if ramp else settings.rounds * settings.round_steps)
    conditional = settings.noise in ("conditional_spline", "lagged_spline")  # a shared network too
    fixed, each = _UNIT_SECONDS["shared" if conditional else settings.mechanism]
    units = regimes * n_variables * settings.hidden * settings.batch_size
    return steps * units * (fixed + each * (task.max_lag + 1) * n_variables)

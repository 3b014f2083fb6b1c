"""How long finding the graphs takes, and whether that gains from a GPU."""

from fantom_cli.core.method import Task
from fantom_cli.methods.fantom.cost import search_seconds
from fantom_cli.methods.fantom.settings import EngineSettings

# Unmeasured: what loading PyTorch, starting CUDA and capturing a step may cost, with room to spare.
_GPU_START_SECONDS = 20.0
_EARLY_SHARE = 2 / 9  # of a whole pass's steps, at the defaults of fantom_paper
# A step on one 2 GHz core, for each hidden unit and row of a batch: fixed, and for each input.
# Fitted to timed steps at max_lag=1. Per variable: 14, 32 and about 700 ms at 10, 40 and 400
# variables. Shared: 130 and 880 ms at 10 and 40.
_UNIT_SECONDS = {"per_variable": (4e-8, 3e-10), "shared": (6e-7, 9e-9)}


def gains_from_gpu(n_rows: int, n_variables: int, task: Task, settings: EngineSettings) -> bool:
    if settings.gives_answers:
        passes = 1 + settings.restarts + settings.bootstraps
        return passes * search_seconds(n_rows, n_variables) > _GPU_START_SECONDS
    return descent_seconds(n_rows, n_variables, task, settings) > _GPU_START_SECONDS


def descent_seconds(n_rows: int, n_variables: int, task: Task, settings: EngineSettings) -> float:
    """A rough forecast of the variational stage on one core."""
    passes = 1.0 + settings.restarts + settings.bootstraps
    if task.partition is not None:
        regimes = int(task.partition.max()) + 1
    else:
        regimes = task.n_regimes or 2  # the fewest that a search is run for
        if settings.regime_search == "time_prior":  # its early passes have a model for each window
            windows = max(3, n_rows // (settings.window or 1000))
            passes += (settings.iterations - 1) * _EARLY_SHARE * windows / regimes
    ramp = settings.acyclicity == "ramp"
    steps = passes * (settings.steps if ramp else settings.rounds * settings.round_steps)
    conditional = settings.flow or settings.noise in ("conditional_spline", "lagged_spline")
    fixed, each = _UNIT_SECONDS["shared" if conditional else settings.mechanism]
    units = regimes * n_variables * settings.hidden * settings.batch_size
    return steps * units * (fixed + each * (task.max_lag + 1) * n_variables)

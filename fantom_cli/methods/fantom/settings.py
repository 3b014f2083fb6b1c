"""The engine's settings. The defaults are `method=fantom`; other methods override some."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fantom_cli.core.errors import InputError, require_between, require_positive

RegimeSearch = Literal["evidence", "time_prior"]
Mechanism = Literal["per_variable", "shared"]
Noise = Literal["gaussian", "spline", "affine_spline", "conditional_spline", "lagged_spline"]
Acyclicity = Literal["ramp", "lagrangian"]
Part = Literal[
    "trend", "cycles", "delays", "sharing", "artefacts",
    "wild", "mechanisms", "profile", "alternation", "revision",
]  # fmt: skip
SHORTEST = 10  # the fewest rows of a stay, unless `min_regime_length` is given
REGIME_PARTS = frozenset({"wild", "mechanisms", "profile", "alternation", "revision"})

# Bins and bound, where the settings leave them open.
_SPLINES = {
    "spline": (8, 5.0),
    "affine_spline": (16, 5.0),
    "conditional_spline": (128, 32.0),
    "lagged_spline": (8, 5.0),
}

# A part, and the settings that nothing else reads.
_READ_ONLY_BY = {
    ("regime_search", "time_prior"): ("iterations", "merge"),
    ("regime_search", "evidence"): ("max_regimes",),
    ("acyclicity", "ramp"): ("steps",),
    ("acyclicity", "lagrangian"): ("rounds", "round_steps", "rho", "alpha", "sparsity_warmup"),
}
_NETWORK = ("mechanism", "noise", "acyclicity", "hidden", "bins", "bound", "flow")
_DESCENT = ("steps", "batch_size", "learning_rate", "temperature", "sparsity")
_VARIATIONAL = _NETWORK + _DESCENT + _READ_ONLY_BY["acyclicity", "lagrangian"]
_NO_DESCENT = "only refine=false and regime_search=time_prior have a variational stage"


@dataclass(frozen=True)
class EngineSettings:
    # The exchangeable parts.
    regime_search: RegimeSearch = "evidence"  # time_prior is the paper's EM
    mechanism: Mechanism = "per_variable"  # shared is the paper's network with embeddings
    noise: Noise = "spline"  # of the variational stage
    acyclicity: Acyclicity = "ramp"  # a rising cost of cycles, or the paper's Lagrangian
    refine: bool = True  # graphs by search and learned posterior, or else by variational descent
    without: tuple[Part, ...] = ()  # parts to leave out, for an ablation

    # Regimes, in rows. None follows the length of the series.
    window: int | None = None  # over which change is drift; the time prior's first regimes
    min_regime_length: int | None = None  # the shortest segment
    iterations: int = 3  # of the time prior's EM
    merge: bool = True  # whether that EM also drops a regime that repeats another
    max_regimes: int = 12  # where the search by evidence stops

    # Networks and noise. None follows the kind of noise.
    hidden: int = 16  # the networks' width
    bins: int | None = None  # of the spline
    bound: float | None = None  # beyond which the spline is the identity
    flow: dict[str, Any] | None = None  # in place of noise, such as {_target_: zuko.flows.NAF}

    # Variational graph learning.
    steps: int = 400  # of gradient descent, under the ramp
    batch_size: int = 128  # rows a step
    learning_rate: float = 0.015  # Adam's
    temperature: float = 1.0  # of the Gumbel-softmax samples of edges
    sparsity: float = 10.0  # the prior's nats an edge

    # The augmented Lagrangian. `rho` None is 1 up to 20 variables, and 0.001 above.
    rounds: int = 2  # of the Lagrangian
    round_steps: int = 3000  # at most, in a round
    rho: float | None = None  # the first weight of the squared constraint
    alpha: float = 0.0  # the first Lagrange multiplier
    sparsity_warmup: float = 0.0  # the share of the first round over which sparsity rises from 0

    max_rows: int = 3000  # of a regime, in runs, that its graph is fitted to
    threshold: float = 0.5  # the score that an edge must pass
    posterior: str | None = None  # a file of weights trained on your own systems

    false_alarms: float = 1e-4  # the share of healthy rows that labelling may call unfamiliar

    # Further fits of the graphs, which give each edge's stability.
    restarts: int = 0  # from other seeds
    bootstraps: int = 0  # on resampled blocks of rows

    def __post_init__(self) -> None:
        require_positive(self, "window", "min_regime_length", "hidden", "bound", "steps")
        require_positive(self, "batch_size", "learning_rate", "temperature")
        require_between(self, 2, 1024, "bins")
        require_positive(self, "iterations", "rounds", "round_steps", "rho")
        require_between(self, 0, 1e6, "sparsity", "alpha")
        require_between(self, 0, 1, "threshold", "sparsity_warmup")
        require_between(self, 1, 100, "max_regimes")
        require_between(self, 30, math.inf, "max_rows")
        require_between(self, 0, 1000, "restarts", "bootstraps")
        require_between(self, 1e-9, 0.2, "false_alarms")
        self._refuse_conflicts()

    def _refuse_conflicts(self) -> None:
        """A setting that none of the chosen parts reads is an error, and is never ignored."""
        if self.gives_answers:
            self._refuse_changed(_VARIATIONAL, _NO_DESCENT)
        else:
            self._refuse_changed(("false_alarms",), "the published parts fit no monitor")
        if self.posterior and not Path(self.posterior).expanduser().is_file():
            raise InputError(f"posterior={self.posterior} is no file.")
        if self.restarts and self.bootstraps:
            raise InputError("Set restarts or bootstraps, not both: each bootstrap starts afresh.")
        if not self.refine:
            self._refuse_changed(("max_rows", "posterior"), "refine=false leaves out the search")
        if {"mechanisms", "profile"} <= set(self.without):
            raise InputError("without names mechanisms and profile, but regimes need one of them.")
        if self.regime_search == "time_prior":
            self._refuse_regime_parts("only regime_search=evidence has it")
        if set(self.without) - REGIME_PARTS and not self.refine:
            raise InputError("without names parts of the search, which refine=false leaves out.")
        for (part, choice), names in _READ_ONLY_BY.items():
            if getattr(self, part) != choice:
                self._refuse_changed(names, f"only {part}={choice} reads it")
        if self.flow is not None:
            self._refuse_changed(("noise", "bins", "bound"), "flow takes its place")
        if self.noise not in _SPLINES:
            self._refuse_changed(("bins", "bound"), f"noise={self.noise} has no spline")
        shortest = self.min_regime_length or 0
        if self.regime_search == "time_prior" and self.window and shortest > self.window:
            raise InputError(
                f"min_regime_length ({shortest}) is above window ({self.window}), "
                "so the first regimes would be dropped at once."
            )

    @property
    def gives_answers(self) -> bool:
        """Whether the fit can say what changed, monitor new rows and answer what if."""
        return self.refine and self.regime_search == "evidence"

    def spline_shape(self) -> tuple[int, float]:
        """The number of bins, and the bound beyond which the spline is the identity."""
        bins, bound = _SPLINES[self.noise]
        return self.bins or bins, self.bound or bound

    def refuse_search_settings(self, reason: str) -> None:
        """For a fit that has no regimes to find."""
        names = ("regime_search", "window", "min_regime_length", "max_regimes")
        self._refuse_changed(names + _READ_ONLY_BY["regime_search", "time_prior"], reason)
        self._refuse_regime_parts(reason)
        if self.refine:
            self._refuse_changed(_VARIATIONAL, f"refine is on and {reason}")

    def refuse_count_settings(self) -> None:
        self._refuse_changed(("max_regimes", "merge"), "n_regimes is given")

    def _refuse_regime_parts(self, reason: str) -> None:
        if parts := REGIME_PARTS.intersection(self.without):
            raise InputError(f"Leaving out {min(parts)} has no effect, as {reason}.")

    def _refuse_changed(self, names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if (value := getattr(self, name)) != (usual := getattr(type(self), name)):
                usual = "null" if usual is None else usual
                raise InputError(f"{name}={value} has no effect, as {reason}: leave it at {usual}.")

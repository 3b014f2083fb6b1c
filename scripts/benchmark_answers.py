"""Measures what-if answers, false alarms and blame on fresh simulations.

python scripts/benchmark_answers.py [whatif] [forecasts] [impacts] [alarms] [origins]
"""

import sys
import warnings
from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import fantom_cli
from fantom_cli.data.simulation.equations import Simulator
from fantom_cli.data.synthetic import SyntheticSettings, draw_regimes, generate

FIRST_SEED, VARIABLES, ROWS, STEPS, CHAINS = 900, 5, 2000, 4, 4000
LINEAR: dict[str, Any] = {"mechanism": "linear", "noise": "heavy_tailed"}
NONLINEAR: dict[str, Any] = {"mechanism": "signed", "noise": "skewed"}
HETEROSCEDASTIC: dict[str, Any] = {"mechanism": "signed"}
KINDS = {"linear": LINEAR, "nonlinear": NONLINEAR, "heteroscedastic": HETEROSCEDASTIC}


def settings_of(rows: int, **kind: Any) -> SyntheticSettings:
    sparse: dict[str, Any] = {"n_regimes": 1, "inst_degree": 1, "lag_degree": 1}
    return SyntheticSettings(n_nodes=VARIABLES, regime_lengths=rows, **sparse | kind)


def frame_of(settings: SyntheticSettings, seed: int) -> pd.DataFrame:
    series = generate(settings, seed).data
    return pd.DataFrame(series.values, columns=list(series.names))


class Generator:
    """The simulator's own equations, run a row at a time so that a variable can be set."""

    def __init__(self, settings: SyntheticSettings, seed: int) -> None:
        (regime,) = draw_regimes(settings, np.random.default_rng(seed))
        self.simulator = Simulator(settings.family, regime.equations)
        self.names = [f"x{column}" for column in regime.columns]

    def run(self, name: str, rows: int, held: float | None = None, push: float = 0) -> np.ndarray:
        """(rows, variables, chains) after 30 rows of settling. The noise is always the same."""
        rng, family, node = np.random.default_rng(0), self.simulator.family, self.names.index(name)
        window, found = np.zeros((2 * VARIABLES, CHAINS)), []
        for row in range(-30, rows):
            noise = np.array([family.draw_noise(e, CHAINS, rng) for e in self.simulator.equations])
            for nodes, layer in self.simulator.layers:
                inputs = window[layer.parents].transpose(0, 2, 1)
                window[nodes] = family.evaluate(layer, inputs, noise[nodes])
                if node in nodes:
                    window[node] = window[node] + push * (row == 0) if held is None else held
            found.append(window[:VARIABLES].copy())
            window[VARIABLES:] = window[:VARIABLES]
        return np.array(found[30:])


def asked(question: Callable[..., pd.DataFrame], *args: Any, **kwargs: Any) -> pd.DataFrame | None:
    """None where the path failed its backtest, or runs away."""
    try:
        return question(*args, **kwargs)
    except fantom_cli.InputError:
        return None


def whatif() -> pd.DataFrame:
    """An effect counts where the truth or the answer is not 0. A refusal is counted apart."""
    lines = []
    for kind, changes in KINDS.items():
        for seed in range(FIRST_SEED, FIRST_SEED + 4):
            settings = settings_of(ROWS, **changes)
            frame, truth = frame_of(settings, seed), Generator(settings, seed)
            result = fantom_cli.discover(frame, n_regimes=1)
            still = truth.run("x0", STEPS + 1)
            moved = {name: (truth.run(name, STEPS + 1, push=1) - still).mean(2) for name in frame}
            for cause, effect in permutations(frame, 2):
                true = moved[cause][:, truth.names.index(effect)]
                if (found := asked(result.effect, cause, effect, steps=STEPS)) is None:
                    lines.append((kind, "effect refused", np.nan, np.nan))
                    continue
                found = found.assign(true=true)
                found = found[(found["true"] != 0) | (found["effect"] != 0)]
                covered = found["true"].between(found["low"], found["high"])
                errors = (found["effect"] - found["true"]).abs()
                lines += [(kind, "effect", *line) for line in zip(covered, errors, strict=True)]
            for name in frame.columns[:2]:
                value = frame[name].quantile(0.85)
                if (drawn := asked(result.simulate, 1500, do={name: value})) is None:
                    lines.append((kind, "simulate refused", np.nan, np.nan))
                    continue
                true_rows = pd.DataFrame(truth.run(name, 1, value)[0].T, columns=truth.names)
                for other, values in drawn.drop(columns=name).items():
                    inside = true_rows[other].between(*values.quantile([0.025, 0.975])).mean()
                    error = abs(values.mean() - true_rows[other].mean())
                    lines.append((kind, "simulate", inside, error))
    table = pd.DataFrame(lines, columns=["series", "answer", "covered", "error"])
    return table.groupby(["answer", "series"]).agg(
        answers=("covered", "size"), covered=("covered", "mean"), error=("error", "mean")
    )


def forecasts() -> pd.DataFrame:
    """The share of later readings within the 95% band, by how many rows ahead they lie."""
    lines = []
    for kind, changes in KINDS.items():
        for seed in range(FIRST_SEED, FIRST_SEED + 4):
            frame = frame_of(settings_of(2 * ROWS, **changes), seed)
            result = fantom_cli.discover(frame[:ROWS], n_regimes=1)
            for origin in range(ROWS, 2 * ROWS, 50):
                band, real = result.forecast(frame[:origin], 20), frame[origin : origin + 20]
                low, high = (band.filter(like=end).to_numpy() for end in ("_low", "_high"))
                covered = ((low <= real) & (real <= high)).mean(axis=1)
                lines += [(kind, ahead, covered.iloc[ahead - 1]) for ahead in (1, 5, 20)]
    table = pd.DataFrame(lines, columns=["series", "ahead", "covered"])
    return table.pivot_table("covered", "series", "ahead")


def impacts() -> pd.DataFrame:
    """A linear chain whose middle changes its level or its gain, against the closed form."""
    lines, late = [], np.arange(ROWS) >= ROWS // 2
    for seed in range(FIRST_SEED, FIRST_SEED + 60):
        shocks, (level, gain) = (
            np.random.default_rng(seed).laplace(size=(3, ROWS)),
            np.eye(2)[seed % 2],
        )
        valve = 1 + lfilter([1], [1, -0.5], shocks[0])
        fault = late * (level + gain * np.roll(valve, 1))
        flow = lfilter([1], [1, -0.5], np.roll(valve, 1) + fault + shocks[1])
        frame = pd.DataFrame(
            {"valve": valve, "flow": flow, "heat": np.roll(flow, 2) / 2 + shocks[2]}
        )
        impact = fantom_cli.discover(frame).tables["impact"]
        found = impact[impact["origin"] == "flow"].drop_duplicates("variable").set_index("variable")
        found = found.reindex(["flow", "heat"])  # a change that was missed covers nothing
        true = pd.Series([2.0, 1.0], found.index) * fault[late].mean()
        covered = true.between(found["low"], found["high"])
        lines += [("gain" if gain else "level", *line) for line in covered.items()]
    table = pd.DataFrame(lines, columns=["change", "variable", "covered"])
    return table.pivot_table("covered", "change", "variable", margins=True)


def alarms() -> pd.DataFrame:
    """The share of healthy rows that are flagged, over the setting."""
    kinds = {"linear": LINEAR, "heteroscedastic": HETEROSCEDASTIC, "cycle": LINEAR | {"cycle": 1.5}}
    kinds["drift"] = LINEAR | {"drift": 5}
    lines = []
    for kind, changes in kinds.items():
        for seed in range(FIRST_SEED, FIRST_SEED + 3):
            frame = frame_of(settings_of(31_000, **changes), seed)
            for rate in (1e-2, 1e-3, 1e-4):
                model = fantom_cli.discover(frame[:1000], false_alarms=rate)
                share = model.label(frame[1000:]).regimes["unfamiliar"].mean()
                lines.append((kind, rate, share / rate))
    table = pd.DataFrame(lines, columns=["series", "setting", "ratio"])
    return table.pivot_table("ratio", "series", "setting")


def origins() -> pd.DataFrame:
    """One nonlinear mechanism is replaced, and the regimes are given."""
    lines = []
    for seed in range(FIRST_SEED, FIRST_SEED + 6):
        settings = settings_of(600, **NONLINEAR | {"n_regimes": 2, "changed_variables": 1})
        first, second = draw_regimes(settings, np.random.default_rng(seed))
        pairs = zip(first.columns, first.equations, second.equations, strict=True)
        (origin,) = (f"x{column}" for column, old, new in pairs if old is not new)
        frame = frame_of(settings, seed).assign(regime=np.repeat([0, 1], 600))
        result = fantom_cli.discover(frame, label_column="regime", known_regimes=True)
        blamed = list(result.tables["changes"]["variable"].unique())
        lines.append({"origin first": blamed[:1] == [origin], "others": len({*blamed} - {origin})})
    return pd.DataFrame(lines).mean().to_frame("mean")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fantom_cli.OpenAnswerWarning)
    parts = {part.__name__: part for part in (whatif, forecasts, impacts, alarms, origins)}
    for name in sys.argv[1:] or parts:
        print(parts[name]().round(3).to_string(), flush=True)

"""`dataset=windtunnel_sim`: a simulation of the wind tunnel, in the published table's layout.

Its constants are plausible, not fitted to measured rows. As in the chamber, the fans' true speeds
and the room's pressure are hidden, and each sensor reads them with independent noise.
"""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.errors import InputError, require_between
from fantom_cli.data.windtunnel import ARCHIVE, EXPERIMENT, MAX_LAG, select_rows

STEP_SECONDS = 0.14
FAN_RESPONSE = 0.25  # the share of the way to its steady speed that a fan covers in a step
TOP_RPM = 3000

COLUMNS = (
    *("timestamp", "config", "counter", "flag", "intervention", "hatch", "pot_1", "pot_2"),
    *("osr_1", "osr_2", "osr_mic", "osr_in", "osr_out"),
    *("osr_upwind", "osr_downwind", "osr_ambient", "osr_intake"),
    *("v_1", "v_2", "v_mic", "v_in", "v_out", "load_in", "load_out", "current_in", "current_out"),
    *("res_in", "res_out", "rpm_in", "rpm_out"),
    *("pressure_upwind", "pressure_downwind", "pressure_ambient", "pressure_intake"),
    *("mic", "signal_1", "signal_2"),
)
# Oversampling (osr), reference voltage (v) and timer resolution (res) in regimes 0 and 1.
SENSOR_SETTINGS = {name: (8.0, 8.0) for name in COLUMNS if name.startswith("osr_")} | {
    "osr_upwind": (8.0, 1.0),
    "v_1": (5.0, 5.0),
    "v_2": (5.0, 2.56),
    "v_mic": (5.0, 5.0),
    "v_in": (1.1, 5.0),
    "v_out": (1.1, 5.0),
    "res_in": (1.0, 1.0),
    "res_out": (1.0, 0.0),
}

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class WindTunnelSimSettings:
    regime_length: int = 10_000
    export: str | None = None  # also write the rows to this new zip, laid out as the archive
    max_lag: int = MAX_LAG

    def __post_init__(self) -> None:
        require_between(self, 50, 1_000_000, "regime_length")


def load(settings: WindTunnelSimSettings, seed: int) -> Dataset:
    frame = simulate(settings.regime_length, seed)
    if settings.export:
        write_archive(frame, Path(settings.export).expanduser())
    description = "A simulated wind tunnel, in the layout of the Causal Chambers recording"
    return replace(select_rows(frame, (0, 1)), description=description)


def write_archive(frame: pd.DataFrame, path: Path) -> None:
    try:
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{ARCHIVE}/{EXPERIMENT}.csv", frame.to_csv(index=False))
    except OSError as error:
        raise InputError(f"dataset.export cannot write {path}: {error.strerror}.") from None


def simulate(regime_length: int, seed: int) -> pd.DataFrame:
    """All 37 columns, over an observational regime and one with five sensor settings changed."""
    rng = np.random.default_rng(seed)
    flag = np.repeat([0, 1], regime_length)
    n = len(flag)
    table = {name: np.take(values, flag) for name, values in SENSOR_SETTINGS.items()}
    table |= {
        "timestamp": np.round(1.7e9 + STEP_SECONDS * np.arange(n) + rng.normal(0, 0.002, n), 3),
        "config": np.full(n, "standard"),
        "counter": np.arange(n, dtype=float),
        "flag": flag.astype(float),
        "intervention": np.ones(n),
        "hatch": np.zeros(n),
    }
    for name in ("load_in", "load_out"):
        table[name] = _reflected_walk(1.0, rng.uniform(-0.05, 0.05, n), rng).round(4)
    for name in ("pot_1", "pot_2"):
        table[name] = _reflected_walk(255, rng.integers(-5, 6, n), rng).round()
    speed_in = _fan_speed(table["load_in"], table["load_out"], rng)
    speed_out = _fan_speed(table["load_out"], table["load_in"], rng)
    table["rpm_in"] = _tachometer(speed_in, table["res_in"], rng)
    table["rpm_out"] = _tachometer(speed_out, table["res_out"], rng)
    table |= _currents(table, rng) | _pressures(table, speed_in, speed_out, rng)
    table |= _sound(table, speed_in + speed_out, rng)
    return pd.DataFrame(table)[list(COLUMNS)]


def _reflected_walk(top: float, steps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    free = rng.uniform(0, top) + np.cumsum(steps)
    return top - np.abs(free % (2 * top) - top)


def _fan_speed(load: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A fan's speed as a share of the top speed. The other fan's airflow helps to turn it."""
    steady = 0.1 + 0.8 * load + 0.15 * other * (1 - 0.5 * load) + rng.normal(0, 0.004, len(load))
    return pd.Series(steady).ewm(alpha=FAN_RESPONSE, adjust=False).mean().shift().bfill().to_numpy()


def _tachometer(speed: np.ndarray, fine: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Times one revolution, in microseconds when `fine` is 1 and else in milliseconds."""
    period = 60 / (TOP_RPM * speed) * (1 + rng.normal(0, 0.002, len(speed)))
    tick = np.where(fine == 1, 1e-6, 1e-3)
    return np.round(60 / (np.round(period / tick) * tick), 2)


def _converter(
    table: Columns, sensor: str, volts: np.ndarray, noise: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A 10-bit reading of a voltage, averaged over the sensor's oversampling."""
    samples = table[f"osr_{sensor}"]
    counts = 1023 * rng.normal(volts, noise / np.sqrt(samples)) / table[f"v_{sensor}"]
    return np.round(np.clip(counts, 0, 1023) * samples) / samples


def _currents(table: Columns, rng: np.random.Generator) -> Columns:
    """The fans share a supply, which sags under the other's load."""
    currents = {}
    for fan, other in (("in", "out"), ("out", "in")):
        volts = (0.3 + 0.6 * table[f"load_{fan}"] ** 3) * (1 - 0.06 * table[f"load_{other}"])
        currents[f"current_{fan}"] = _converter(table, fan, volts, 0.02 + 0.05 * volts, rng)
    return currents


def _pressures(
    table: Columns, speed_in: np.ndarray, speed_out: np.ndarray, rng: np.random.Generator
) -> Columns:
    """The barometers, in pascals. A fan's pressure rise grows with the square of its speed."""
    room = 96_000 + np.cumsum(rng.normal(0, 0.02, len(speed_in)))
    push, pull = speed_in**2, speed_out**2
    above_room = {
        "upwind": 38 * push - 30 * pull,
        "downwind": 30 * push - 38 * pull,
        "intake": -4 * push - 3 * pull,
        "ambient": np.zeros_like(room),
    }
    return {
        f"pressure_{place}": rng.normal(room + rise, 1.2 / np.sqrt(table[f"osr_{place}"])).round(2)
        for place, rise in above_room.items()
    }


def _sound(table: Columns, fans: np.ndarray, rng: np.random.Generator) -> Columns:
    """Two amplifier stages pass on a noise signal, so a gain sets both mean and spread."""
    first = table["pot_1"] / 255
    second = first * table["pot_2"] / 255
    loudness = np.hypot(0.6 * first, 0.25 * fans)
    return {
        "signal_1": _converter(table, "1", 0.4 + 1.5 * first, 0.02 + 0.4 * first, rng),
        "signal_2": _converter(table, "2", 0.4 + 1.5 * second, 0.02 + 0.4 * second, rng),
        "mic": _converter(table, "mic", 0.8 + loudness, 0.05 + 0.3 * loudness, rng),
    }


SOURCE = Source(WindTunnelSimSettings, load, simulated=True)

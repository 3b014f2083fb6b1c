"""`dataset=windtunnel`: the Causal Chambers wind tunnel, as the FANTOM paper uses it.

Data (CC BY 4.0) and graph (MIT): Gamella, Peters and Bühlmann, Nature Machine Intelligence 2025,
doi:10.1038/s42256-024-00964-x.
"""

import re
import zipfile
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from fantom_cli.core.dataset import Dataset, Source, TrueEdge, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.data.download import fetch
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.table import read_table

ARCHIVE = "wt_walks_v1"
EXPERIMENT = "regime_jumps_multi"
URL = f"https://causalchamber.s3.eu-central-1.amazonaws.com/downloadables/{ARCHIVE}.zip"
MD5 = "19bb4e92cbe0b8dff49299b9b509ac36"
MAX_LAG = 2

VARIABLES = (
    *("hatch", "load_in", "load_out", "pot_1", "pot_2", "current_in", "current_out"),
    *("pressure_downwind", "pressure_upwind", "rpm_in", "rpm_out", "mic"),
    *("pressure_intake", "pressure_ambient", "signal_1", "signal_2"),
)
_AIRFLOW = ("rpm_in", "rpm_out", "pressure_intake", "pressure_upwind", "pressure_downwind", "mic")
_POWER_SUPPLY = ("current_in", "current_out")
EFFECTS = {
    "load_in": _AIRFLOW + _POWER_SUPPLY,
    "load_out": _AIRFLOW + _POWER_SUPPLY,
    "hatch": _AIRFLOW,
    "pot_1": ("signal_1", "signal_2", "mic"),  # the first amplifier stage drives the speaker
    "pot_2": ("signal_2",),
}
EDGES = tuple(
    TrueEdge(None, cause, effect, None) for cause, effects in EFFECTS.items() for effect in effects
)


@dataclass(frozen=True)
class WindTunnelSettings:
    path: str | None = None  # a CSV, folder or zip on disk, in place of the download
    url: str = URL
    md5: str = MD5
    cache_dir: str | None = None  # None: FANTOM_CACHE_DIR, or the user's cache folder
    experiment: str = EXPERIMENT
    flags: tuple[int, ...] = (0, 1)  # the regimes to keep
    max_lag: int = MAX_LAG

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-fA-F]{32}", self.md5):
            raise InputError(f"dataset.md5 must be 32 hexadecimal digits, but is {self.md5!r}.")
        if not self.flags:
            raise InputError("dataset.flags must list at least one regime.")


def load(settings: WindTunnelSettings, seed: int = 0) -> Dataset:
    path = Path(settings.path).expanduser() if settings.path else _fetch(settings)
    description = f"Wind tunnel rows from {path.name}, not checked against the published archive"
    if not settings.path and settings.md5 == MD5:
        description = "The Causal Chambers wind tunnel (Gamella, Peters and Bühlmann 2025)"
    frame = _read_experiment(path, f"{settings.experiment}.csv")
    return replace(select_rows(frame, settings.flags), description=description)


def select_rows(frame: pd.DataFrame, flags: tuple[int, ...]) -> Dataset:
    """The paper's 16 variables over the rows of `flags`, with the true summary graph."""
    if absent := [name for name in (*VARIABLES, "flag") if name not in frame]:
        raise InputError(f"The wind tunnel table lacks the columns {listing(absent)}.")
    if absent := [str(flag) for flag in flags if not (frame["flag"] == flag).any()]:
        raise InputError(f"No wind tunnel row has the flag {listing(absent)}: set dataset.flags.")
    dataset = dataset_from_frame(
        frame[frame["flag"].isin(flags)],
        columns=VARIABLES,
        time_column="timestamp" if "timestamp" in frame else "none",
        label_column="flag",
        missing=(),  # its sensors write no codes
    )
    return replace(dataset, truth=Truth(EDGES, dataset.truth.regimes))


def _fetch(settings: WindTunnelSettings) -> Path:
    # Another archive must not take the published one's place in the cache.
    name = f"{ARCHIVE}.zip" if settings.md5 == MD5 else f"{ARCHIVE}-{settings.md5}.zip"
    checksum = f"md5:{settings.md5}"
    return fetch("The wind tunnel archive", settings.url, checksum, name, settings.cache_dir)


def _read_experiment(path: Path, name: str) -> pd.DataFrame:
    if path.is_dir():
        found = [*sorted(path.rglob(name)), *sorted(path.glob(f"{ARCHIVE}*.zip"))]
        if not found:
            raise InputError(f"{path} holds neither {name} nor {ARCHIVE}.zip.")
        path = found[0]
    if path.suffix.lower() != ".zip" or not path.exists():
        return read_table(path)
    try:
        with zipfile.ZipFile(path) as archive:
            member = next((m for m in archive.infolist() if Path(m.filename).name == name), None)
            if member is not None:
                limits.require_file_size(name, member.file_size)
                return pd.read_csv(archive.open(member))
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} cannot be read: {error}.") from None
    raise InputError(f"{path.name} does not hold {name}.")


SOURCE = Source(WindTunnelSettings, load)

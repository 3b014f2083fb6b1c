"""`dataset=skab`: a real water pump, with one induced fault in each recording.

Data (GPL-3): Katser and Kozitsin, Skoltech Anomaly Benchmark, doi:10.34740/KAGGLE/DSV/1693952.
"""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from fantom_cli.core.dataset import Dataset, Source
from fantom_cli.core.errors import InputError
from fantom_cli.data.download import fetch
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.table import read_table, require_row_range, rows_between

COMMIT = "b2c0d46c2971dcbfe71e26087b6d231998bb91c2"
URL = f"https://raw.githubusercontent.com/waico/SKAB/{COMMIT}/data"
SHA256 = {
    "other_5": "7347b326df3a92c0810c69add0e5621939af7a1c1cb4755081d088e72d36920f",
    "other_11": "98a2fff3b6516205ae2e12f2dd30d7f08465fe4321a1bd5cf823396985ecb37b",
    "valve1_0": "16af3f71313a23dd33d9b7b8065d836d05c3f9257588881cc7fbe07c076d9dc8",
    "valve2_0": "a6670e7a68c7c6ba62c649bd9d350633e80db624578e9529f2b736ced5e32bde",
}
SENSORS = (
    *("Accelerometer1RMS", "Accelerometer2RMS", "Current", "Pressure", "Temperature"),
    *("Thermocouple", "Voltage", "Volume Flow RateRMS"),
)


@dataclass(frozen=True)
class SkabSettings:
    run: str = "valve2_0"  # the repository's data/valve2/0.csv
    path: str | None = None  # a CSV, or a folder that holds it, in place of the download
    url: str = URL
    sha256: str | None = None  # for a run whose hash is not pinned here
    cache_dir: str | None = None  # None: FANTOM_CACHE_DIR, or the user's cache folder
    start_row: int = 0
    stop_row: int | None = None  # the first that is left out

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(valve1|valve2|other)_\d+", self.run):
            raise InputError(f"dataset.run is {self.run!r}: give one such as {listing([*SHA256])}.")
        if self.sha256 is not None and not re.fullmatch("[0-9a-fA-F]{64}", self.sha256):
            raise InputError(f"dataset.sha256 must be 64 hexadecimal digits: {self.sha256!r}.")
        if self.path and (self.url != URL or self.cache_dir or self.sha256):
            raise InputError(
                "dataset.path replaces the download: leave out url, sha256, cache_dir."
            )
        require_row_range(self.start_row, self.stop_row)


def load(settings: SkabSettings, seed: int = 0) -> Dataset:
    path = _find(settings.path, settings.run) if settings.path else _fetch(settings)
    frame = read_table(path)
    if absent := [name for name in ("datetime", *SENSORS, "anomaly") if name not in frame]:
        raise InputError(f"{path.name} is no SKAB recording: it lacks {listing(absent)}.")
    dataset = dataset_from_frame(
        rows_between(frame, settings.start_row, settings.stop_row, path.name),
        columns=SENSORS,
        time_column="datetime",
        label_column="anomaly",
        missing=(),  # its sensors write no codes
    )
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    run = next((name for name, pinned in SHA256.items() if pinned == digest), None)
    source = f"recording {run}" if run else f"rows of {path.name}, not checked against the original"
    return replace(dataset, description=f"SKAB water pump (Katser and Kozitsin), {source}")


def _find(copy: str, run: str) -> Path:
    path = Path(copy).expanduser()
    if not path.is_dir():
        return path
    nested = f"{run.replace('_', '/')}.csv"
    for name in (f"{run}.csv", nested, f"data/{nested}"):
        if (path / name).is_file():
            return path / name
    raise InputError(f"{path} holds neither {run}.csv nor data/{nested}.")


def _fetch(settings: SkabSettings) -> Path:
    if not (digits := settings.sha256 or SHA256.get(settings.run)):
        raise InputError(
            f"Only {listing([*SHA256])} are pinned by hash: for {settings.run} give "
            "dataset.sha256, or point dataset.path at a copy."
        )
    url = f"{settings.url.rstrip('/')}/{settings.run.replace('_', '/')}.csv"
    name = f"skab-{settings.run}-{digits[:12]}.csv"
    return fetch("The SKAB recording", url, f"sha256:{digits}", name, settings.cache_dir)


SOURCE = Source(SkabSettings, load)

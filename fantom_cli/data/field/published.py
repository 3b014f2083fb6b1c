"""What the published benchmarks share: cases that are fetched by hash, or read from a copy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from fantom_cli.core.dataset import Dataset, Source, Truth
from fantom_cli.core.errors import InputError
from fantom_cli.data import folder
from fantom_cli.data.download import fetch
from fantom_cli.data.frame import dataset_from_frame
from fantom_cli.data.preparation.guess import Kinds

URL = "https://raw.githubusercontent.com"
TCDF = "M-Nauta/TCDF/82422321492effdf5666c7f7f1ca14196c41ed3d/data"
ESRU = "sakhanna/SRU_for_GCI/7fe4b24880a947056d7753cf51f69d5e4f0ee5fb/data"

Case = tuple[pd.DataFrame, list[tuple[str, str]]]  # the rows, and each true cause and effect
Locate = Callable[[str], Path]  # from a file's address under `URL` to its place on disk


@dataclass(frozen=True)
class PublishedSettings:
    case: str | int | None = None  # None: the first, and in a sweep the whole suite
    path: str | None = None  # a folder with the original files, or cases as dataset=folder reads
    url: str = URL  # or a mirror with the same paths
    cache_dir: str | None = None  # None: FANTOM_CACHE_DIR, or the user's cache folder
    max_lag: int | str = "auto"  # the default of max_lag

    def __post_init__(self) -> None:
        if self.path and (self.url != URL or self.cache_dir):
            raise InputError("dataset.path replaces the download: leave out url and cache_dir.")
        if self.path and not Path(self.path).expanduser().exists():
            raise InputError(f"{Path(self.path).expanduser().absolute()} does not exist.")


@dataclass(frozen=True)
class Benchmark:
    title: str  # says whether it is simulated
    notes: tuple[str, ...]  # its credit, its licence, and what makes scores hard to compare
    read: Callable[[str, Locate], Case]
    suite: Sequence[str]
    further: Sequence[str] = ()  # cases that a sweep takes only by name

    def source(self) -> Source:
        return Source(PublishedSettings, self.load, cases=self.cases)

    def cases(self, settings: PublishedSettings) -> list[str]:
        return _copied(settings) or [*self.suite]

    def load(self, settings: PublishedSettings, seed: int = 0) -> Dataset:
        if _copied(settings):
            dataset = folder.load(folder.FolderSettings(path=settings.path, case=settings.case))
            case = dataset.description
        else:
            case = folder.chosen_case(settings.case, [*self.suite, *self.further])
            try:
                dataset = as_dataset(self.read(case, lambda name: _located(name, settings)))
            except InputError:
                raise
            except Exception as error:  # each format's reader raises other types
                cause = type(error).__name__
                raise InputError(f"The files of {case} are not as published ({cause}).") from error
        description = f"{self.title}, case {case}"
        if settings.path:
            description += ", from a copy that is not checked against the original"
        return replace(dataset, description=description, notes=(*self.notes, *dataset.notes))


def as_dataset(case: Case) -> Dataset:
    """Prepares the rows as any table's, and attaches the true summary graph."""
    frame, links = case
    runs = folder.RECORDING if folder.RECORDING in frame else None
    dataset = dataset_from_frame(frame, id_column=runs, how=Kinds())
    return replace(dataset, truth=Truth(folder.summary_edges(links)))


def checksums() -> dict[str, str]:
    """The SHA-256 of each file, by its name."""
    return pd.read_csv(Path(__file__).with_name("checksums.csv"), index_col=0)["sha256"].to_dict()


def _copied(settings: PublishedSettings) -> list[str]:
    """The cases under `path` that are laid out for `dataset=folder`."""
    return [*folder.cases_in(Path(settings.path).expanduser())] if settings.path else []


def _located(address: str, settings: PublishedSettings) -> Path:
    name = address.rpartition("/")[2]
    if settings.path:
        if found := sorted(Path(settings.path).expanduser().rglob(name)):
            return found[0]
        raise InputError(f"{settings.path} holds neither {name} nor a table with its truth.")
    url, digits = f"{settings.url.rstrip('/')}/{address}", checksums()[name]
    return fetch(name, url, f"sha256:{digits}", f"{digits[:12]}-{name}", settings.cache_dir)

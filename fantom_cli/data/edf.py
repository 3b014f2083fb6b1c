"""`dataset=edf`: one or more EDF files as one series."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fantom_cli.core.dataset import Dataset, Source, Truth
from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.series import Series
from fantom_cli.data.check import linear_relations
from fantom_cli.data.file import Name, Names
from fantom_cli.data.reading import eeg_labels, limits
from fantom_cli.data.reading.columns import as_names, listing, unique_names
from fantom_cli.data.reading.eeg_labels import Stretch
from fantom_cli.data.reading.eeg_signals import Clip, EdfFile, Filtering
from fantom_cli.data.reading.text import require_encoding


@dataclass(frozen=True)
class EdfSettings(Filtering):
    path: tuple[str, ...] | str | None = None  # files or folders
    columns: Names = None  # channels
    exclude: tuple[Name, ...] | Name = ()
    labels: str = "auto"  # a label file, "annotations" or "none"
    start_s: float = 0.0  # of each file
    stop_s: float | None = None
    join: bool = False  # True hides where the files meet: one series without a break
    drop_dependent: bool = True
    max_lag: int = 8
    encoding: str = "utf-8"  # of the annotations

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "stop_s")
        require_between(self, 0, float("inf"), "start_s")
        if self.stop_s is not None and self.stop_s <= self.start_s:
            raise InputError("stop_s must be after start_s.")
        require_encoding(self.encoding)


def load(settings: EdfSettings, seed: int = 0) -> Dataset:
    files = [EdfFile(path) for path in _find_files(settings.path)]
    names = _channel_names(files[0], settings)
    stretches, origin = _find_labels(files, settings.labels, settings.encoding)
    clips = _read_clips(files, names, settings)
    series = _concatenate(clips, names, [file.path.name for file in files], settings.join)
    warnings = list(dict.fromkeys(warning for clip in clips for warning in clip.warnings))
    if settings.drop_dependent and (
        relations := linear_relations(series, np.arange(series.n_rows))
    ):
        series = series.select([name for name in names if name not in relations])
        reasons = [
            f"{name} duplicates {of[0]}" if len(of) == 1 else f"{name} follows from ({listing(of)})"
            for name, of in relations.items()
        ]
        warnings.append(
            f"Left out {len(relations)} duplicate or linearly dependent channel(s): "
            f"{listing(reasons)}. dataset.drop_dependent=false keeps them."
        )
    notes = [
        f"Channels ({series.n_variables}) at {clips[0].rate:g} Hz: {listing(series.names, 50)}.",
        "Time is in seconds, and runs on from one file to the next.",
    ]
    if len(files) > 1 and settings.join:
        notes.append("The files are joined without a break, so lags cross where they meet.")
    regimes = None
    if stretches is not None:
        regimes, labels = eeg_labels.label_samples([clip.seconds for clip in clips], stretches)
        notes.append(f"True regimes, for scoring, from {origin}: {listing(labels)}.")
    description = listing([file.path.name for file in files], 5)
    return Dataset(series, Truth(regimes=regimes), description, tuple(notes), tuple(warnings))


def _find_files(given: tuple[str, ...] | str | None) -> list[Path]:
    if not given:
        raise InputError("dataset=edf needs dataset.path: an EDF file, a list of them or a folder.")
    files = []
    for path in (Path(name).expanduser() for name in as_names(given)):
        if not path.exists():
            raise InputError(f"{path.absolute()} does not exist.")
        inside = sorted(path.glob("*.[eEbB][dD][fF]"), key=_natural) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"The folder {path} holds no EDF file.")
        files += [file for file in inside if not file.name.startswith("._")]
    return files


def _natural(path: Path) -> str:
    """So that run2 comes before run10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), path.name.lower())


def _matching(file: EdfFile, wanted: str) -> list[str]:
    """Channels of that name; failing that, those that add "EEG", a reference or MNE's -0, -1."""
    if wanted in file.channels:
        return [wanted]
    loose = re.compile(rf"(?i)(EEG )?{re.escape(wanted)}(-REF|-LE|-\d+)?")
    found = [name for name in file.channels if loose.fullmatch(name)]
    if not found:
        raise InputError(
            f"{file.path.name} has no channel {wanted!r}: it has {listing(file.channels, 50)}."
        )
    return found


def _channel_names(file: EdfFile, settings: EdfSettings) -> list[str]:
    excluded = {name for wanted in as_names(settings.exclude) for name in _matching(file, wanted)}
    chosen = file.channels if settings.columns is None else as_names(settings.columns)
    names = dict.fromkeys(_matching(file, wanted)[0] for wanted in chosen)
    if not set(names) - excluded:
        raise InputError(f"No channel of {file.path.name} is left to read.")
    return [name for name in names if name not in excluded]


def _read_clips(files: list[EdfFile], names: list[str], settings: EdfSettings) -> list[Clip]:
    channels = [[_matching(file, name)[0] for name in names] for file in files]
    clips: list[Clip] = []
    for file, wanted in zip(files, channels, strict=True):
        clips.append(file.read(wanted, settings.start_s, settings.stop_s or np.inf, settings))
        limits.require_size(sum(len(clip.values) for clip in clips), len(names))
        if clips[-1].rate != clips[0].rate:
            raise InputError(
                f"{files[0].path.name} is sampled at {clips[0].rate:g} Hz and {file.path.name} at "
                f"{clips[-1].rate:g} Hz: set dataset.resample_hz."
            )
    return clips


def _concatenate(clips: list[Clip], names: list[str], ids: list[str], join: bool) -> Series:
    """Time runs on from one file to the next, and keeps the pauses within each."""
    lengths, end = [len(clip.values) for clip in clips], clips[0].seconds[0]
    starts, times = np.cumsum([0, *lengths[:-1]]).tolist(), []
    for clip in clips:
        times.append(clip.seconds - clip.seconds[0] + end)
        end = times[-1][-1] + 1 / clip.rate
    values, time = np.concatenate([clip.values for clip in clips]), np.concatenate(times).round(9)
    pauses = [start + row for start, clip in zip(starts, clips, strict=True) for row in clip.breaks]
    if join or len(clips) == 1:
        return Series(values, tuple(names), time, tuple(pauses))
    breaks = tuple(sorted(starts[1:] + pauses))
    return Series(values, tuple(names), time, breaks, np.repeat(unique_names(ids), lengths))


def _find_labels(
    files: list[EdfFile], choice: str, encoding: str
) -> tuple[list[list[Stretch]] | None, str]:
    """Each file's labelled stretches, and where they come from."""
    paths = [file.path for file in files]
    if choice == "none":
        return None, ""
    if choice not in ("auto", "annotations"):
        return _read_label_file(Path(choice).expanduser(), paths), choice
    if choice == "auto":
        beside = [path for path in map(eeg_labels.tusz_file_beside, paths) if path]
        if len(beside) == len(paths):
            return list(map(eeg_labels.read_tusz_file, beside)), "the label files"
        table = paths[0].with_name("labels.csv")
        # It may be about other recordings in the folder.
        if table.exists() and any(listed := eeg_labels.read_label_table(table, paths)):
            return listed, table.name
    annotated = [_annotations(file, encoding) for file in files]
    if not any(annotated) and choice == "annotations":
        raise InputError("dataset.labels=annotations, but no file has one with a duration.")
    return annotated if any(annotated) else None, "the EDF+ annotations"


def _read_label_file(path: Path, recordings: list[Path]) -> list[list[Stretch]]:
    if not eeg_labels.is_tusz_file(path):
        if not any(listed := eeg_labels.read_label_table(path, recordings)):
            raise InputError(f"{path.name} has no row for {recordings[0].name}.")
        return listed
    if len(recordings) > 1:
        raise InputError(f"{path.name} labels one file: put each beside its EDF file instead.")
    return [eeg_labels.read_tusz_file(path)]


def _annotations(file: EdfFile, encoding: str) -> list[Stretch]:
    try:
        return [
            Stretch(start, stop, text.decode(encoding).lower())
            for start, stop, text in file.annotations
        ]
    except UnicodeError:
        raise InputError(
            f"The annotations of {file.path.name} are not in the encoding {encoding}: set "
            "dataset.encoding (such as latin1), or dataset.labels=none."
        ) from None


SOURCE = Source(EdfSettings, load)

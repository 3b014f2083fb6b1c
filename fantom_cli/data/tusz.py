"""`dataset=tusz`: about 100 s around a seizure, from a licensed copy of the TUH Seizure Corpus."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import ascii_lowercase

from fantom_cli.core.dataset import Dataset, Source, Truth
from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.series import Series
from fantom_cli.data.reading import eeg_labels
from fantom_cli.data.reading.columns import listing
from fantom_cli.data.reading.eeg_labels import Stretch, seizure_types
from fantom_cli.data.reading.eeg_signals import EdfFile, Filtering

ELECTRODES = (
    *("FP1", "FP2", "F3", "F4", "C3", "C4", "P3", "P4", "O1", "O2"),
    *("F7", "F8", "T3", "T4", "T5", "T6", "FZ", "CZ", "PZ"),
)
HOW_TO_APPLY = (
    "the corpus is free but needs a signed data-use agreement, so apply at "
    "https://isip.piconepress.com/projects/tuh_eeg/ and set dataset.path to your copy"
)
# Non-specific, absence, tonic, clonic, tonic-clonic, atonic and myoclonic: what the paper studies.
GENERALISED = frozenset({"gnsz", "absz", "tnsz", "cnsz", "tcsz", "atsz", "mysz"})
_NEWER_NAMES = {"T7": "T3", "T8": "T4", "P7": "T5", "P8": "T6"}


@dataclass(frozen=True)
class TuszSettings(Filtering):
    resample_hz: float | None = 250.0
    low_hz: float | None = 0.5
    high_hz: float | None = 50.0
    path: str | None = None  # the corpus, any folder in it, or one EDF file
    patient: int | str | None = None  # 7170 or aaaaakpu, in either layout
    recording: str | None = None  # a file's name, such as aaaaakpu_s001_t000
    seizure: int = 0  # which of the patient's or recording's seizures
    duration_s: float = 100.0
    allow_missing: bool = False  # go on without electrodes that a file lacks
    max_lag: int = 8

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "duration_s")
        require_between(self, 0, float("inf"), "seizure")


def patient_number(patient: int | str) -> int:
    """Version 2 spells version 1's number in base 26, with a for 0."""
    text = str(patient).lower()
    if text.isdecimal():
        return int(text)
    if not re.fullmatch("[a-z]{8}", text):
        raise InputError(f"dataset.patient must be a number or eight letters, but is {patient!r}.")
    return sum(ascii_lowercase.index(letter) * 26**i for i, letter in enumerate(reversed(text)))


def load(settings: TuszSettings, seed: int = 0) -> Dataset:
    file, seizures, chosen, warnings = _pick_seizure(_find_recordings(settings), settings)
    electrodes = _electrodes(file)
    start, stop = _window(chosen, seizures, file.duration, settings.duration_s)
    clip = file.read(list(electrodes.values()), start, stop, settings)
    regimes, labels = eeg_labels.label_samples([clip.seconds], [seizures])
    if len(labels) < 2:
        warnings.append("The stretch holds one state only, so its regime accuracy says little.")
    types = seizure_types(file.path, chosen.start, chosen.stop)
    kind = f"of type {listing(types)}" if types else "of unknown type"
    if types and GENERALISED.isdisjoint(types):
        warnings.append(f"The seizure is {kind}, and not generalised as those of the paper are.")
    notes = (
        f"Electrodes ({len(electrodes)}) at {clip.rate:g} Hz: {listing(list(electrodes))}.",
        f"Cut {start:g} to {stop:g} s of {file.path}, around the seizure {kind} from "
        f"{chosen.start:g} to {chosen.stop:g} s.",
        f"True regimes, for scoring, from the corpus's labels: {listing(labels)}.",
    )
    return Dataset(
        Series(clip.values, tuple(electrodes), clip.seconds, clip.breaks),
        Truth(regimes=regimes),
        f"TUSZ recording {file.path.stem}",
        notes,
        tuple(dict.fromkeys([*warnings, *clip.warnings])),
    )


def _patient_of(path: Path) -> int | None:
    named = re.fullmatch(r"(\d{8}|[a-z]{8})_s\d+_t\d+", path.stem)
    return patient_number(named[1]) if named else None


def _find_recordings(settings: TuszSettings) -> list[Path]:
    if not settings.path:
        raise InputError(f"dataset=tusz needs the TUH EEG Seizure Corpus: {HOW_TO_APPLY}.")
    root = Path(settings.path).expanduser()
    files = [file for file in sorted(root.rglob("*.edf")) if _patient_of(file) is not None]
    files = [root] if root.is_file() else files
    if not files:
        raise InputError(f"There is no TUSZ recording under {root}: {HOW_TO_APPLY}.")
    if settings.recording is not None:
        files = [file for file in files if file.stem == Path(settings.recording).stem]
        if not files:
            raise InputError(f"There is no recording {settings.recording} under {root}.")
    patients = listing(sorted({file.stem.partition("_")[0] for file in files}), 10)
    if settings.patient is not None:
        number = patient_number(settings.patient)
        files = [file for file in files if _patient_of(file) == number]
        if not files:
            raise InputError(f"There is no patient {settings.patient} among: {patients}.")
    if len(set(map(_patient_of, files))) > 1:
        raise InputError(f"Set dataset.patient or dataset.recording; the patients are {patients}.")
    return sorted(files, key=lambda file: (GENERALISED.isdisjoint(seizure_types(file)), file.stem))


def _electrodes(file: EdfFile) -> dict[str, str]:
    """The channel of each electrode that the file has, in the order of ELECTRODES."""
    channels: dict[str, str] = {}
    for channel in file.channels:
        if named := re.fullmatch(r"(?:EEG )?(\w+)(?:-REF|-LE)?(?:-0)?", channel.upper()):
            channels.setdefault(_NEWER_NAMES.get(named[1], named[1]), channel)
    return {name: channels[name] for name in ELECTRODES if name in channels}


def _pick_seizure(
    paths: list[Path], settings: TuszSettings
) -> tuple[EdfFile, list[Stretch], Stretch, list[str]]:
    """The file, all of its seizures, the chosen one, and warnings about electrodes."""
    labelled = {path: labels for path in paths if (labels := eeg_labels.tusz_file_beside(path))}
    if not labelled:
        raise InputError(f"{paths[0].name} has no .csv_bi or .tse_bi label file beside it.")
    count, lacking = 0, []
    for path, labels in labelled.items():
        if not (seizures := eeg_labels.read_tusz_file(labels)):
            continue
        file = EdfFile(path)
        missing = [name for name in ELECTRODES if name not in _electrodes(file)]
        if missing:
            lacking.append(f"{file.path.name} lacks the electrodes {listing(missing)}")
            if not settings.allow_missing or len(missing) == len(ELECTRODES):
                continue
        if settings.seizure < count + len(seizures):
            if settings.allow_missing:
                warnings = [f"{lacking[-1]}."] if missing else []
            else:
                warnings = [f"{text}, and was passed over." for text in lacking]
            return file, seizures, seizures[settings.seizure - count], warnings
        count += len(seizures)
    if count:
        raise InputError(f"dataset.seizure must be from 0 to {count - 1} here.")
    if lacking:
        raise InputError(f"{lacking[0]}: set dataset.allow_missing=true to go on without them.")
    raise InputError(f"No seizure is labelled in {listing([path.name for path in paths], 5)}.")


def _window(
    chosen: Stretch, seizures: list[Stretch], file_seconds: float, seconds: float
) -> tuple[float, float]:
    """Centred on the seizure, its onset or its end: whichever balances the two states best."""
    if chosen.start >= file_seconds:
        raise InputError(f"A seizure is labelled at {chosen.start:g} s, after the recording ends.")
    seconds = min(seconds, file_seconds)

    def imbalance(start: float) -> float:
        ictal = sum(max(0, min(s.stop, start + seconds) - max(s.start, start)) for s in seizures)
        return round(abs(ictal / seconds - 0.5), 6)

    centres = ((chosen.start + chosen.stop) / 2, chosen.start, chosen.stop)
    starts = [min(max(0.0, round(c - seconds / 2, 2)), file_seconds - seconds) for c in centres]
    start = min(starts, key=imbalance)
    return start, round(start + seconds, 9)


SOURCE = Source(TuszSettings, load)

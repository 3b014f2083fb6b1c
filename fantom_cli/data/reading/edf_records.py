"""What MNE does not tell of an EDF file: its units, when each record starts, and annotations.

MNE takes the records as one unbroken signal, and drops the annotations past that signal's end.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

_ANNOTATION_LABELS = (b"EDF Annotations", b"BDF Annotations")
_ANNOTATION = re.compile(rb"([-+]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\x00]*)\x00")
_MICRO = (b"u", b"micro", b"\xb5", b"\xc2\xb5", b"\xce\xbc", b"\x83\xca")  # µ in four encodings
_MICROVOLTS = {b"": 1e6, b"m": 1e3, b"milli": 1e3, b"n": 1e-3, b"nano": 1e-3}
_MICROVOLTS |= dict.fromkeys(_MICRO, 1.0)
_MNE_GIVES_VOLTS = (b"uV", b"\xb5V", b"\x83\xcaV", b"mV")  # it leaves any other unit as it is


@dataclass(frozen=True)
class Records:
    seconds: float  # the length of one
    onsets: np.ndarray  # (records,) seconds from the first
    gains: list[float]  # for each channel, from MNE's numbers to microvolts; 1 if it is no voltage
    samples: list[int]  # of each channel, in a record
    annotations: list[tuple[float, float, bytes]]  # start, stop and text of those that last

    def unbroken(self) -> list[range]:
        """The runs of records between pauses."""
        # Onsets are written with few digits.
        pauses = np.flatnonzero(np.diff(self.onsets) - self.seconds > 1e-3 * self.seconds) + 1
        return list(map(range, [0, *pauses], [*pauses, len(self.onsets)]))


def read_records(path: Path) -> Records:
    """The offsets are those of the EDF specification, which BDF shares."""
    with path.open("rb") as file:
        fixed = file.read(256)
        count = int(_clean(fixed[252:256]))
        about = file.read(256 * count)

    def field(offset: int, width: int) -> list[bytes]:
        starts = range(offset * count, (offset + width) * count, width)
        return [_clean(about[start : start + width]) for start in starts]

    noted = [label in _ANNOTATION_LABELS for label in field(0, 16)]
    samples = [*map(int, field(216, 8))]
    ends = np.cumsum([0, *samples]) * (3 if path.suffix.lower() == ".bdf" else 2)
    body = np.memmap(path, mode="r")[int(_clean(fixed[184:192])) :]
    records = np.asarray(body[: len(body) // ends[-1] * ends[-1]]).reshape(-1, ends[-1])
    seconds = float(_clean(fixed[244:252])) or 1.0
    lists = [
        [_ANNOTATION.findall(record.tobytes()) for record in records[:, ends[i] : ends[i + 1]]]
        for i in np.flatnonzero(noted)
    ]
    # The first list of each record tells its onset.
    stated = np.array([float(found[0][0]) for found in (lists[0] if lists else ()) if found])
    origin = stated[0] if len(stated) else 0.0
    paused = fixed[192:197] in (b"EDF+D", b"BDF+D") and len(stated) == len(records)
    return Records(
        seconds,
        stated - origin if paused else seconds * np.arange(len(records)),
        [_gain(unit) for unit, is_note in zip(field(96, 8), noted, strict=True) if not is_note],
        [count for count, is_note in zip(samples, noted, strict=True) if not is_note],
        [
            (float(onset) - origin, float(onset) - origin + float(duration), text)
            for channel in lists
            for found in channel
            for onset, duration, texts in found
            for text in texts.split(b"\x14")
            if text and duration and float(duration) > 0
        ],
    )


def _clean(field: bytes) -> bytes:
    return field.partition(b"\x00")[0].strip()


def _gain(unit: bytes) -> float:
    if unit in _MNE_GIVES_VOLTS:
        return 1e6
    voltage = re.fullmatch(rb"\[?(.*?) ?v(?:olts?)?\]?", unit.lower())
    return _MICROVOLTS.get(voltage[1], 1.0) if voltage else 1.0

"""Reads a stretch of an EDF or BDF file through MNE, then resamples and filters it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.extras import needs
from fantom_cli.data.reading import limits

MARGIN_SECONDS = 10  # read on both sides of a cut, so that the filter settles outside it
_ANNOTATION = re.compile(rb"([-+]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?))?\x14([^\x00]*)\x00")
_MICRO = (b"u", b"micro", b"\xb5", b"\xc2\xb5", b"\xce\xbc", b"\x83\xca")  # µ in four encodings
_MICROVOLTS = {b"": 1e6, b"m": 1e3, b"milli": 1e3, b"n": 1e-3, b"nano": 1e-3}
_MICROVOLTS |= dict.fromkeys(_MICRO, 1.0)
_MNE_GIVES_VOLTS = (b"uV", b"\xb5V", b"\x83\xcaV", b"mV")  # it leaves any other unit as it is


@dataclass(frozen=True)
class Filtering:
    """A Butterworth filter; either edge may be left out."""

    resample_hz: float | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    filter_order: int = 6
    zero_phase: bool = True  # False filters forwards only, so that no sample sees a later one

    def __post_init__(self) -> None:
        require_positive(self, "resample_hz", "low_hz", "high_hz")
        require_between(self, 1, 12, "filter_order")
        if self.low_hz and self.high_hz and self.low_hz >= self.high_hz:
            raise InputError(f"low_hz ({self.low_hz:g}) must be under high_hz ({self.high_hz:g}).")


class Clip(NamedTuple):
    values: np.ndarray  # (samples, channels), voltages in microvolts
    seconds: np.ndarray  # (samples,) from the start of the file
    rate: float
    warnings: list[str]
    breaks: tuple[int, ...]  # samples that follow a pause


class EdfFile:
    """The header and the annotations of a file. Samples are read on demand."""

    def __init__(self, path: Path) -> None:
        with needs("mne", "An EDF file"):
            import mne

        is_bdf = path.suffix.lower() == ".bdf"
        self.path = path
        self._open = partial(
            mne.io.read_raw_bdf if is_bdf else mne.io.read_raw_edf,
            path,
            exclude_after_unique=True,
            stim_channel=None,
            encoding="latin1",  # takes any byte; the annotations are decoded elsewhere
            verbose="error",
        )
        try:
            self.channels: list[str] = self._open().ch_names
            self._read_records(sample_bytes=3 if is_bdf else 2)
        except Exception as error:  # MNE meets a damaged header with many kinds, the bare one too
            reason = str(error).partition("\n")[0].rstrip(".") or "its header is damaged"
            raise InputError(f"{path.name} cannot be read as EDF: {reason}.") from None

    def _read_records(self, sample_bytes: int) -> None:
        """Reads what MNE does not tell: the units, each record's onset, and late annotations.

        MNE takes the records as one unbroken signal, and drops the annotations past its end.
        The offsets are those of the EDF specification, which BDF shares.
        """
        content = np.asarray(np.memmap(self.path, mode="r"))

        def fields(start: int, width: int, count: int = 1) -> list[bytes]:
            cells = content[start : start + width * count].view(f"S{width}")
            return [cell.partition(b"\0")[0].strip() for cell in cells]

        n = int(fields(252, 4)[0])
        labels, units = fields(256, 16, n), fields(256 + 96 * n, 8, n)
        samples = [int(count) for count in fields(256 + 216 * n, 8, n)]
        notes = [i for i in range(n) if labels[i] in (b"EDF Annotations", b"BDF Annotations")]
        signals = dict(zip(self.channels, (i for i in range(n) if i not in notes), strict=True))
        self._gains = {name: _gain(units[i]) for name, i in signals.items()}
        self._samples = {name: samples[i] for name, i in signals.items()}  # in one record
        self._record_seconds = float(fields(244, 8)[0]) or 1.0
        ends, body = sample_bytes * np.cumsum([0, *samples]), content[int(fields(184, 8)[0]) :]
        if not (n_records := len(body) // ends[-1]):
            raise ValueError("it has no whole record")
        self._is_cut_off = n_records != int(fields(236, 8)[0])
        records = body[: n_records * ends[-1]].reshape(n_records, -1)
        lists = [  # of each annotation signal and record: onset, duration and texts
            _ANNOTATION.findall(record.tobytes())
            for i in notes
            for record in records[:, ends[i] : ends[i + 1]]
        ]
        stated = np.array([float(found[0][0]) for found in lists[:n_records] if found])
        origin = stated[0] if len(stated) else 0.0
        has_pauses = fields(192, 5)[0] in (b"EDF+D", b"BDF+D") and len(stated) == n_records
        self._onsets = (
            stated - origin if has_pauses else self._record_seconds * np.arange(n_records)
        )
        self.duration = round(float(self._onsets[-1]) + self._record_seconds, 9)
        self.annotations = sorted(  # start, stop and text of those that last
            (float(onset) - origin, float(onset) - origin + float(duration), text)
            for onset, duration, texts in chain(*lists)
            for text in texts.split(b"\x14")
            if text and float(duration or 0) > 0
        )

    def read(self, channels: Sequence[str], start: float, stop: float, how: Filtering) -> Clip:
        """Times count the pauses too. Each stretch between pauses is filtered alone."""
        name, onsets, length = self.path.name, self._onsets, self._record_seconds
        if not start < min(stop, self.duration):
            raise InputError(f"{name} ends at {self.duration:g} s, before {start:g} s.")
        # MNE would bring a slower channel up by FFT, which leaks its future into its past.
        samples = {channel: self._samples[channel] for channel in channels}
        raws = {
            count: self._open(exclude=[c for c in self.channels if samples.get(c) != count])
            for count in set(samples.values())
        }
        fastest = max(raws)
        native = raws[fastest].info["sfreq"]
        rate = how.resample_hz or native
        ratio = Fraction(rate / native).limit_denominator(10_000)
        recorded = min(len(onsets) * length, stop - start)
        limits.require_size(int(recorded * max(rate, native)), len(channels))
        pauses = np.flatnonzero(np.diff(onsets) > 1.001 * length) + 1  # onsets have few digits
        parts, times = [], []
        for begin, end in pairwise([0, *pauses, len(onsets)]):
            first = int(max(0, start - onsets[begin] - MARGIN_SECONDS) * native)
            first -= first % ratio.denominator  # so that new samples fall on the file's grid
            last = min((end - begin) * fastest, (stop - onsets[begin] + MARGIN_SECONDS) * native)
            if first >= int(last):
                continue
            values = self._held(raws, channels, begin * fastest + np.arange(first, int(last)))
            flat = np.ptp(values, axis=0) == 0
            values = _band_pass(_resample(values, ratio, how.zero_phase), rate, how)
            values[:, flat] = 0  # or a filter's rounding error would pass for a signal
            seconds = np.round(onsets[begin] + first / native + np.arange(len(values)) / rate, 9)
            if (inside := (seconds >= start) & (seconds < stop)).any():
                parts.append(values[inside])
                times.append(seconds[inside])
        if not parts:
            raise InputError(f"{name} has no sample from {start:g} to {stop:g} s.")
        warnings = [f"{name} is not as long as its header says."] if self._is_cut_off else []
        if how.high_hz and how.high_hz >= rate / 2:
            warnings.append(
                f"The band's upper edge, {how.high_hz:g} Hz, is not under the Nyquist frequency, "
                f"{rate / 2:g} Hz, so no low-pass filter is applied."
            )
        if breaks := tuple(accumulate(map(len, parts[:-1]))):
            warnings.append(f"{name} has {len(breaks):,} pause(s); no lag crosses one.")
        return Clip(np.concatenate(parts), np.concatenate(times), rate, warnings, breaks)

    def _held(self, raws: dict[int, Any], channels: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """(rows, channels) the latest readings at those samples of the fastest channel.

        `raws` has the channels of each rate, by their number of samples in a record.
        """
        columns: dict[str, np.ndarray] = {}
        for count, raw in raws.items():
            latest = rows * count // max(raws)
            signals = raw.get_data("all", latest[0], latest[-1] + 1, verbose="error")
            columns |= zip(raw.ch_names, signals[:, latest - latest[0]], strict=True)
        return np.column_stack([columns[name] * self._gains[name] for name in channels])


def _gain(unit: bytes) -> float:
    """The factor from MNE's numbers to microvolts; 1 for a unit that is no voltage."""
    if unit in _MNE_GIVES_VOLTS:
        return 1e6
    voltage = re.fullmatch(rb"\[?(.*?) ?v(?:olts?)?\]?", unit.lower())
    return _MICROVOLTS.get(voltage[1], 1.0) if voltage else 1.0


def _resample(values: np.ndarray, ratio: Fraction, zero_phase: bool) -> np.ndarray:
    """To a higher rate, each reading is held: any interpolation would look ahead."""
    up, down = ratio.as_integer_ratio()
    if ratio >= 1:
        return values[np.arange(math.ceil(len(values) * ratio)) * down // up]
    if ratio == 0:
        raise InputError("resample_hz is too low for this recording.")
    from scipy.signal import firwin, resample_poly

    taps = firwin(20 * down + 1, 1 / down, window=("kaiser", 5.0))  # SciPy's default
    if not zero_phase:  # the middle tap weighs the present
        taps = np.pad(taps, (len(taps) - 1, 0))
    return resample_poly(values, up, down, axis=0, window=taps, padtype="edge")


def _band_pass(values: np.ndarray, rate: float, how: Filtering) -> np.ndarray:
    """Filters (samples, channels). An upper edge from the Nyquist frequency on is left out."""
    low, nyquist = how.low_hz, rate / 2
    if low and low >= nyquist:
        raise InputError(f"low_hz ({low:g}) must be under the Nyquist frequency, {nyquist:g} Hz.")
    high = how.high_hz if how.high_hz and how.high_hz < nyquist else None
    if not low and not high:
        return values
    from scipy import signal

    kind = "bandpass" if low and high else "highpass" if low else "lowpass"
    edges = [low, high] if low and high else low or high
    sections = signal.butter(how.filter_order, edges, kind, fs=rate, output="sos")
    if how.zero_phase:
        padding = min(len(values) - 1, int(MARGIN_SECONDS * rate))
        return signal.sosfiltfilt(sections, values, 0, "even", padding)
    settled = signal.sosfilt_zi(sections)[:, :, None] * values[0]
    return signal.sosfilt(sections, values, axis=0, zi=settled)[0]

"""Reads a stretch of an EDF file through MNE, then resamples and filters it."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.core.extras import needs
from fantom_cli.data.reading import limits
from fantom_cli.data.reading.edf_records import read_records

MARGIN_SECONDS = 10  # read on both sides of a cut, so that the filter settles outside it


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


@dataclass(frozen=True)
class Clip:
    values: np.ndarray  # (samples, channels), voltages in microvolts
    seconds: np.ndarray  # (samples,) from the start of the file
    rate: float
    warnings: tuple[str, ...]
    breaks: tuple[int, ...] = ()  # samples that follow a pause


class EdfFile:
    """The header of a file. Samples are read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._warnings: list[str] = []
        self.channels: list[str] = self._open(exclude=()).ch_names
        try:
            self.records = read_records(path)
            self.duration = round(float(self.records.onsets[-1]) + self.records.seconds, 9)
        except (ValueError, IndexError):
            raise InputError(
                f"{path.name} cannot be read as EDF: it has no whole record."
            ) from None

    def _open(self, exclude: Sequence[str]) -> Any:
        with needs("mne", "An EDF file"):
            import mne

        read = mne.io.read_raw_bdf if self.path.suffix.lower() == ".bdf" else mne.io.read_raw_edf
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                raw = read(
                    self.path,
                    exclude=exclude,
                    exclude_after_unique=True,
                    stim_channel=None,
                    encoding="latin1",  # takes any byte; the annotations are read elsewhere
                    verbose="warning",
                )
        except Exception as error:  # MNE meets a damaged header with many kinds, the bare one too
            reason = str(error).partition("\n")[0].rstrip(".") or "its header is damaged"
            raise InputError(f"{self.path.name} cannot be read as EDF: {reason}.") from None
        if any("Number of records" in str(warning.message) for warning in caught):
            self._warnings.append(f"{self.path.name} is not as long as its header says.")
        return raw

    def read(self, channels: Sequence[str], start: float, stop: float, how: Filtering) -> Clip:
        """Times count the pauses too. Each stretch between pauses is filtered alone."""
        if not start < min(stop, self.duration):
            raise InputError(f"{self.path.name} ends at {self.duration:g} s, before {start:g} s.")
        # MNE would bring a slower channel up by FFT, which leaks its future into its past.
        samples = {name: self.records.samples[self.channels.index(name)] for name in channels}
        raws = {
            count: self._open([name for name in self.channels if samples.get(name) != count])
            for count in set(samples.values())
        }
        native = raws[max(raws)].info["sfreq"]
        rate = how.resample_hz or native
        recorded = min(len(self.records.onsets) * self.records.seconds, stop - start)
        limits.require_size(int(recorded * max(rate, native)), len(channels))
        clips = [
            self._read_run(raws, channels, run, start, stop, how)
            for run in self.records.unbroken()
            if start < self.records.onsets[run[-1]] + self.records.seconds
            if stop > self.records.onsets[run[0]]
        ]
        if not (clips := [clip for clip in clips if len(clip.seconds)]):
            raise InputError(f"{self.path.name} has no sample from {start:g} to {stop:g} s.")
        breaks = tuple(np.cumsum([len(clip.seconds) for clip in clips[:-1]], dtype=int).tolist())
        warnings = [*self._warnings, *clips[0].warnings]
        if breaks:
            warnings.append(f"{self.path.name} has {len(breaks):,} pause(s); no lag crosses one.")
        values = np.concatenate([clip.values for clip in clips])
        seconds = np.concatenate([clip.seconds for clip in clips])
        return Clip(values, seconds, rate, tuple(warnings), breaks)

    def _read_run(
        self,
        raws: Mapping[int, Any],
        channels: Sequence[str],
        run: range,
        start: float,
        stop: float,
        how: Filtering,
    ) -> Clip:
        """`raws` has the channels of each rate, by their samples in a record."""
        record, onset = max(raws), self.records.onsets[run[0]]
        native = raws[record].info["sfreq"]
        rate = how.resample_hz or native
        ratio = Fraction(rate / native).limit_denominator(10_000)
        first = int(max(0, start - onset - MARGIN_SECONDS) * native)
        first -= first % ratio.denominator  # so that new samples fall on the file's own grid
        last = int(min(len(run) * record, (stop - onset + MARGIN_SECONDS) * native))
        columns: dict[str, np.ndarray] = {}
        for count, raw in raws.items():
            latest = (run[0] * record + np.arange(first, last)) * count // record
            own = raw.get_data("all", latest[0], latest[-1] + 1, verbose="error")
            columns |= zip(raw.ch_names, own[:, latest - latest[0]], strict=True)
        values = np.column_stack([columns[name] for name in channels])
        values *= [self.records.gains[self.channels.index(name)] for name in channels]
        flat = np.ptp(values, axis=0) == 0
        values, remarks = band_pass(_resample(values, ratio, how.zero_phase), rate, how)
        values[:, flat] = 0  # or a filter's rounding error would pass for a signal
        seconds = np.round(onset + first / native + np.arange(len(values)) / rate, 9)
        inside = (seconds >= start) & (seconds < stop)
        return Clip(values[inside], seconds[inside], rate, tuple(remarks))


def _resample(values: np.ndarray, ratio: Fraction, zero_phase: bool) -> np.ndarray:
    """To a higher rate, each reading is held: any interpolation would look ahead."""
    up, down = ratio.as_integer_ratio()
    if ratio >= 1:
        return values[np.arange(math.ceil(len(values) * ratio)) * down // up]
    if ratio == 0:
        raise InputError("resample_hz is too low for this recording.")
    from scipy.signal import firwin, resample_poly

    taps = firwin(20 * down + 1, 1 / down, window=("kaiser", 5.0))  # SciPy's own choice
    if not zero_phase:  # the middle tap weighs the present
        taps = np.pad(taps, (len(taps) - 1, 0))
    return resample_poly(values, up, down, axis=0, window=taps, padtype="edge")


def band_pass(values: np.ndarray, rate: float, how: Filtering) -> tuple[np.ndarray, list[str]]:
    """(samples, channels) filtered, and a warning if the upper edge had to be left out."""
    low, high, nyquist, remarks = how.low_hz, how.high_hz, rate / 2, []
    if low and low >= nyquist:
        raise InputError(f"low_hz ({low:g}) must be under the Nyquist frequency, {nyquist:g} Hz.")
    if high and high >= nyquist:
        remarks.append(
            f"The band's upper edge, {high:g} Hz, is not under the Nyquist frequency, "
            f"{nyquist:g} Hz, so no low-pass filter is applied."
        )
        high = None
    if not low and not high:
        return values, remarks
    from scipy import signal

    kind = "bandpass" if low and high else "highpass" if low else "lowpass"
    edges = [low, high] if low and high else low or high
    sections = signal.butter(how.filter_order, edges, kind, fs=rate, output="sos")
    if how.zero_phase:
        padding = min(len(values) - 1, int(MARGIN_SECONDS * rate))
        return signal.sosfiltfilt(sections, values, 0, "even", padding), remarks
    settled = signal.sosfilt_zi(sections)[:, :, None] * values[0]
    return signal.sosfilt(sections, values, axis=0, zi=settled)[0], remarks

"""Reads a stretch of an EDF file through MNE, then resamples and filters it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from fantom_cli.core.errors import InputError, require_between, require_positive
from fantom_cli.data.reading import limits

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


class EdfFile:
    """The header of a file. Samples are read on demand."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._warnings: list[str] = []
        raw = self._open(exclude=())
        self.channels: list[str] = raw.ch_names
        self.duration: float = raw.n_times / raw.info["sfreq"]
        self.annotations = raw.annotations
        with path.open("rb") as file:
            if file.read(197)[192:] in (b"EDF+D", b"BDF+D"):
                self._warnings.append(f"{path.name} may have pauses (EDF+D), and lags cross them.")

    def _open(self, exclude: Sequence[str]) -> Any:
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
                    encoding="latin1",
                    verbose="warning",
                )
        except Exception as error:  # MNE meets a damaged header with many kinds, the bare one too
            reason = str(error).partition("\n")[0].rstrip(".") or "its header is damaged"
            raise InputError(f"{self.path.name} cannot be read as EDF: {reason}.") from None
        if any("Number of records" in str(warning.message) for warning in caught):
            self._warnings.append(f"{self.path.name} is not as long as its header says.")
        return raw

    def read(self, channels: Sequence[str], start: float, stop: float, how: Filtering) -> Clip:
        if not start < min(stop, self.duration):
            raise InputError(f"{self.path.name} ends at {self.duration:g} s, before {start:g} s.")
        # MNE brings all channels to the highest rate among them, so the others must stay out.
        raw = self._open(exclude=[name for name in self.channels if name not in channels])
        native = raw.info["sfreq"]
        rate = how.resample_hz or native
        ratio = Fraction(rate / native).limit_denominator(10_000)
        first = int(max(0, start - MARGIN_SECONDS) * native)
        first -= first % ratio.denominator  # so that new samples fall on the file's own grid
        last = int(min(raw.n_times, (stop + MARGIN_SECONDS) * native))
        limits.require_size(int((last - first) * max(ratio, Fraction(1))), len(channels))
        picks = [raw.ch_names.index(name) for name in channels]
        values = raw.get_data(picks, first, last, verbose="error").T
        units = [raw._orig_units.get(name) for name in channels]
        values *= np.where(np.isin(units, ["V", "mV", "\N{MICRO SIGN}V", "uV"]), 1e6, 1.0)
        flat = np.ptp(values, axis=0) == 0
        values, remarks = band_pass(_resample(values, ratio), rate, how)
        values[:, flat] = 0  # or a filter's rounding error would pass for a signal
        seconds = np.round(first / native + np.arange(len(values)) / rate, 9)
        inside = (seconds >= start) & (seconds < stop)
        return Clip(values[inside], seconds[inside], rate, (*self._warnings, *remarks))


def _resample(values: np.ndarray, ratio: Fraction) -> np.ndarray:
    if ratio == 1:
        return values
    if ratio == 0:
        raise InputError("resample_hz is too low for this recording.")
    from scipy.signal import resample_poly

    return resample_poly(values, ratio.numerator, ratio.denominator, axis=0, padtype="mean")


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

import edfio
import numpy as np
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.edf import EdfSettings, load

SECONDS = np.arange(20 * 128) / 128


def noise(channels=2, seed=0, samples=20 * 128):
    return np.random.default_rng(seed).normal(0, 20, (channels, samples))


def write(path, signals, names="AB", annotations=None):
    channels = [
        edfio.EdfSignal(values, len(values) / 20, label=name, physical_dimension="uV")
        for name, values in zip(names, signals, strict=True)
    ]
    edfio.Edf(channels, annotations=annotations).write(path)
    return str(path)


def read(path, **settings):
    return load(EdfSettings(path=path if isinstance(path, tuple) else str(path), **settings))


def test_chosen_channels_keep_their_own_rate_and_microvolts(tmp_path):
    signals = [*noise(), *noise(1, samples=20 * 512)]
    path = write(tmp_path / "a.edf", signals, ["EEG Fp1", "EEG Fp2", "EKG"])
    series = read(path, columns=("fp2", "EEG Fp1"), start_s=2, stop_s=12).data
    assert series.names == ("EEG Fp2", "EEG Fp1") and series.time[0] == 2
    assert np.allclose(series.values.T, noise()[::-1, 256:1536], atol=0.01)


@pytest.mark.parametrize("rate", [None, 100.0])
def test_the_band_passes_without_delay_and_the_rest_is_stopped(tmp_path, rate):
    wanted, hum = (50 * np.sin(2 * np.pi * hertz * SECONDS) for hertz in (7, 45))
    path = write(tmp_path / "a.edf", [wanted + hum + 300], "A")
    series = read(path, low_hz=1, high_hz=20, resample_hz=rate, start_s=5.3, stop_s=15).data
    assert np.allclose(series.values[:, 0], 50 * np.sin(2 * np.pi * 7 * series.time), atol=1)


@pytest.mark.parametrize("rate", [None, 100.0, 300.0])
def test_a_forward_filter_lets_no_sample_see_a_later_one(tmp_path, rate):
    step = 100.0 * (SECONDS >= 10)
    path = write(tmp_path / "a.edf", [step, step[::4]])
    how = {"low_hz": 1, "high_hz": 20, "resample_hz": rate, "drop_dependent": False}
    series = read(path, zero_phase=False, **how).data
    assert np.abs(series.values[series.time < 10]).max() < 1e-6
    assert (series.values.max(0) > 30).all()


def test_neither_filters_nor_lags_cross_a_join(tmp_path):
    first = write(tmp_path / "run2.edf", noise())
    write(tmp_path / "run10.edf", noise(seed=1) + 500)
    band = {"low_hz": 0.5, "high_hz": 30}
    apart, joined = read(tmp_path, **band).data, read(tmp_path, join=True, **band).data
    assert np.array_equal(apart.values[:2560], read(first, **band).data.values)
    assert apart.breaks == (2560,) and apart.recording[-1] == "run10.edf"
    assert joined.breaks == () and joined.recording is None
    assert np.allclose(np.diff(joined.time), 1 / 128)


def test_duplicate_and_dependent_channels_are_left_out_and_named(tmp_path):
    a, b = noise()
    path = write(tmp_path / "a.edf", [a, b, b, a - b, 0 * a + 5], "ABBCD")
    dataset = read(path, low_hz=1, high_hz=64)
    assert dataset.data.names == ("A", "B-0", "D") and not dataset.data.values[:, 2].any()
    assert "Nyquist" in dataset.warnings[0]
    assert "B-1 duplicates B-0, C follows from (A, B-0)" in dataset.warnings[1]
    assert read(path, drop_dependent=False, exclude="B").data.names == ("A", "C", "D")


@pytest.mark.parametrize("origin", ["annotations", "table", "named table", "tusz"])
def test_labels(tmp_path, origin):
    notes = [edfio.EdfAnnotation(5, 3, "seiz"), edfio.EdfAnnotation(1, None, "blink")]
    path = write(
        tmp_path / "a.edf", noise(), annotations=notes if origin == "annotations" else None
    )
    settings = {}
    if origin == "table":
        (tmp_path / "labels.csv").write_text("file,start_s,stop_s,label\na.edf,5,8,seiz\n")
    if origin == "named table":
        (tmp_path / "events.tsv").write_text("Onset\tDuration\tLabel\n5\t3\tseiz\n1.125\t1\tbckg\n")
        settings = {"labels": str(tmp_path / "events.tsv")}
    if origin == "tusz":
        (tmp_path / "a.tse").write_text("version = tse_v1.0.0\n\n0 5 bckg 1\n5 8 gnsz 1\n")
    assert np.array_equal(read(path, **settings).truth.regimes, (SECONDS >= 5) & (SECONDS < 8))
    assert read(path, labels="none").truth.regimes is None


def test_bad_input_is_named(tmp_path):
    path = write(tmp_path / "a.edf", noise())
    faster = write(tmp_path / "b.edf", noise(samples=20 * 256))
    (tmp_path / "c.edf").write_text("not an EDF file")
    for given, settings, cause in [
        ((path, faster), {}, "resample_hz"),
        (tmp_path / "c.edf", {}, "cannot be read as EDF"),
        (tmp_path / "d.edf", {}, "does not exist"),
        (path, {"columns": "Z"}, "no channel 'Z': it has A, B"),
        (path, {"start_s": 30}, "ends at 20 s"),
        (path, {"low_hz": 70}, "Nyquist"),
        (path, {"labels": "annotations"}, "no file has one"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(given, **settings)
    assert read((path, faster), resample_hz=64).data.n_rows == 2560


def test_a_cut_off_file_is_named(tmp_path):
    path = tmp_path / "a.edf"
    write(path, noise())
    path.write_bytes(path.read_bytes()[:-1024])
    dataset = read(path)
    assert dataset.data.n_rows == 18 * 128 and "not as long as" in dataset.warnings[0]


def test_the_real_clips_have_rank_19_and_the_annotated_onset(reference_dir):
    dataset = read(reference_dir / "data/chbmit")
    assert dataset.data.values.shape == (20_992, 19) and dataset.data.breaks == (10_496,)
    assert dataset.truth.regimes.argmax() == 10_752


def sine(rate, seconds=60, hertz=3):
    return 50 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)


@pytest.mark.parametrize(("start", "stop"), [(20.5, None), (0, 30.5), (13.37, 41.01)])
@pytest.mark.parametrize("record", [1, 0.2, 4])
def test_a_slow_channel_holds_its_last_reading_wherever_the_cut_falls(
    tmp_path, start, stop, record
):
    signals = [edfio.EdfSignal(sine(rate), rate, label=str(rate)) for rate in (100, 25)]
    edfio.Edf(signals, data_record_duration=record).write(tmp_path / "a.edf")
    series = read(tmp_path, start_s=start, stop_s=stop, drop_dependent=False).data
    assert series.time[0] == start and series.n_rows == round(100 * ((stop or 60) - start))
    rows = np.round(100 * series.time).astype(int)
    assert np.allclose(series.values.T, [sine(100)[rows], sine(25)[rows // 4]], atol=0.01)


UNITS = {
    1: [b"uV", b"uv", b"UV", b"\xb5V", b"\xb5v", b"microV", b"\x83\xcaV", b"degC", b"mmHg", b""],
    1e3: [b"mV", b"mv", b"MV"],
    1e-3: [b"nV", b"NV"],
    1e6: [b"V", b"v", b"Volt"],
}
UNITS[1] += ["\N{MICRO SIGN}V".encode(), "\N{GREEK SMALL LETTER MU}V".encode()]


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_every_spelling_of_a_voltage_becomes_microvolts(tmp_path, kind):
    units = [(unit, size) for size, spellings in UNITS.items() for unit in spellings]
    signal = getattr(edfio, f"{kind}Signal")
    signals = [
        signal(sine(20, 2), 20, label=f"c{i}", physical_dimension=f"unit{i:04}")
        for i in range(len(units))
    ]
    path = tmp_path / f"a.{kind.lower()}"
    getattr(edfio, kind)(signals, annotations=[edfio.EdfAnnotation(1, 1, "x")]).write(path)
    content = path.read_bytes()
    for i, (unit, _) in enumerate(units):
        content = content.replace(b"unit%04d" % i, unit.ljust(8))
    path.write_bytes(content)
    dataset = read(path, drop_dependent=False, exclude="c1")
    sizes = [size for i, (_, size) in enumerate(units) if i != 1]
    assert np.allclose(dataset.data.values / sizes, sine(20, 2)[:, None], atol=0.01)
    assert dataset.truth.regimes.tolist() == [0] * 20 + [1] * 20


def write_paused(path):
    """Ten seconds at a level of 0, a pause of 20, and ten at 500 with a label from 35 to 38 s."""
    level = np.repeat([0.0, 500.0], 1280)
    write(path, [level, level[::4]], annotations=[edfio.EdfAnnotation(15, 3, "seiz")])
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+15\x153", b"+35\x153")
    for second in range(10, 20):
        content = content.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 20))
    path.write_bytes(content)


def test_a_pause_breaks_the_series_and_moves_no_label(tmp_path):
    write_paused(tmp_path / "a.edf")
    dataset = read(tmp_path / "a.edf", high_hz=10, drop_dependent=False)
    series, seconds = dataset.data, SECONDS + 20 * (SECONDS >= 10)
    assert series.breaks == (1280,) and np.allclose(series.time, seconds)
    assert np.array_equal(dataset.truth.regimes, (seconds >= 35) & (seconds < 38))
    assert np.abs(series.values[:1280]).max() < 0.1  # nothing leaks back over the pause
    late = read(tmp_path / "a.edf", start_s=34.5, stop_s=36)
    assert late.data.time[0] == 34.5 and late.truth.regimes.tolist() == [0] * 64 + [1] * 128
    with pytest.raises(InputError, match="no sample from 12 to 25 s"):
        read(tmp_path / "a.edf", start_s=12, stop_s=25)
    write_paused(tmp_path / "b.edf")
    assert read(tmp_path).data.breaks == (1280, 2560, 3840)
    assert read(tmp_path, join=True).data.breaks == (1280, 3840)


def test_annotations_are_utf_8_unless_another_encoding_is_set(tmp_path):
    path = tmp_path / "a.edf"
    write(path, noise(), annotations=[edfio.EdfAnnotation(5, 3, "Anfälle")])
    assert "anfälle" in read(path).notes[-1]
    path.write_bytes(path.read_bytes().replace("Anfälle".encode(), "Anfällen".encode("latin1")))
    with pytest.raises(InputError, match=r"dataset\.encoding"):
        read(path)
    assert "anfällen" in read(path, encoding="latin1").notes[-1]
    assert read(path, labels="none").data.n_rows == 2560


def test_a_malformed_label_table_is_named_and_one_of_other_files_is_passed_over(tmp_path):
    path, table = write(tmp_path / "a.edf", noise()), tmp_path / "labels.csv"
    table.write_text("file,start_s,stop_s,label\na.edf,1,2,seiz\na.edf,8,5,seiz\n")
    with pytest.raises(InputError, match=r"row 2 of labels\.csv"):
        read(path)
    table.write_text("file,start_s,stop_s,label\nb.edf,5,8,seiz\n")
    assert read(path).truth.regimes is None
    with pytest.raises(InputError, match=r"no row for a\.edf"):
        read(path, labels=str(table))

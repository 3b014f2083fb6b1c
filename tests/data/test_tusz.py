import json

import edfio
import numpy as np
import pytest

from fantom_cli.core.errors import InputError
from fantom_cli.data.tusz import ELECTRODES, TuszSettings, load, patient_number

STEMS = {
    1: "edf/train/02_tcp_le/071/00007170/s001_2010_07_21/00007170_s001_t00{}",
    2: "edf/dev/aaaaakpu/s001_2010/01_tcp_ar/aaaaakpu_s001_t00{}",
}


def write(root, version=2, token=0, seizure=(70, 110), seconds=200, without=(), signal=None):
    """Electrode i carries a sine of i + 2 Hz, with mains hum and an offset, in reverse order."""
    path = root / (STEMS[version].format(token) + ".edf")
    path.parent.mkdir(parents=True, exist_ok=True)
    rate, reference = (400, "LE") if version == 1 else (256, "REF")
    time = np.arange(seconds * rate) / rate
    signal = signal or (lambda i, t: 200 + 40 * sine(i + 2, t) + 20 * sine(100, t))
    channels = [
        edfio.EdfSignal(
            signal(i, time), rate, label=f"EEG {name}-{reference}", physical_dimension="uV"
        )
        for i, name in enumerate(ELECTRODES)
        if name not in without
    ]
    edfio.Edf([edfio.EdfSignal(np.zeros(seconds), 1, label="IBI"), *channels[::-1]]).write(path)
    start, stop, label = (*seizure, "seiz") if seizure else (0, seconds, "bckg")
    if version == 1:
        text = f"version = tse_v1.0.0\n\n0 {start} bckg 1.0\n{start} {stop} {label} 1.0\n"
    else:
        text = "# version = csv_v1.0.0\n#\nchannel,start_time,stop_time,label,confidence\n"
        text += f"TERM,{start},{stop},{label},1.0\n"
    path.with_suffix(".tse_bi" if version == 1 else ".csv_bi").write_text(text)
    return path


def sine(hertz, time):
    return np.sin(2 * np.pi * hertz * time)


def read(root, **settings):
    return load(TuszSettings(path=str(root), **settings))


@pytest.mark.parametrize(("version", "patient"), [(1, "aaaaakpu"), (2, 7170)])
def test_both_layouts_give_the_papers_preprocessing(tmp_path, version, patient):
    write(tmp_path, version, 0, seizure=None, seconds=2)
    write(tmp_path, version, 1)
    dataset = read(tmp_path, patient=patient)
    series = dataset.data
    assert series.names == ELECTRODES and series.n_rows == 25_000 and series.time[0] == 40
    assert np.allclose(series.values, 40 * sine(np.arange(2, 21), series.time[:, None]), atol=0.5)
    assert np.array_equal(dataset.truth.regimes, (series.time >= 70) & (series.time < 110))


@pytest.mark.parametrize(("seizure", "start"), [((20, 60), 15), ((0, 40), 35), ((0, 3), 0)])
def test_the_cut_holds_both_states(tmp_path, seizure, start):
    write(tmp_path, seizure=seizure, seconds=60)
    dataset = read(tmp_path, duration_s=10)
    assert dataset.data.time[0] == start and set(dataset.truth.regimes) == {0, 1}


def test_missing_electrodes_are_named(tmp_path):
    write(tmp_path, seizure=(2, 4), seconds=8, without=("FZ", "PZ"))
    with pytest.raises(InputError, match="lacks the electrodes FZ, PZ"):
        read(tmp_path)
    dataset = read(tmp_path, allow_missing=True)
    assert dataset.data.n_variables == 17 and "FZ, PZ" in dataset.warnings[0]
    write(tmp_path, token=1, seizure=(2, 4), seconds=8)
    assert "passed over" in read(tmp_path).warnings[0]


def test_generalised_seizures_come_first_and_others_can_be_picked(tmp_path):
    write(tmp_path, token=0, seizure=(2, 4), seconds=8)
    typed = write(tmp_path, token=1, seizure=(2, 4), seconds=8).with_suffix(".csv")
    typed.write_text("channel,start_time,stop_time,label,confidence\nFP1-F7,2,4,fnsz,1\n")
    assert "unknown type" in read(tmp_path).notes[1]
    assert "fnsz, and not generalised" in read(tmp_path, seizure=1).warnings[0]
    typed.write_text(typed.read_text().replace("fnsz", "absz"))
    assert "type absz" in read(tmp_path).notes[1] and not read(tmp_path).warnings
    assert read(tmp_path).description.endswith("t001")
    assert read(tmp_path, seizure=1).description.endswith("t000")
    assert read(tmp_path, recording="aaaaakpu_s001_t000").description.endswith("t000")
    for settings, cause in [({"seizure": 2}, "from 0 to 1"), ({"patient": 2}, "no patient 2")]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path, **settings)


def test_without_the_corpus_it_says_how_to_apply(tmp_path):
    for path in (None, str(tmp_path), str(tmp_path / "absent")):
        with pytest.raises(InputError, match="data-use agreement"):
            load(TuszSettings(path=path))


def test_patient_ids_of_both_versions():
    assert [patient_number(i) for i in ("aaaaaaac", "0002", "aaaaamhj")] == [2, 2, 8303]


def test_a_run_goes_from_edf_to_regime_accuracy(tmp_path, monkeypatch):
    from fantom_cli.cli import main

    rng = np.random.default_rng(0)

    def louder(_, time):
        return rng.normal(0, np.where(time >= 2, 60, 15))

    write(tmp_path, seizure=(2, 4), seconds=4, signal=louder, without=ELECTRODES[2:])
    monkeypatch.chdir(tmp_path)
    overrides = ["dataset=tusz", "dataset.path=edf", "dataset.allow_missing=true", "max_lag=1"]
    assert main([*overrides, "n_regimes=2", "tracking=none", "hydra.run.dir=out"]) == 0
    assert json.loads((tmp_path / "out/metrics.json").read_text())["regime_accuracy"] > 0.9

import matplotlib
import numpy as np
import pytest
from matplotlib import dates, pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from fantom_cli.core.dataset import Dataset, TrueEdge, Truth
from fantom_cli.report.figures import GRAPH_SIDE, build_figures, plot_series, save_figures
from fantom_cli.report.findings import Findings
from fantom_cli.report.page import render_page
from fantom_cli.report.style import ORANGE
from tests.evaluation.builders import make_result, noise
from tests.report.test_page import arrows

HALVES = np.repeat([0, 1], 100)
MANY = ["a", "b", "c", *(f"x{i}" for i in range(30))]
CHAIN = [(0, f"x{i}", f"x{i + 1}", 1) for i in range(29)]


def graph(edges, names="abc"):
    axes = Figure((GRAPH_SIDE, GRAPH_SIDE)).add_axes((0, 0, 1, 1))
    plot_series(Findings.of(make_result(noise(20, names), edges=edges), None), regime=0, axes=axes)
    return axes


def pointed_at(axes):
    """The variables that have an arrow's head on them."""
    tips = [p.get_path().vertices[-3] for p in axes.patches if isinstance(p, FancyArrowPatch)]
    names = [text for text in axes.texts if text.get_text() in MANY]
    return [
        min(names, key=lambda text: np.linalg.norm(text.get_position() - tip)).get_text()
        for tip in tips
    ]


def timeline(series, labels=None, true_labels=None):
    axes, dataset = Figure().add_subplot(), Dataset(series, Truth(regimes=true_labels))
    plot_series(Findings.of(make_result(series, labels), dataset), axes=axes)
    return axes


def shaded_from(axes, colour):
    shades = [shade for panel in [axes, *axes.child_axes] for shade in panel.collections]
    shades = [shade for shade in shades if to_hex(shade.get_facecolor()[0]) == colour]
    return [shade.get_paths()[0].vertices[0, 0] for shade in shades]


@pytest.mark.parametrize(
    ("kind", "heads"), [("directed", ["a"]), ("undirected", []), ("bidirected", ["a", "b"])]
)
def test_an_arrow_points_at_the_effect_and_a_common_cause_at_both(kind, heads):
    assert pointed_at(graph([(0, "b", "a", 0, kind)])) == heads


def test_a_cell_lies_in_the_row_of_the_cause_and_is_hollow_if_it_is_open():
    (matrix,) = graph([*CHAIN, (0, "a", "c", 0, "undirected")], MANY).child_axes
    hollow = [line for line in matrix.lines if line.get_markerfacecolor() == "white"]
    assert [cell for line in hollow for cell in line.get_xydata().tolist()] == [[2, 0]]


def test_a_plot_has_the_colours_the_dashes_and_the_routes_of_the_page():
    edges = [(0, "a", "b", 1), (0, "b", "c", 0), (0, "a", "c", 0, "undirected")]
    result = make_result(noise(20, "abc"), edges=edges, score_meaning="a probability")
    strength = np.array([1.0, -1.0, 1.0])
    result.edges = result.edges.assign(
        strength=strength, strength_low=strength, strength_high=strength
    )
    axes = build_figures(Findings.of(result, None))["regime_0"].axes[0]
    traces = arrows(render_page(result, None), 0).values()
    assert len({trace["line"]["color"] for trace in traces}) == 3
    for line, trace in zip(axes.lines[:3], traces, strict=True):
        assert line.get_color() == trace["line"]["color"]
        assert line.is_dashed() == (trace["line"]["dash"] != "solid")
        assert pytest.approx(np.array([trace["x"], trace["y"]]), abs=1e-5) == line.get_xydata().T


@pytest.mark.parametrize(
    ("lags", "text"), [([1, 2, 3, 4, 30, 31], "1-4,30,31"), (range(1, 100, 2), "1,3,…,99")]
)
def test_many_lags_of_one_link_share_a_short_label(lags, text):
    assert graph([(0, "a", "b", lag) for lag in lags]).texts[1].get_text() == text


def test_a_sensor_that_reports_now_and_then_has_a_line_of_its_readings_and_an_outage_has_none():
    series = noise(400, "a")
    series.values[np.arange(400) % 5 > 0] = series.values[201:300] = np.nan
    x, y = timeline(series).child_axes[-1].lines[0].get_data()
    assert y[x <= 200].tolist() == series.values[:201:5, 0].tolist()
    assert np.isnan(y[(x > 200) & (x < 300)]).tolist() == [True] * 99


def test_shading_changes_at_the_date_of_the_switch():
    time = np.datetime64("2024-03-01") + np.arange(200).astype("timedelta64[D]")
    axes = timeline(noise(200, "a", time=time), HALVES)
    assert shaded_from(axes, ORANGE) == [dates.date2num(time[100])] * 2


def test_a_true_regime_takes_the_colour_of_its_match():
    assert shaded_from(timeline(noise(200, "a"), HALVES, 1 - HALVES), ORANGE) == [100, 100, 100]


def test_recordings_whose_clocks_restart_lie_side_by_side_and_unjoined():
    recording = np.repeat(["$one{$", "two"], 100)
    series = noise(200, "a", time=np.tile(np.arange(100), 2), breaks=(100,), recording=recording)
    axes = timeline(series)
    axes.figure.draw_without_rendering()
    assert axes.get_xlim() == (0, 200)
    assert axes.get_xticklabels()[0].get_text() == "0\n$one{$"
    assert np.isnan(axes.child_axes[-1].lines[0].get_ydata()[100])


def test_a_long_trace_is_a_band_that_keeps_its_spike_and_stops_at_a_break():
    series = noise(100_000, "a", breaks=(50_000,))
    series.values[77_777] = 50
    lane = timeline(series).child_axes[-1]
    before, after = (path.vertices for path in lane.collections[0].get_paths())
    assert not lane.lines and before[:, 0].max() < 50_000 == after[:, 0].min()
    assert after[after[:, 1].argmax()] == pytest.approx([77_777, 50], abs=20)


def test_two_regimes_and_a_truth_have_figures_that_compare_them():
    series, truth = noise(200, "ab"), Truth((TrueEdge(None, "b", "a", None),))
    result = make_result(series, HALVES, [(0, "a", "b", 1)])
    figures = build_figures(Findings.of(result, Dataset(series, truth)))
    keys = {
        name: [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
        for name, figure in figures.items()
    }
    assert keys["change_0_1"] == ["vanished"] and keys["regime_1"] == ["gone", "changed"]
    assert sorted(keys["truth_0"]) == ["missed", "not in the truth"]


def test_every_figure_is_saved_twice_and_the_same_each_time(tmp_path):
    series = noise(200, [r"$\oops{$", "温度"])
    result = make_result(series, edges=[(0, *series.names, 1)])
    for folder in ("one", "two"):
        figures = save_figures(result, Dataset(series), tmp_path / folder)
    assert set(figures) == {"timeline", "regime_0"}
    for name in figures:
        for suffix, magic in [("png", b"\x89PNG"), ("pdf", b"%PDF")]:
            one, two = ((tmp_path / f / f"{name}.{suffix}").read_bytes() for f in ("one", "two"))
            assert one.startswith(magic)
            assert one == two


@pytest.mark.parametrize("with_series", [True, False])
def test_a_plot_can_be_saved_later_and_leaves_the_settings_alone(with_series, tmp_path):
    series = noise(200, [r"$\oops{$", "b"])
    figure = plot_series(
        Findings.of(make_result(series, HALVES), Dataset(series) if with_series else None)
    )
    figure.savefig(tmp_path / "plot.png", dpi=30)
    pyplot.close(figure)
    assert [axes.get_legend() is not None for axes in figure.axes] == [True] * 3
    assert matplotlib.rcParams["text.parse_math"]

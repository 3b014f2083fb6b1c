import matplotlib
import numpy as np
import pytest
from matplotlib import dates, pyplot
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from fantom_cli.core.dataset import Dataset, Truth
from fantom_cli.evaluation.edge_sets import Edge
from fantom_cli.report.draw_graph import draw_graph
from fantom_cli.report.figures import GRAPH_SIDE, build_figures, save_figures
from fantom_cli.report.findings import Findings
from fantom_cli.report.pictures import regime_picture
from fantom_cli.report.plotting import plot_series
from fantom_cli.report.style import BLUE, ORANGE, PINK
from tests.evaluation.builders import make_result, noise

HALVES = np.repeat([0, 1], 100)


def drawn(edge, as_matrix):
    axes = Figure().add_subplot()
    draw_graph(axes, regime_picture(0, {edge}), "abc", as_matrix)
    return axes


def filled(axes, colour):
    """The corners of what is filled with a colour."""
    patches = [p for p in axes.patches if p.get_fill() and to_hex(p.get_facecolor()) == colour]
    return [patch.get_path().vertices for patch in patches]


def pointed_at(axes):
    """The variables that have an arrow's head on them."""
    tips = [p.get_path().vertices[-3] for p in axes.patches if isinstance(p, FancyArrowPatch)]
    return [
        min(axes.texts[1:], key=lambda text: np.linalg.norm(text.get_position() - tip)).get_text()
        for tip in tips
    ]


def timeline(series, labels=None, true_labels=None):
    dataset = Dataset(series, Truth(regimes=true_labels))
    return build_figures(Findings.of(make_result(series, labels), dataset))["timeline"].axes[0]


def test_an_arrow_points_at_the_effect():
    assert pointed_at(drawn(Edge("b", "a", 1), as_matrix=False)) == ["a"]


def test_a_cell_lies_in_the_row_of_the_cause():
    (corners,) = filled(drawn(Edge("a", "c", 1), as_matrix=True), BLUE)
    assert corners.mean(axis=0) == pytest.approx([2.5, 0.5])


@pytest.mark.parametrize(("as_matrix", "corners"), [(False, 0), (True, 8)])
def test_an_unoriented_edge_favours_no_end_and_is_in_the_legend(as_matrix, corners):
    axes = drawn(Edge("a", "b", 0, directed=False), as_matrix)
    assert sum(map(len, filled(axes, PINK))) == corners
    assert [text.get_text() for text in axes.get_legend().texts] == ["direction not settled (1)"]


def test_a_common_cause_has_a_head_at_each_end_and_a_colour_of_its_own():
    edge = Edge("a", "b", 0, directed=False, bidirected=True)
    axes = drawn(edge, as_matrix=False)
    assert pointed_at(axes) == ["b", "a"]
    assert [text.get_text() for text in axes.get_legend().texts] == ["unrecorded common cause (1)"]
    assert sum(map(len, filled(drawn(edge, as_matrix=True), ORANGE))) == 8


@pytest.mark.parametrize("as_matrix", [False, True])
def test_a_legend_of_every_kind_stays_within_the_figure(as_matrix):
    edges = {Edge("a", "b", 1), Edge("b", "c", 0), Edge("a", "c", 0, False)}
    edges.add(Edge("a", "d", 0, False, True))
    figure = Figure((GRAPH_SIDE, GRAPH_SIDE))
    draw_graph(figure.add_axes((0, 0, 1, 1)), regime_picture(0, edges), "abcd", as_matrix)
    figure.draw_without_rendering()
    assert figure.axes[0].get_legend().get_window_extent().width < figure.bbox.width


@pytest.mark.parametrize(
    ("lags", "text"), [([1, 2, 3, 4, 30, 31], "1-4,30,31"), (range(1, 100, 2), "1,3,…,99")]
)
def test_many_lags_of_one_link_share_a_short_label(lags, text):
    axes = Figure().add_subplot()
    draw_graph(axes, regime_picture(0, {Edge("a", "b", lag) for lag in lags}), "ab", False)
    assert axes.texts[1].get_text() == text


def test_a_sensor_that_reports_now_and_then_has_a_line_and_an_outage_has_none():
    series = noise(400, "a")
    series.values[np.arange(400) % 5 > 0] = series.values[201:300] = np.nan
    drawn_rows = np.isfinite(timeline(series).lines[0].get_ydata())
    assert drawn_rows[:201].all() and not drawn_rows[201:300].any()


def test_shading_changes_at_the_date_of_the_switch():
    time = np.datetime64("2024-03-01") + np.arange(200).astype("timedelta64[D]")
    spans = filled(timeline(noise(200, "a", time=time), HALVES), ORANGE)
    assert [corners[0, 0] for corners in spans] == [dates.date2num(time[100])] * 2


def test_a_true_regime_takes_the_colour_of_its_match():
    spans = filled(timeline(noise(200, "a"), HALVES, true_labels=1 - HALVES), ORANGE)
    assert [corners[0, 0] for corners in spans] == [100, 100, 100]


def test_recordings_whose_clocks_restart_lie_side_by_side_and_unjoined():
    recording = np.repeat(["$one{$", "two"], 100)
    series = noise(200, "a", time=np.tile(np.arange(100), 2), breaks=(100,), recording=recording)
    axes = timeline(series)
    axes.figure.draw_without_rendering()
    assert axes.get_xlim() == (0, 200)
    assert axes.get_xticklabels()[0].get_text() == "0\n$one{$"
    assert np.isnan(axes.lines[0].get_ydata()[100])


def test_a_long_trace_is_thinned_and_keeps_its_spike():
    series = noise(100_000, "a")
    series.values[77_777] = 50
    x, y = timeline(series).lines[0].get_data()
    assert len(x) < 1_000
    assert x[y.argmin()] == pytest.approx(77_777, abs=250)


def test_every_figure_is_saved_twice_and_the_same_each_time(tmp_path):
    series = noise(200, [r"$\oops{$", "温度"])
    result = make_result(series, HALVES, [(0, *series.names, 1)])
    for folder in ("one", "two"):
        figures = save_figures(result, Dataset(series), tmp_path / folder)
    assert set(figures) == {"timeline", "regime_0", "regime_1", "change_0_1"}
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

"""The five wave methods, as the pipeline calls them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from fantom_cli import registry
from fantom_cli.core.errors import InputError, TimedOut
from fantom_cli.core.graph import Mark
from fantom_cli.core.knowledge import EdgeRule, Knowledge
from fantom_cli.core.method import Task
from fantom_cli.core.monitor import Monitor
from fantom_cli.core.panel import Panel
from fantom_cli.core.series import Series
from fantom_cli.data.mixture import MixtureSettings, generate
from fantom_cli.evaluation.ancestral import score_ancestral
from fantom_cli.methods.cim.edges import edge_rows, score_rows
from fantom_cli.methods.cim.inputs import cut_into_waves

METHODS = ["cim", "pc", "fci", "rfci", "cci"]
every_method = pytest.mark.parametrize("name", METHODS)


def fit(name, data, task=None, **settings):
    method, _ = registry.entry("method", name)
    return method.fit(data, task or Task(), registry.build_settings(method.settings, settings))


def marks_of(result):
    rows = pd.DataFrame(edge_rows(result.graph))
    return {(r.cause, r.effect): (r.cause_mark, r.effect_mark) for r in rows.itertuples()}


def forbidding(*rules):
    return Task(knowledge=Knowledge(forbid=rules))


def chain(n=800):
    """a@1 -> a@2 -> b@2, and b@1 on its own."""
    values = np.random.default_rng(0).standard_normal((n, 4))
    values[:, 2] += 0.8 * values[:, 0]
    values[:, 3] += 0.8 * values[:, 2]
    return Panel(values, ("a@1", "b@1", "a@2", "b@2"), (1, 1, 2, 2))


def with_column(panel, name, values):
    return Panel(np.column_stack([panel.values, values]), (*panel.names, name), (*panel.waves, 2))


@every_method
def test_a_chain_is_found_whatever_the_scale_and_order_of_columns(name):
    panel, order = chain(), [3, 1, 0, 2]
    found = marks_of(fit(name, panel))
    assert set(found) == {("a@1", "a@2"), ("a@2", "b@2")}
    assert found["a@1", "a@2"][1] == "arrow" and found["a@2", "b@2"][0] == "tail"
    shuffled = Panel(
        panel.values[:, order] * [1000, 1, 1e-3, 1],
        tuple(panel.names[i] for i in order),
        tuple(panel.waves[i] for i in order),
    )
    assert marks_of(fit(name, shuffled)) == found


def test_rows_name_the_kind_the_lag_and_a_score_on_the_right_side_of_alpha():
    graph = fit("cim", chain()).graph
    edges, scores = pd.DataFrame(edge_rows(graph)), pd.DataFrame(score_rows(graph))
    assert edges[["lag", "kind"]].values.tolist() == [[1, "partial"], [0, "partial"]]
    assert len(scores) == 6 and sorted(scores.score[scores.score > 2]) == sorted(edges.score)
    assert edge_rows(fit("pc", chain()).graph)["kind"] == ["directed", "directed"]


@every_method
@pytest.mark.parametrize("rule", [EdgeRule("a", "b"), EdgeRule("a@2", "*"), EdgeRule("*", "b", 0)])
def test_a_forbidden_cause_gets_an_arrowhead(name, rule):
    graph = fit(name, chain(), forbidding(rule), bootstraps=2).graph
    assert graph.marks[3, 2] == Mark.ARROW and (graph.resampled_marks[:, 3, 2] == Mark.ARROW).all()


def test_a_rule_for_another_wave_or_lag_changes_nothing():
    task = forbidding(EdgeRule("a@1", "b"), EdgeRule("a", "b", 1))
    assert marks_of(fit("cim", chain(), task)) == marks_of(fit("cim", chain()))


@pytest.mark.parametrize("rule", [EdgeRule("z", "b"), EdgeRule("a@3", "b"), EdgeRule("a", "b", 2)])
def test_a_rule_that_names_nothing_is_refused(rule):
    with pytest.raises(InputError, match="Prior knowledge names"):
        fit("cim", chain(), forbidding(rule))


def test_the_cap_on_conditioning_keeps_the_indirect_edge():
    assert ("a@1", "b@2") in marks_of(fit("cim", chain(), max_conditioning=0))


def test_a_dense_graph_stops_at_the_budget_unless_the_user_sets_a_cap(monkeypatch):
    monkeypatch.setattr("fantom_cli.methods.cim.search.TEST_BUDGET", 10)
    values, task = np.random.default_rng(0).standard_normal((3000, 7)), Task()
    panel = Panel(values[:, :1] + values[:, 1:], tuple("abcdef"), (1, 1, 1, 2, 2, 2))
    n_tests = [fit("cim", panel, task, max_conditioning=cap).metrics["n_tests"] for cap in (1, 3)]
    assert not task.monitor.warnings
    assert fit("cim", panel, task).metrics["n_tests"] == n_tests[0] < n_tests[1]
    assert "max_conditioning=2 goes further" in task.monitor.warnings[0]


def test_earlier_waves_explain_away_a_shared_past_cause():
    panel = chain()
    sibling = panel.values[:, 0] + np.random.default_rng(1).standard_normal(800)
    panel = with_column(panel, "c@2", sibling)
    assert fit("cim", panel).graph.marks[2, 4]
    assert not fit("cim", panel, earlier_waves=True).graph.marks[2, 4]


@pytest.mark.parametrize("name", METHODS[1:])
def test_without_wave_arrowheads_a_chain_stays_unoriented(name):
    assert set(marks_of(fit(name, chain(), wave_arrowheads=False)).values()) == {("circle",) * 2}


@pytest.mark.parametrize("test", ["fisherz", "rcit", "kci"])
def test_causal_learns_tests_find_the_chain_and_leave_the_global_seed(test):
    np.random.seed(1)
    first, second = (fit("cim", chain(200), test=test) for _ in range(2))
    assert marks_of(first)["a@2", "b@2"] == ("tail", "circle")
    assert np.array_equal(first.graph.scores, second.graph.scores)
    assert np.random.random() == np.random.RandomState(1).random()


@pytest.mark.parametrize("test", ["chisq", "gsq"])
def test_table_tests_take_few_valued_columns_only(test):
    panel = chain()
    with pytest.raises(InputError, match="'a@1' has 800"):
        fit("cim", panel, test=test)
    assert fit("cim", replace(panel, values=np.sign(panel.values)), test=test).graph.marks[2, 3]


@pytest.mark.parametrize(
    "settings",
    [{"alpha": 0}, {"bootstraps": -1}, {"test": "kci", "regressor": "trees"}, {"test": "magic"}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match=list(settings)[-1]):
        fit("cim", chain(), **settings)


def test_too_little_and_too_much_data_are_refused():
    with pytest.raises(InputError, match="10 complete subjects"):
        fit("cim", chain(10))
    with pytest.raises(InputError, match="two waves"):
        fit("cim", replace(chain(), waves=(1, 1, 1, 1)))
    with pytest.raises(InputError, match="test=kci takes at most"):
        fit("cim", chain(5000), test="kci")
    with pytest.raises(InputError, match="limit is 1,000"):
        fit("cim", Panel(np.zeros((30, 1002)), ("a@1", "a@2") * 501, (1, 2) * 501))


@every_method
def test_flat_and_dependent_columns_are_named(name):
    panel, task = chain(), Task()
    result = fit(name, with_column(panel, "flat@2", np.ones(800)), task)
    assert marks_of(result) == marks_of(fit(name, panel))
    fit(name, with_column(panel, "sum@2", panel.values[:, :2].sum(axis=1)), task)
    flat, dependent = task.monitor.warnings[:2]
    assert "flat@2" in flat and "a@1, b@1, sum@2" in dependent


def test_bootstrap_scores_are_shares_and_follow_the_seed():
    panel = generate(MixtureSettings(n_subjects=300, n_variables=3), 0).data
    first, again, other = (fit("cim", panel, Task(seed=s), bootstraps=6) for s in (0, 0, 1))
    graph = first.graph
    assert graph.resampled_marks.shape == graph.merged_marks.shape == (6, *graph.marks.shape)
    assert np.allclose(graph.scores, (graph.resampled_marks > 0).sum(axis=0) / 6)
    assert np.array_equal(graph.marks, fit("cim", panel).graph.marks)
    assert np.array_equal(graph.resampled_marks, again.graph.resampled_marks)
    assert not np.array_equal(graph.resampled_marks, other.graph.resampled_marks)


class Interrupted(Monitor):
    def __init__(self, stop_at=None, saved=None):
        super().__init__()
        self.stop_at, self.saved, self.first_seen = stop_at, saved, None

    def progress(self, stage, done, total):
        if stage == "bootstrap" and self.first_seen is None:
            self.first_seen = done
        if stage == "bootstrap" and done == self.stop_at:
            raise TimedOut

    def checkpoint_due(self):
        return True

    def save_checkpoint(self, name, state):
        self.saved = state

    def load_checkpoint(self, name):
        return self.saved


def test_an_interrupted_bootstrap_resumes_to_the_same_result():
    stopped = Interrupted(stop_at=3)
    with pytest.raises(TimedOut):
        fit("cim", chain(40), Task(monitor=stopped), bootstraps=6)
    resuming = Interrupted(saved=stopped.saved)
    resumed = fit("cim", chain(40), Task(monitor=resuming), bootstraps=6).graph.resampled_marks
    assert resuming.first_seen == 3
    assert np.array_equal(resumed, fit("cim", chain(40), bootstraps=6).graph.resampled_marks)


def test_the_time_limit_stops_a_search():
    with pytest.raises(TimedOut):
        fit("cim", chain(), Task(monitor=Monitor(time_limit=-1)))


def test_the_merged_check_is_a_search_on_two_waves_as_one():
    panel = generate(MixtureSettings(n_subjects=500, n_variables=4), 1).data
    merged = replace(panel, waves=tuple(min(wave, 2) for wave in panel.waves))
    assert np.array_equal(fit("cim", panel).graph.merged_marks[0], fit("cim", merged).graph.marks)
    assert fit("cim", panel, merged_check=False).graph.merged_marks is None
    assert fit("cim", merged).graph.merged_marks is None


def test_runs_of_a_series_neither_overlap_nor_cross_a_gap():
    values = np.arange(200.0)[:, None]
    values[100] = np.nan
    panel = cut_into_waves(Series(values, ("t",), breaks=(50,)), 2, Monitor())
    starts = [*range(0, 48, 3), *range(50, 98, 3), *range(101, 198, 3)]
    assert panel.names == ("t@1", "t@2", "t@3")
    assert panel.values.tolist() == [[start, start + 1, start + 2] for start in starts]


@every_method
def test_on_a_series_a_drives_b_and_the_cut_is_announced(name):
    values, task = np.random.default_rng(0).standard_normal((1000, 2)), Task()
    values[1:, 1] += 0.8 * values[:-1, 0]
    assert set(marks_of(fit(name, Series(values, ("a", "b")), task))) == {("a@1", "b@2")}
    assert "500 non-overlapping runs of 2 waves" in task.monitor.warnings[0]
    with pytest.raises(InputError, match="max_lag"):
        fit(name, Series(values, ("a", "b")), Task(max_lag=0))
    with pytest.raises(InputError, match="dataset=panel"):
        fit(name, Series(values, ("a@1", "a@2")))


def test_cim_beats_pc_on_the_papers_simulation():
    datasets = [generate(MixtureSettings(), seed) for seed in range(10)]
    cim, pc = (
        pd.DataFrame(
            score_ancestral(fit(name, d.data, merged_check=False).graph, d.truth) for d in datasets
        ).mean()
        for name in ("cim", "pc")
    )
    assert cim.sensitivity > 0.4 and cim.fallout < pc.fallout / 2 and cim.distance < pc.distance

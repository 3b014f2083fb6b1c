"""Trials gathered over their seeds, and which of those rows are compared with which."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fantom_cli.comparison.trials import Trial
from fantom_cli.core.errors import InputError
from fantom_cli.pipeline.options import OPTION_NAMES


def is_of_the_fit(key: str) -> bool:
    """Any other setting may change the data."""
    return key.partition(".")[0] in ("method", *OPTION_NAMES)


@dataclass(frozen=True, eq=False)
class Row:
    settings: Mapping[str, str]
    trials: Mapping[tuple[str, str], Trial]  # by case and seed

    @cached_property
    def data(self) -> tuple[str, ...]:
        return tuple(value for key, value in self.settings.items() if not is_of_the_fit(key))

    @property
    def gaps(self) -> Counter[str]:
        """How the runs without a result ended."""
        states = (trial.status.replace("_", " ") for trial in self.trials.values())
        return Counter(state for state in states if state != "finished")

    @property
    def n_finished(self) -> int:
        return len(self.trials) - self.gaps.total()

    @cached_property
    def n_cases(self) -> int:
        return len({case for case, _ in self.trials})

    def runs_text(self) -> str:
        gaps = ", ".join(f"{count} {state}" for state, count in self.gaps.items())
        return f"{self.n_finished} of {len(self.trials)} ({gaps})" if gaps else str(self.n_finished)

    def matches(self, settings: Mapping[str, str]) -> bool:
        return all(self.settings.get(key) == value for key, value in settings.items())

    def label(self, keys: Sequence[str]) -> str:
        """As it would be typed, but the method by its name alone."""
        shown = (key for key in keys if self.settings[key])
        return " ".join(f"{key}=" * (key != "method") + self.settings[key] for key in shown)


def gather(trials: Sequence[Trial]) -> list[Row]:
    """Rows on the same data stand together. Of two runs with one seed, the later counts."""
    rows: dict[tuple[str, ...], dict[tuple[str, str], Trial]] = {}
    for trial in trials:
        seeds = rows.setdefault(tuple(trial.settings.values()), {})
        if (key := (trial.case, trial.seed)) not in seeds or trial.started >= seeds[key].started:
            seeds[key] = trial
    gathered = [Row(next(iter(seeds.values())).settings, seeds) for seeds in rows.values()]
    order = {data: at for at, data in enumerate(dict.fromkeys(row.data for row in gathered))}
    return sorted(gathered, key=lambda row: order[row.data])


def axes(rows: Sequence[Row]) -> list[str]:
    """The settings that tell rows apart. One that only goes with its method or its data is none."""
    varied = [key for key in rows[0].settings if len({row.settings[key] for row in rows}) > 1]
    groups = {(row.data, row.settings["method"]) for row in rows}

    def varies_by_itself(key: str) -> bool:
        return len({(r.data, r.settings["method"], r.settings[key]) for r in rows}) > len(groups)

    shared = [key for key in varied if key in OPTION_NAMES]
    own = [key for key in varied if key.startswith("method.") and varies_by_itself(key)]
    return [*(key for key in varied if not is_of_the_fit(key)), "method", *shared, *own]


def references(rows: Sequence[Row], against: Mapping[str, str] | None) -> dict[Row, Row]:
    """For each other row, the one on its data that matches `against` and is most like it.

    By default that is the first method, or with one method its first settings.
    """
    if against is None:
        several = len({row.settings["method"] for row in rows}) > 1
        keys = ["method"] if several else filter(is_of_the_fit, rows[0].settings)
        against = {key: rows[0].settings[key] for key in keys}
    chosen = [row for row in rows if row.matches(against)]
    if not chosen:
        labels = dict.fromkeys(row.label(list(filter(is_of_the_fit, axes(rows)))) for row in rows)
        raise InputError(f"No run matches --against: choose from {', '.join(labels)}.")
    return {
        row: max(peers, key=lambda peer: len(peer.settings.items() & row.settings.items()))
        for row in rows
        if row not in chosen and (peers := [peer for peer in chosen if peer.data == row.data])
    }

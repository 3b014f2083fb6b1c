"""Writes a working folder as a user of the installed release would leave it.

Run it for each `format_version`, with a release that writes the format:

    python tests/release/write_folders.py tests/release/format_<number> [run ...]

Without names it writes every run of `COMMANDS`.
The series are simulated. `expected.json` holds what that release answered.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from fantom_cli import load_result
from fantom_cli.cli import main
from fantom_cli.core.errors import TimedOut
from fantom_cli.pipeline.progress import RunMonitor

PUMP = ["dataset=file", "dataset.path=pump.csv", "tracking=none", "hardware=cpu"]
COMMANDS = {
    "default": PUMP,
    "rival": [*PUMP, "method=dynotears"],
    "waves": [
        "dataset=mixture",
        "dataset.n_subjects=200",
        "dataset.n_variables=3",
        "method=cim",
        *PUMP[2:],
    ],
    "simulated": ["dataset.n_nodes=3", "dataset.regime_lengths=100", "method=kcp", *PUMP[2:]],
    "flawed": ["dataset=file", "dataset.path=flawed.csv", *PUMP[2:], "max_lag=auto"],
    "mill": ["dataset=file", "dataset.path=mill.csv", *PUMP[2:], "max_lag=auto"],
    "logger": ["dataset=file", "dataset.path=logger.csv", *PUMP[2:]],
    "gait": ["dataset=file", "dataset.path=gait.csv", *PUMP[2:]],
    "ripple": ["dataset=file", "dataset.path=ripple.csv", *PUMP[2:]],
    "watched": [
        *("dataset=file", "dataset.path=logger_today.csv", "model=runs/logger", *PUMP[2:]),
        *("counterfactual.regime=0", "counterfactual.start=300"),
    ],
    "interrupted": [
        *(*PUMP, "method=fantom_paper_gauss", "n_regimes=1", "method.iterations=1"),
        *("method.rounds=1", "method.round_steps=120", "method.hidden=4", "method.batch_size=16"),
    ],
}


def pump(order, seed):
    regime = np.repeat(order, 200)
    valve, flow, heat = np.random.default_rng(seed).uniform(-1.5, 1.5, (3, len(regime)))
    flow += np.where(regime, -1.5, 1.5) * np.roll(valve, 1) + 2 * regime
    return pd.DataFrame({"valve": valve, "flow": flow, "heat": heat + 2 * np.tanh(flow)}).round(3)


def flawed(order, seed):
    """The pump with a cycle, a link of no clear direction, and a sensor that reports rarely."""
    frame, rng = pump(order, seed), np.random.default_rng([seed, 1])
    left, right, room = rng.normal(size=(3, len(frame)))
    room += 2 * np.sin(np.arange(len(frame)) * 2 * np.pi / 24)
    frame["heat"] = np.where(frame.index % 5, np.nan, rng.normal(size=len(frame)))
    return frame.assign(left=left, right=left + right, room=room).round(2)


def mill(order, seed):
    """With a memory, a delay, a curve and a cycle. State 2 is a fault of `heat`."""
    state = np.repeat(order, 300)
    noise = np.random.default_rng(seed).normal(size=(4, len(state)))
    feed = lfilter([1], [1, -0.7], noise[0])
    load = np.where(state == 1, -1.0, 1.0) * np.roll(feed, 2) + 0.5 * noise[1]
    heat = 3 * np.tanh(load) + 0.4 * noise[2] + 4 * (state == 2)
    room = 2 * np.sin(np.arange(len(state)) * 2 * np.pi / 20) + noise[3]
    return pd.DataFrame({"feed": feed, "load": load, "heat": heat, "room": room}).round(3)


def logger(order, seed):
    """Stamps, a state, a total, an angle, a copy, a constant, a drift and shared noise."""
    state, rng = np.repeat(order, 300), np.random.default_rng(seed)
    noise, is_open = rng.laplace(size=(7, len(state))), rng.random(len(state)) < 0.4
    flow = 5 + 2 * np.roll(is_open, 1) + 0.2 * noise[0] + 1.5 * (state == 1) - 3 * (state == 2)
    hidden = lfilter([1], [1, -0.3], noise[1])
    columns = {
        "time": pd.date_range("2024-03-01", periods=len(state), freq="h"),
        "valve": np.where(is_open, "open", "closed"),
        "flow": flow,
        "flow_per_minute": 60 * flow.round(3),
        "meter": np.cumsum(3 + flow + 0.2 * noise[2]),
        "vane": (355 + 8 * lfilter([1], [1, -0.6], noise[3])) % 360,
        "sway": 0.3 * noise[4] * np.exp(np.tanh(np.roll(flow, 1) - 6)),
        "north": hidden + noise[5] + 3 * np.sin(np.arange(len(state)) / 170),
        "south": hidden + noise[6],
        "lamp": 1.0,
    }
    return pd.DataFrame(columns).round(dict.fromkeys([*columns][2:], 3))


def gait(order, seed):
    """Smooth waves of two speeds, whose regimes the profile tells apart."""
    state, rng = np.repeat(order, 400), np.random.default_rng(seed)
    phase = np.cumsum(np.where(state, 0.42, 0.13) * np.exp(0.2 * rng.normal(size=len(state))))
    waves = np.sin(phase + np.arange(3)[:, None]) + 0.4 * np.sin(2 * phase)
    noise = lfilter([0.05], [1, -1.4, 0.6], rng.normal(size=waves.shape))
    return pd.DataFrame((waves + noise).T, columns=["hip", "knee", "ankle"]).round(3)


def ripple(order, seed):
    """A chain of curves, whose readings carry a cycle that their effects do not see."""
    state = np.repeat(order, 250)
    a, b, c, d = np.random.default_rng(seed).normal(size=(4, len(state)))
    b = 2 * np.tanh(2 * np.roll(a, 1)) + 0.3 * b
    c = 2 * np.abs(np.roll(a, 1)) + 0.3 * c
    d = 2 * np.cos(np.roll(b, 1)) + 0.3 * d + 3 * state
    cycle = np.sin(2 * np.pi * np.arange(len(state))[:, None] / 24 + np.arange(4))
    return (pd.DataFrame({"a": a, "b": b, "c": c, "d": d}) + cycle).round(3)


# With the order of the states in the recording that each is asked about.
ASKED_ABOUT_ROWS = {
    "logger": (logger, (0, 1, 2)),
    "gait": (gait, (1, 0)),
    "ripple": (ripple, (1, 0)),
}


def write_row_answers(name, result, today):
    """The answers about given rows, which format 3 added."""
    labelled = result.label(today).regimes
    labelled.drop(columns=["row", "time"]).to_csv(f"{name}_labels.csv", index=False)
    result.innovations(today).round(4).to_csv(f"{name}_innovations.csv", index=False)
    undone = result.counterfactual(today, regime=0, start=20)  # past the longest lag
    undone.round(4).to_csv(f"{name}_counterfactual.csv", index=False)


def write_answers(result):
    """What a program could ask of the model, and what this release answered."""
    mill((1, 0, 2), 1).to_csv("mill_today.csv", index=False)
    effects = {k: result.effect("feed", "heat", steps=4, regime=k) for k in (0, 1)}
    pd.concat(effects, names=["regime", None]).droplevel(1).to_csv("mill_effects.csv")
    result.simulate(5000, do={"load": 1.0}).agg(["mean", "std"]).to_csv("mill_simulated.csv")
    result.response("load", "heat").to_csv("mill_response.csv", index=False)
    write_row_answers("mill", result, pd.read_csv("mill_today.csv"))


def interrupt_at_the_first_checkpoint():
    save = RunMonitor.save_checkpoint

    def save_and_stop(self, name, state):
        save(self, name, state)
        raise TimedOut("Stopped at the first checkpoint.")

    RunMonitor.save_checkpoint = save_and_stop
    os.environ["FANTOM_CHECKPOINT_SECONDS"] = "0"


def write(folder, names):
    folder.mkdir()
    os.chdir(folder)
    commands = {name: command for name, command in COMMANDS.items() if name in names}
    if "mill" in names:
        mill((0, 1), 0).to_csv("mill.csv", index=False)
    for name, (draw, order) in ASKED_ABOUT_ROWS.items():
        if name in names:
            draw((0, 1, 0), 0).to_csv(f"{name}.csv", index=False)
            draw(order, 1).to_csv(f"{name}_today.csv", index=False)
    labeller, draw = ("flawed", flawed) if "flawed" in names else ("default", pump)
    if any("dataset.path=pump.csv" in command for command in commands.values()):
        pump((0, 1), 0).to_csv("pump.csv", index=False)
    if "flawed" in names:
        flawed((0, 1), 0).to_csv("flawed.csv", index=False)
    draw((1, 0), 1).to_csv("today.csv", index=False)
    expected = {"commands": commands, "tables": {}}
    for name, command in commands.items():
        if name == "interrupted":
            interrupt_at_the_first_checkpoint()
        if main([*command, f"hydra.run.dir=runs/{name}"]) == 0:
            frames = load_result(f"runs/{name}").frames()
            expected["tables"][name] = {
                key: {"rows": len(frame), "types": frame.dtypes.astype(str).to_dict()}
                for key, frame in frames.items()
            }
    labelled = load_result(f"runs/{labeller}").label(pd.read_csv("today.csv"))
    labelled.regimes[["regime", "probability"]].to_csv("today_labels.csv", index=False)
    if "mill" in names:
        write_answers(load_result("runs/mill"))
    for name in {*ASKED_ABOUT_ROWS} & {*names}:
        write_row_answers(name, load_result(f"runs/{name}"), pd.read_csv(f"{name}_today.csv"))
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    # Logs name this machine's paths. The pages are large, and nothing reads them back.
    for log in Path("runs").glob("*/fantom.log"):
        log.unlink()
    for page in Path("runs").glob("*/report.html"):
        page.write_text("<!-- The page is left out of this test folder. -->\n")
    shutil.rmtree("outputs/runs", ignore_errors=True)


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2:] or COMMANDS)

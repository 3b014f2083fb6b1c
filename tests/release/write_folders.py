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


def write_answers(result):
    """What a program could ask of the model, and what this release answered."""
    mill((1, 0, 2), 1).to_csv("mill_today.csv", index=False)
    labelled = result.label(pd.read_csv("mill_today.csv"))
    labelled.regimes.drop(columns=["row", "time"]).to_csv("mill_labels.csv", index=False)
    effects = {k: result.effect("feed", "heat", steps=4, regime=k) for k in (0, 1)}
    pd.concat(effects, names=["regime", None]).droplevel(1).to_csv("mill_effects.csv")
    result.simulate(5000, do={"load": 1.0}).agg(["mean", "std"]).to_csv("mill_simulated.csv")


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
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    # Logs name this machine's paths. The pages are large, and nothing reads them back.
    for log in Path("runs").glob("*/fantom.log"):
        log.unlink()
    for page in Path("runs").glob("*/report.html"):
        page.write_text("<!-- The page is left out of this test folder. -->\n")
    shutil.rmtree("outputs/runs", ignore_errors=True)


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2:] or COMMANDS)

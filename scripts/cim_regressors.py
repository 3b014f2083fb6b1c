"""Compare the GCM test's regressors: false alarms, power and time, on simulated triples.

python scripts/cim_regressors.py
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from fantom_cli.methods.cim.gcm import REGRESSORS, GcmTest, centred_ranks

SUBJECTS, ALPHA, EFFECT = 2000, 0.01, 0.1

# How two causes drive both x and y, which are independent given them.
SHAPES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "linear": lambda u, v: u + v,
    "saturating": lambda u, v: 2 * np.tanh(3 * u) + v,
    "U-shaped": lambda u, v: u**2 + v,
    "product": lambda u, v: u * v,
}


def rejects(regressor: str, shape: str, effect: float, seed: int) -> bool:
    u, v, x_noise, y_noise = np.random.default_rng(seed).standard_normal((4, SUBJECTS))
    shared = SHAPES[shape](u, v)
    values = np.column_stack([shared + x_noise, shared + effect * x_noise + y_noise, u, v])
    return GcmTest(centred_ranks(values), regressor).p_values(0, 1, [(2, 3)])[0] < ALPHA


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=50)
    seeds = range(parser.parse_args().repeats)
    cases = [*((shape, 0.0) for shape in SHAPES), ("linear", EFFECT)]
    titles = " | ".join(f"{'Power' if effect else 'False alarms'}: {s}" for s, effect in cases)
    print(f"| Regressor | {titles} | CPU ms a test |\n" + "|---" * (len(cases) + 2) + "|")
    for regressor in REGRESSORS:
        rejects(regressor, "linear", 0, 0)  # imports are not part of the time
        started = time.process_time()
        with threadpool_limits(1):
            rates = [np.mean([rejects(regressor, *case, seed) for seed in seeds]) for case in cases]
        milliseconds = 1000 * (time.process_time() - started) / (len(cases) * len(seeds))
        print(f"| {regressor} | {' | '.join(f'{r:.2f}' for r in rates)} | {milliseconds:.0f} |")


if __name__ == "__main__":
    main()

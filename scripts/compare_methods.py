"""Print the comparison table of docs/methods.md: each method on two reference cases.

FANTOM_REFERENCE_DIR=<folder with cases/> python scripts/compare_methods.py [ROW ...]
"""

import argparse

from whole_run import case, print_header, print_row, whole_run

GIVEN = "known_regimes=true"
ROWS = {
    "fantom": ["method=fantom"],
    "fantom_paper": ["method=fantom_paper"],
    "fantom_paper_non_gaussian": ["method=fantom_paper_non_gaussian"],
    "rhino": ["method=rhino", GIVEN],
    "castor": ["method=castor"],
    "castor_nonlinear": ["method=castor", "method.linear=false"],
    "castor_nonlinear_given": ["method=castor", "method.linear=false", GIVEN],
    "dynotears": ["method=dynotears", GIVEN],
    "pcmci_plus": ["method=pcmci_plus", GIVEN],
    "pcmci_plus_rcot": ["method=pcmci_plus", "method.test=rcot", GIVEN],
    "varlingam": ["method=varlingam", GIVEN],
    "complete": ["method=complete", GIVEN],
    "cdnod": ["method=cdnod", GIVEN],
    "cdnod_rcit": ["method=cdnod", "method.test=rcit", GIVEN],
    "kcp": ["method=kcp"],
    "hmm": ["method=hmm"],
    "rpcmci": ["method=rpcmci", "n_regimes=2", "time_limit=30"],
}
SCORES = ("inst_f1", "lag_f1", "summary_f1", "regime_accuracy")
HEADER = "Method|Partition given|Regimes|Inst. F1|Lagged F1|Summary F1|Regime accuracy|CPU s"


def measure(data: list[str], overrides: list[str]) -> list[object]:
    """The cells after the method's name. The seconds are those of the whole command."""
    run, given = whole_run([*data, *overrides]), GIVEN in overrides
    scores = ["" if given and name == "regime_accuracy" else run.percent(name) for name in SCORES]
    count = run.metrics.get("n_regimes", run.status)
    return ["yes" if given else "no", count, *scores, f"{run.cpu_seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"from {', '.join(ROWS)}; by default all")
    parser.add_argument("--cases", nargs="+", default=["hetero_d10_k2", "sine_d10_k2"])
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}: choose from {', '.join(ROWS)}")
    for title, data in {name: case(name) for name in args.cases}.items():
        print(f"\n`{title}`")
        print_header(*HEADER.split("|"))
        for name in args.rows or ROWS:
            print_row(name, *measure(data, ROWS[name]))


if __name__ == "__main__":
    main()

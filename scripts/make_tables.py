"""Fit what the papers' tables lack, and write them to outputs/tables/. See docs/tables.md."""

import sys

from fantom_cli.cli import make_tables

if __name__ == "__main__":
    sys.exit(make_tables())

PYTHON ?= python3
SCALE ?= default
HARDWARE ?= auto
BIN := .venv/bin

.PHONY: install run test lint tables

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,optuna]'
	touch $@

run: install
	$(BIN)/fantom-run $(ARGS)

test: install
	$(BIN)/pytest -q -n 2 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

tables: install
	$(BIN)/python scripts/make_tables.py --scale $(SCALE) --hardware $(HARDWARE) $(ARGS)

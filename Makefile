PYTHON ?= python3
SCALE ?= default
HARDWARE ?= auto
BIN := .venv/bin
LOWEST ?= .venv-lowest

.PHONY: install run test test-lowest lint docs tables posterior benchmarks

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

run: install
	$(BIN)/fantom-run $(ARGS)

test: install
	$(BIN)/pytest -q -n 2 --dist worksteal $(ARGS)

# On Linux, the oldest PyTorch brings some gigabytes of CUDA libraries with it.
# The oldest MLflow fails with a SQLAlchemy newer than itself, which it does not rule out.
test-lowest:
	test -x $(LOWEST)/bin/python || $(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--editable . --requirements pyproject.toml --extra test 'sqlalchemy~=2.0.36'
	$(LOWEST)/bin/pytest -q $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

docs: install
	$(BIN)/python -m mkdocs build --strict

tables: install
	$(BIN)/python scripts/make_tables.py --scale $(SCALE) --hardware $(HARDWARE) $(ARGS)

# Simulates the prior and trains the shipped weights anew. If it is stopped, call it again.
posterior: install
	$(BIN)/python -m fantom_cli.methods.fantom.prior.training $(ARGS)

# The figures of docs/benchmarks.md. A reference script fails where a target is missed.
benchmarks: install
	test -d "$(FANTOM_REFERENCE_DIR)/bench"
	-$(BIN)/python "$(FANTOM_REFERENCE_DIR)/check_bench.py"
	-$(BIN)/python "$(FANTOM_REFERENCE_DIR)/check_cases.py"
	-for seed in 0 1 2 3; do $(BIN)/python "$(FANTOM_REFERENCE_DIR)/check_what_if.py" $$seed; done
	$(BIN)/python scripts/benchmark_accuracy.py intervals calibration
	$(BIN)/python scripts/benchmark_scores.py
	$(BIN)/python scripts/benchmark_answers.py

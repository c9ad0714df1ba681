PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test lint bench

# make run ARGS="--workspace ~/project"
run: $(VENV)/.has-local
	@$(BIN)/handrail chat $(ARGS)

test: $(VENV)/.has-dev
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-dev
	$(BIN)/python -m tests.benchmarks.rounds $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Handrail needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-local: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[local]'
	@touch $@

$(VENV)/.has-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[local,dev]'
	@touch $@ $(VENV)/.has-local

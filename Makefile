PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PEERS := $(VENV)/peers
TOOLS := $(VENV)/tools

NPM := npm --prefix web
PACKAGES := web/node_modules/.package-lock.json
MCP_CLIENT := tests/mcp/node_modules/.package-lock.json
NODE_RUNNERS := tests/suite/node/node_modules/.package-lock.json
CLIENT := web/dist/index.html
# Folders are listed too, so that removing a file counts as a change.
CLIENT_SOURCES := $(shell find web -mindepth 1 \( -name node_modules -o -name dist \) -prune -o -print)
# Empty without npm and Node.js 20.19 or later.
HAS_NODE := $(shell command -v npm >/dev/null && node --version | awk -F '[v.]' '$$2 * 100 + $$3 >= 2019')

.PHONY: run chat test lint lint-python lint-web generated bench soak soak-net soak-runs soak-sweeps fuzz

# make run ARGS="--workspace ~/project"
run: $(VENV)/.has-local $(if $(HAS_NODE),$(CLIENT))
	@$(BIN)/handrail serve --open $(ARGS)

chat: $(VENV)/.has-local
	@$(BIN)/handrail chat $(ARGS)

# Without Node.js, the tests that need it are skipped; but never in CI.
test: $(VENV)/.has-dev $(TOOLS)/.has-python $(if $(HAS_NODE)$(CI),$(CLIENT) $(MCP_CLIENT) $(NODE_RUNNERS) $(TOOLS)/bin/pnpm)
	$(if $(HAS_NODE)$(CI),$(NPM) test,@echo "The web client is not tested: it needs npm and Node.js 20.19 or later.")
	env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -n auto --maxprocesses 6 --dist worksteal $(ARGS)

lint: lint-python lint-web

lint-python: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-web: $(PACKAGES)
	$(NPM) run lint

generated: $(VENV)/.has-dev $(PACKAGES)
	$(BIN)/python -m handrail_server.http.api > docs/openapi.json
	$(BIN)/handrail schema > docs/workflow.schema.json
	$(NPM) run types
	$(BIN)/python -m tests.release.surface
	$(BIN)/python -m tests.corpus.table

bench: $(VENV)/.has-dev $(PEERS)/.has-peers
	$(BIN)/python -m tests.benchmarks.rounds --peers $(PEERS)/bin/python
	$(BIN)/python -m tests.benchmarks.opening
	$(BIN)/python -m tests.benchmarks.tokens
	$(BIN)/python -m tests.benchmarks.server
	$(BIN)/python -m tests.benchmarks.hook
	$(BIN)/python -m tests.benchmarks.sandbox
	$(BIN)/python -m tests.benchmarks.checkpoints
	$(BIN)/python -m tests.benchmarks.verify
	$(BIN)/python -m tests.benchmarks.tests_gate
	$(BIN)/python -m tests.benchmarks.steps --peers $(PEERS)/bin/python
	$(BIN)/python -m tests.benchmarks.waiting
	$(BIN)/python -m tests.benchmarks.stored
	$(BIN)/python -m tests.benchmarks.search
	$(BIN)/python -m tests.benchmarks.research
	$(BIN)/python -m tests.benchmarks.workers
	$(BIN)/python -m tests.benchmarks.editing
	$(BIN)/python -m tests.benchmarks.dragging

soak: soak-net soak-runs soak-sweeps fuzz

# make soak-net NET_ARGS="--seed 17 --sequences 500"
soak-net: $(VENV)/.has-dev
	$(BIN)/python -m tests.net $(NET_ARGS)

# SOAK_SEED=17 SOAK_SIZE=1 make soak-runs ARGS=chat-runs
soak-runs: $(VENV)/.has-dev
	$(BIN)/python -m tests.soak $(ARGS)

# The tests of which `make test` runs a share, at full length.
soak-sweeps: $(VENV)/.has-dev
	ARBITRARY_RUNS=1000 CRASH_STRIDE=1 FAULT_RUNS=100 CORPUS_STRIDE=1 $(BIN)/pytest --quiet -n auto tests/corpus \
		$(addprefix tests/scenarios/test_,arbitrary_agents.py arbitrary_engine.py crashes.py refund.py cluster_faults.py)

fuzz: $(VENV)/.has-soak
	$(BIN)/pytest --quiet -o tmp_path_retention_policy=failed tests/fuzz/limits.py tests/fuzz/floods.py
	$(BIN)/python -m tests.fuzz.readers
	$(BIN)/python -m tests.fuzz.api

$(PEERS)/.has-peers: tests/benchmarks/peers.txt | $(BIN)/pip
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	@touch $@

$(TOOLS)/.has-python: tests/support/toolchains.txt | $(BIN)/pip
	$(PYTHON) -m venv $(TOOLS)
	$(TOOLS)/bin/pip install --quiet --requirement $<
	@touch $@

$(TOOLS)/bin/pnpm: | $(TOOLS)/.has-python
	npm install --global --prefix $(TOOLS) --no-audit --no-fund pnpm@10

$(TOOLS)/actionlint: | $(TOOLS)/.has-python
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge actionlint shellcheck

$(CLIENT): $(PACKAGES) $(CLIENT_SOURCES)
	$(NPM) run build

$(PACKAGES): web/package-lock.json
	$(if $(HAS_NODE),,$(error The web client needs npm and Node.js 20.19 or later))
	$(NPM) ci --include=dev --no-audit --no-fund

$(MCP_CLIENT) $(NODE_RUNNERS): %/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci --ignore-scripts --include=dev --no-audit --no-fund

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Handrail needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-local: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[local,mcp,reports]'
	@touch $@

$(VENV)/.has-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[local,mcp,otel,postgres,reports,dev]'
	@touch $@ $(VENV)/.has-local

$(VENV)/.has-soak: $(VENV)/.has-dev
	$(BIN)/pip install --quiet --editable '.[soak]'
	@touch $@

PYTHON ?= python3
BIN := .venv/bin
UV := .tools/bin/uv
SYNCED := .venv/.synced
# Without cached bytecode, every process that a test starts compiles the whole source again.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help bench weeks setup test test-quick simulate lateness test-live lint format demo demo-services screenshots

help: ## List every task
	@awk -F ':.*## ' '/^[a-zA-Z0-9_-]+:.*## / {printf "  %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: $(SYNCED) ## Install the locked dependencies into .venv

test: setup ## Run the tests; ARGS="-k slack" passes options to pytest
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-quick: setup ## Run, in a minute, the tests that need no simulated BigQuery or other program
	$(BIN)/pytest -n 2 --dist loadfile --quick $(ARGS)

test-live: setup ## Test and measure real BigQuery, in throwaway datasets: PROJECT=…
	@test -n "$(PROJECT)" || { echo "Name a project: make test-live PROJECT=my-project" >&2; exit 2; }
	TABLEWATCH_LIVE_PROJECT="$(PROJECT)" $(BIN)/pytest $(ARGS) \
	  tests/shared/state/test_contract.py tests/detector/warehouse/test_contract.py; tests=$$?; \
	$(BIN)/python -u -m tests.live.probe "$(PROJECT)" $(if $(LOCATION),--location "$(LOCATION)") \
	  $(if $(WATCHED),--watched "$(WATCHED)") $(if $(MINUTES),--minutes "$(MINUTES)") && exit $$tests

lint: setup ## Check style, formatting, types and which package imports which
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup ## Sort imports and format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

simulate: setup ## Play seeded histories of faults; HISTORIES=, SEED= and WITHOUT= choose
	$(BIN)/python -m tests.simulation.run $(if $(HISTORIES),--histories $(HISTORIES)) \
	  $(if $(SEED),--seed $(SEED)) $(if $(WITHOUT),--without $(WITHOUT))

lateness: setup ## Show how late alerts are under load, in simulated time
	$(BIN)/python -m tests.simulation.lateness $(if $(HISTORIES),--histories $(HISTORIES))

bench: setup ## Measure speed and cost on stand-ins; ARGS="ticks --tables 1000", ARGS=--help
	$(BIN)/python -m benchmarks.scale $(ARGS)

weeks: setup ## Score five simulated weeks of a small team; SEEDS="1 2", ARGS=--messages
	$(BIN)/python -m benchmarks.weeks $(or $(SEEDS),1) $(ARGS)

demo: setup ## Play a short story through the pipeline, on stand-ins for BigQuery and Slack
	@$(BIN)/tablewatch demo

demo-services: setup ## Play it through the three services and Google's Pub/Sub emulator
	@$(BIN)/tablewatch demo --services

screenshots: setup ## Redraw docs/images from the demo's 90 days; needs Chromium
	$(BIN)/python -m tests.dashboard.screenshots
	$(BIN)/python -m tests.e2e.alert_picture

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "Tablewatch needs Python 3.11 or newer, but $(PYTHON) is: $$($(PYTHON) -V 2>&1)"; \
	  echo "Name another one, as in: make PYTHON=python3.12 $(MAKECMDGOALS)"; exit 1; } >&2
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv

$(SYNCED): pyproject.toml uv.lock | $(UV)
	@echo "Installing the locked dependencies into .venv"
	$(UV) sync --locked --all-extras --compile-bytecode --python .tools/bin/python --quiet
	@touch $@

-include infra/deploy.mk

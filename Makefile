# Each target sets up what it needs in .venv. Python 3.11 or later and make are all that is required.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-live test-frameworks test-previous format bench

demo: .venv/server.installed  ## Trace the example agent and serve the pages. ARGS=--live uses your own key.
	$(BIN)/spangate demo $(ARGS)

test: .venv/dev.installed  ## Lint, types and tests.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@# The tests start many processes, and some environments keep Python from saving what it compiles.
	$(BIN)/python -m compileall -q sdk collector evaluators dashboards cli examples tests/support
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-live: .venv/dev.installed .venv/model/installed  ## The four jobs on a real model. It downloads PyTorch and 270 MB of weights.
	$(BIN)/pytest tests/live/test_model.py $(ARGS)

test-frameworks: .venv/dev.installed .venv/frameworks/installed  ## The agents and the gunicorn application in examples/frameworks.
	$(BIN)/pytest tests/live/test_frameworks.py tests/live/test_gunicorn.py $(ARGS)

test-previous: .venv/previous/installed .venv/older/installed  ## The SDK, judges and model shadows on the two previous major versions of anthropic and openai.
	.venv/previous/bin/pytest -p tests.live.previous @tests/live/previous.args $(ARGS)
	.venv/older/bin/pytest -p tests.live.previous @tests/live/previous.args $(ARGS)

format: .venv/dev.installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: .venv/dev.installed  ## Everything in docs/performance.md, in about an hour. It installs the peers in .venv/peers.
	$(BIN)/python -m benchmarks.sdk_overhead
	$(BIN)/python -m benchmarks.ingest
	$(BIN)/python -m benchmarks.queries
	$(BIN)/python -m benchmarks.soak
	$(BIN)/python -m benchmarks.operations
	$(BIN)/python -m benchmarks.alerts
	$(BIN)/python -m benchmarks.faults
	$(BIN)/python -m benchmarks.gate_errors
	$(BIN)/python -m benchmarks.suites
	$(BIN)/python -m benchmarks.judges
	$(BIN)/python -m benchmarks.online
	$(BIN)/python -m benchmarks.quality
	$(BIN)/python -m benchmarks.launches

.venv/%/installed: tests/live/%.txt examples/frameworks/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv/%.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit("spangate needs Python 3.11 or later; try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing spangate[$*] into .venv. The first time takes a minute or two."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable ".[$*]"
	@touch $@

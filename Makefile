# The interpreter that .python-version names where there is one, else the default.
PYTHON ?= $(shell command -v python$(shell cat .python-version) || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/hierax compare maze --env-arg size=61 --methods landmarks ppo --seeds 1 \
		--steps 1000000 --stop-at-success 0.9 --out runs/demo
	$(BIN)/hierax report runs/demo/landmarks/seed-0

test: lint
	$(BIN)/pytest --numprocesses 2

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev .venv-peers/installed .venv-sb3/installed
	$(BIN)/python benchmarks/throughput.py .venv-peers/bin/python
	$(BIN)/python benchmarks/sweep.py
	.venv-sb3/bin/python examples/sb3_options.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@

# gymnax holds JAX and Gymnasium to older releases, so the peers cannot share hierax's environment.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@

.venv-sb3/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-sb3
	.venv-sb3/bin/python -m pip install --quiet --constraint constraints.txt --editable . stable-baselines3
	touch $@

PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint schema bench-setup

demo: .venv/.runtime
	cd models/fashion_lenet && ../../$(BIN)/caffepy run lenet.prototxt samples --top 2
	cd models/fashion_lenet && ../../$(BIN)/caffepy train demo_solver.prototxt

test: .venv/.dev
	$(BIN)/pytest -q

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python proto/generate.py --check

schema: .venv/.dev
	$(BIN)/python proto/generate.py

bench-setup: .venv/.bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*]'
	touch $@

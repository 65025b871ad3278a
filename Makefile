PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint schema bench-setup

demo: .venv/.runtime
	$(BIN)/caffepy run models/stripes/stripes.prototxt models/stripes/samples --top 2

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

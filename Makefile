PYTHON ?= python3
BIN := .venv/bin

# The extra for NVIDIA's libraries, which the tests use even without a GPU. There are none for macOS.
CUDA ?= $(if $(filter Darwin,$(shell uname)),,cuda13)
comma := ,

.PHONY: demo test test-gpu sanitize-gpu lint schema layer-list bench-setup

demo: .venv/.runtime
	cd models/fashion_lenet && ../../$(BIN)/caffepy run lenet.prototxt samples --top 2
	cd models/fashion_lenet && ../../$(BIN)/caffepy train demo_solver.prototxt

test: .venv/.dev
	$(BIN)/pytest -q

test-gpu: .venv/.dev
	$(BIN)/pytest -q -m gpu

sanitize-gpu: .venv/.dev
	compute-sanitizer --error-exitcode 1 $(BIN)/pytest -q -m gpu tests/test_gpu_training.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python proto/generate.py --check
	$(BIN)/python docs/list_layers.py --check

schema: .venv/.dev
	$(BIN)/python proto/generate.py

layer-list: .venv/.dev
	$(BIN)/python docs/list_layers.py

bench-setup: .venv/.bench

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[$*$(if $(CUDA),$(comma)$(CUDA))]'
	touch $@

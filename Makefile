PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses auto

.PHONY: demo docs test test-slow lint wheel

demo: .venv/.base
	$(BIN)/longcast demo --out out/demo

test: .venv/.test
	$(PYTEST) --dist loadfile -m "not slow"

test-slow: .venv/.test
	$(PYTEST) -m slow

docs: .venv/.base
	$(BIN)/python docs/generate_reference.py

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel: .venv/.test
	$(BIN)/python -m build --outdir dist . >/dev/null

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) torch==2.13.0 --editable ".[test,lint]"
	touch $@ .venv/.base

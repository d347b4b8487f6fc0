PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint lowest keys baseline

demo: .venv/.installed
	@$(BIN)/tracetruth demo

# One BLAS thread each, since the tests already run on every core.
test: .venv/.installed
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests on the lowest versions that pyproject.toml allows.
lowest:
	PYTHON=$(PYTHON) tests/lowest-versions

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# After a change that is meant to move the exam or the diagnosis.
keys: .venv/.installed
	$(BIN)/python -m tracetruth.ground_truth.stored_keys

baseline: .venv/.installed
	$(BIN)/tracetruth bench ci --baseline .ci/baseline.json --update-baseline --out build/baseline --force

PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test bench

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	rm -rf demo
	$(BIN)/mammocast phantom -o demo/exams --patients 1 --cancer-fraction 1
	$(BIN)/mammocast predict demo/exams -o demo/results

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

bench: install
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

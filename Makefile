PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test bench starter

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	rm -rf demo
	$(BIN)/mammocast phantom -o demo/exams --patients 1 --cancer-fraction 1
	$(BIN)/mammocast predict demo/exams -o demo/results --risk-model phantom-risk

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest

# DATA holds the public sets, as docs/models.md describes.
DATA ?= ../shared/data
starter: install
	$(BIN)/python recipes/starter_tables.py $(DATA) build/tables
	$(BIN)/torchrun --standalone --nproc-per-node 2 -m mammocast train detector \
		$(DATA)/cbis-ddsm-mass $(DATA)/mini-mias $(DATA)/bcs-dbt-slices build/tables/cdd-cesm build/tables/bcs-dbt-normal \
		--settings recipes/starter.toml -o build/starter

bench: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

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
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

# DATA holds the public sets, as docs/models.md describes.
DATA ?= ../shared/data
TRAIN := $(BIN)/torchrun --standalone --nproc-per-node 2 -m mammocast train detector \
	$(DATA)/cbis-ddsm-mass $(DATA)/mini-mias $(DATA)/bcs-dbt-slices
NORMAL := build/tables/bcs-dbt-normal

starter: install
	$(BIN)/python recipes/starter_tables.py $(DATA) build/tables
	test -d build/first || $(TRAIN) build/tables/unlabelled/cdd-cesm $(NORMAL) --seed 0 -o build/first
	test -d build/second || $(TRAIN) build/tables/largest/cdd-cesm $(NORMAL) --seed 1 -o build/second
	test -d build/first-round || $(BIN)/python recipes/join_detectors.py build/first build/second build/first-round
	$(TRAIN) build/tables/skinless/cdd-cesm $(NORMAL) --seed 2 -o build/starter \
		--init build/first-round --settings recipes/starter.toml

bench: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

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
SETS := $(DATA)/cbis-ddsm-mass $(DATA)/mini-mias $(DATA)/bcs-dbt-slices
NORMAL := build/tables/bcs-dbt-normal
TRAIN := $(BIN)/torchrun --standalone --nproc-per-node 2 -m mammocast train detector $(SETS)

starter: install
	$(BIN)/python recipes/starter_tables.py $(DATA) build/tables
	test -d build/first || $(TRAIN) build/tables/unlabelled/cdd-cesm $(NORMAL) --settings recipes/starter.toml -o build/first
	test -d build/second || $(TRAIN) build/tables/largest/cdd-cesm $(NORMAL) --seed 1 -o build/second
	test -d build/tuned || $(TRAIN) build/tables/skinless/cdd-cesm $(NORMAL) --seed 3 --init build/second \
		--settings recipes/starter_tuning.toml -o build/tuned
	$(BIN)/python recipes/join_detectors.py build/first build/tuned --cohorts $(SETS) build/tables/unlabelled/cdd-cesm \
		--settings recipes/starter.toml -o build/starter

bench: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

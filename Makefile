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

# DATA holds the public sets, as docs/models.md describes. `make starter` resumes if it is stopped.
DATA ?= ../shared/data
SETS := cbis-ddsm-mass mini-mias dmid cdd-cesm bcs-dbt-slices bcs-dbt-normal
# Keep freed memory, and the kernels that were compiled for each picture size, from one step to the next.
REUSE := MALLOC_MMAP_THRESHOLD_=4000000000 MALLOC_TRIM_THRESHOLD_=4000000000 ONEDNN_PRIMITIVE_CACHE_CAPACITY=60000

starter: build/starter

build/tables/written: recipes/starter_tables.py | install
	$(BIN)/python recipes/starter_tables.py $(DATA) build/tables
	touch $@

build/starter: | build/tables/written
	$(REUSE) $(BIN)/python -m mammocast train detector $(addprefix build/tables/,$(SETS)) \
		--settings recipes/starter.toml -o $@

bench: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

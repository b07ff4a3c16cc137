# Ray has no build for a later Python yet.
VERSION := $(shell cat .python-version)
ifeq ($(OS),Windows_NT)
PYTHON ?= py -$(VERSION)
BIN := .venv/Scripts
else
PYTHON ?= python$(VERSION)
BIN := .venv/bin
endif
# Where `make demo` finds PyTorch without CUDA. Set it to a mirror, or to nothing for the usual build.
TORCH_CPU_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: install demo test bench starter

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed-for-demo

.venv/installed-for-demo: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python recipes/cpu_torch.py $(TORCH_CPU_INDEX)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

demo: .venv/installed-for-demo
	rm -rf demo
	$(BIN)/mammocast phantom -o demo/exams --patients 1 --cancer-fraction 1
	$(BIN)/mammocast predict demo/exams -o demo/results --risk-model phantom-risk

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest --numprocesses 2 --dist loadfile

include recipes/starter.mk

bench: install
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

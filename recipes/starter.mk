# Trains a successor to the bundled detector, and needs a GPU.
# DATA holds the public sets, as docs/models.md describes. `make starter` resumes if it is stopped.
DATA ?= ../shared/data
SETS := cbis-ddsm-mass mini-mias dmid cdd-cesm bcs-dbt-slices
# Keep freed memory, and the kernels that were compiled for each picture size, from one step to the next.
REUSE := MALLOC_MMAP_THRESHOLD_=4000000000 MALLOC_TRIM_THRESHOLD_=4000000000 ONEDNN_PRIMITIVE_CACHE_CAPACITY=60000

starter: build/starter

build/tables/written: recipes/starter_tables.py | install
	$(BIN)/python recipes/starter_tables.py $(DATA) build/tables
	touch $@

build/starter: | build/tables/written
	$(REUSE) $(BIN)/python -m mammocast train detector $(addprefix build/tables/,$(SETS)) \
		--settings recipes/starter.toml -o $@

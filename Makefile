PYTHON ?= python3
BIN := .venv/bin

.PHONY: install pynq quickstart test test-slow test-lowest test-sycl lint docs

install: .venv/installed

# torch goes in first and by its exact release, so that pip takes a CPU build where it can find one.
# Otherwise it brings gigabytes of CUDA: add PyTorch's CPU index to pip's to avoid that.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# The Python and the NumPy of a PYNQ board, in which a test runs a bundle's host code.
pynq: install
	test -x .venv/pynq/bin/python || \
		micromamba create --quiet --yes --prefix "$(CURDIR)/.venv/pynq" --channel conda-forge python=3.10 numpy=1.21

quickstart: install
	$(BIN)/trackfpga run configs/quickstart.yaml

# Each test file stays on one worker, so that its compiled benches and trained runs are made once.
PYTEST = OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= XDG_CACHE_HOME="$(CURDIR)/.test_cache" \
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder

test: install
	$(PYTEST)

test-slow: install
	$(PYTEST) -m slow

# Each dependency at the lowest version that pyproject.toml allows, in an environment of its own.
# torch is the exception, for the reason above; `make test-lowest TORCH=torch==2.6.0` takes its lowest too.
TORCH ?= torch==2.13.0
LOWEST := .venv/lowest/bin
LOWEST_TESTS ?= config ingest_tables ingest_root run_folder stored keeping batch shipped commands report \
	studies collisions transformer own_network
test-lowest:
	$(PYTHON) -m venv --clear .venv/lowest
	$(LOWEST)/pip install --quiet --no-deps uv $(TORCH)
	$(LOWEST)/uv pip install --quiet --python $(LOWEST)/python --resolution lowest-direct --only-binary :all: \
		--requirements pyproject.toml --extra all
	$(LOWEST)/uv pip install --quiet --python $(LOWEST)/python --editable . hypothesis playwright pytest
	OMP_NUM_THREADS=1 XDG_CACHE_HOME="$(CURDIR)/.venv/lowest/cache" $(LOWEST)/pytest -m 'not sycl' \
		$(patsubst %,tests/test_%.py,$(LOWEST_TESTS))

# DPC++ is 3 GB, so it has a target of its own. An icpx on PATH is used if there is one.
test-sycl: install
	command -v icpx || test -x .dpcpp/bin/icpx || \
		micromamba create --yes --prefix "$(CURDIR)/.dpcpp" --channel conda-forge dpcpp_linux-64=2025.3
	PATH="$$PATH:$(CURDIR)/.dpcpp/bin" XDG_CACHE_HOME="$(CURDIR)/.test_cache" $(BIN)/pytest -m sycl tests

docs: install
	$(BIN)/mkdocs build --strict

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

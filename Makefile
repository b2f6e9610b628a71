PYTHON_VERSION := $(shell cat .python-version)
# uv, where it is installed, downloads an interpreter that is missing.
PYTHON ?= $(shell python$(PYTHON_VERSION) -c "import sys; print(sys.executable)" 2>/dev/null \
	|| uv run --no-project --python $(PYTHON_VERSION) python -c "import sys; print(sys.executable)" 2>/dev/null)
MISSING_PYTHON := Python $(PYTHON_VERSION) was not found. Install it from https://www.python.org/downloads/, \
	or install uv (https://docs.astral.sh/uv/), which downloads it. PYTHON=/path/to/python selects an interpreter
BIN := .venv/bin

.PHONY: demo test test-unit lint docs benchmark gpu-check install

demo: install
	$(BIN)/guidegan demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

test-unit: install
	$(MAKE) test ARGS="--ignore tests/integration --ignore tests/gpu"

docs: install
	$(BIN)/python scripts/generate_configuration_reference.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

benchmark: install
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/python -m benchmarks $(ARGS)

gpu-check: install
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'There is no GPU here.'"
	$(BIN)/pytest -q tests/gpu
	$(MAKE) benchmark ARGS="--device cuda"

install: .venv/installed

.venv/pyvenv.cfg: .python-version
	"$(or $(PYTHON),$(error $(MISSING_PYTHON)))" -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# DGL and GraKeL are at their best on 3.11, and absent after 3.12.
PYTHON ?= $(shell for p in python3.11 python3.12 python3; do $$p -c "" 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
# `install.py PURPOSE` leaves this file, followed by each purpose that it has installed for.
READY_FOR := .venv/.ready-
READY := $(READY_FOR)test
# In their own order, the long browser files start first, and short ones fill the end.
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
QUICK := tests/model tests/engine tests/evaluation tests/data/readers tests/runs/test_run.py

.PHONY: dashboard test test-all quick setup lab bundle marks formgrader notebooks docs engine lint bench gpu results

dashboard: $(READY_FOR)dashboard
	$(BIN)/u2gnn-lab dashboard

test: $(READY)
	$(PYTEST) -m "not slow"

test-all: $(READY)
	$(PYTEST)

quick: $(READY)
	$(PYTEST) $(QUICK)

setup: $(READY)

# It serves the whole project, so that the notebooks' links to the manual and the source open.
lab: $(READY_FOR)lab
	$(BIN)/jupyter lab --LabApp.app_settings_dir=notebooks/.lab --LabApp.default_url=/lab/tree/notebooks/README.md

bundle: $(READY_FOR)teaching
	$(BIN)/python -m notebooks.teaching bundle

marks: $(READY_FOR)teaching
	$(BIN)/python -m notebooks.teaching marks "$(ASSIGNMENT)" "$(FROM)" $(if $(TIMEOUT),--timeout $(TIMEOUT))

formgrader: $(READY_FOR)teaching
	$(BIN)/python -m notebooks.teaching formgrader

notebooks: $(READY)
	$(BIN)/python -m notebooks.teaching assignments
	$(BIN)/python notebooks/refresh.py

docs: $(READY)
	$(BIN)/python docs/reference.py

# After an edit that the engine should go on standing in for: compare the two, and note the source.
engine: $(READY)
	$(PYTEST) tests/engine -k "not gets_the_engine"
	$(BIN)/python -c "from u2gnn_lab import engine; engine.note_source()"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks.default
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.inputs
	$(BIN)/python -m benchmarks.limits
	$(BIN)/python -m benchmarks.dashboard

results: $(READY)
	$(BIN)/python -m benchmarks.results

# Installs nothing: it uses the Python that already has torch with CUDA.
gpu: GPU_PYTHON ?= $(if $(wildcard $(READY)),$(BIN)/python,python3)
gpu:
	$(GPU_PYTHON) -c "import sys, torch; sys.exit(not torch.cuda.is_available() and 'torch finds no GPU')"
	$(GPU_PYTHON) -m pytest tests/gpu/test_training.py
	$(GPU_PYTHON) -m benchmarks.default --device cuda
	$(GPU_PYTHON) -m benchmarks.training --device cuda

$(READY_FOR)%: pyproject.toml constraints.txt
	$(or $(PYTHON),$(error No Python was found. Install Python 3.11 or 3.12)) install.py $*

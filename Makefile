PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

.PHONY: install demo test quick lint pin

install: .venv/installed

$(UV):
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/dev.txt uv

.venv/installed: pyproject.toml requirements/dev.txt | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode \
		--requirement requirements/dev.txt --editable .
	touch $@

demo: install
	deploy/ready-base.sh
	$(BIN)/python examples/demo.py

test: install
	deploy/ready-base.sh
	$(PYTEST)

quick: install
	$(PYTEST) -q -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Run this after changing a dependency in pyproject.toml or an environment's recipe.
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
RECIPES := sandbox/evalmill_sandbox/recipes
pin: | $(UV)
	$(COMPILE) pyproject.toml --extra dev --output-file requirements/dev.txt
	$(COMPILE) pyproject.toml --constraint requirements/dev.txt --output-file requirements/runtime.txt
	$(UV) pip compile --quiet --python-version 3.10 --python-platform x86_64-manylinux_2_28 \
		--no-header --no-annotate $(RECIPES)/bigcodebench.in --output-file $(RECIPES)/bigcodebench.txt

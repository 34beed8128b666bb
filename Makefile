PYTHON ?= python3
BIN := .venv/bin
LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate

.PHONY: demo test lint bench lock

demo: .venv/installed
	$(BIN)/orchestra fill examples/handbook examples/customer.xlsx -o filled.xlsx --report review.html

# Most tests wait on other processes, so more of them run at once than there are cores.
test: lint
	$(BIN)/pytest -q -n 3 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About an hour and a half. BENCH="slots scale --runs 1" picks measures.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(BENCH)

lock: .venv/installed-dev
	$(LOCK) --group build -o requirements.txt
	$(LOCK) --group build --extra dev -c requirements.txt -o requirements-dev.txt

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Orchestra needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --require-hashes -r requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install --quiet --require-hashes -r requirements-dev.txt
	touch $@

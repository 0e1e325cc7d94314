# Each target sets up what it needs in .venv. Choose an interpreter with `make PYTHON=...`.
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo install test lint papers-mga papers-eadrm

demo: install
	$(BIN)/skerry fit examples/pathway/problem.toml --seed 1 --workers 2 --out $(DEMO)
	$(BIN)/skerry analyze $(DEMO) --profiles --bootstrap 40 --leave-out --workers 0
	$(BIN)/skerry report $(DEMO)

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

papers-mga papers-eadrm: papers-%: install
	$(BIN)/python -m benchmarks.papers.$* $(OPTIONS)

$(BIN)/pip:
	$(or $(PYTHON),$(error skerry needs Python 3.11 or later; name one with PYTHON=...)) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

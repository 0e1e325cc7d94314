# Each target sets up what it needs in .venv. Choose an interpreter with `make PYTHON=...`.
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt
LOWEST := .venv-lowest
VENV = $(or $(PYTHON),$(error skerry needs Python 3.11 or later; name one with PYTHON=...)) -m venv
DEMO := runs/demo-$(shell date +%Y%m%d-%H%M%S)

# Container images often set this. Every process that a test starts would then compile skerry again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-lowest lint papers-mga papers-eadrm

demo: install
	$(BIN)/skerry fit examples/pathway/problem.toml --seed 1 --workers 2 --out $(DEMO)
	$(BIN)/skerry analyze $(DEMO) --profiles --bootstrap 40 --leave-out --workers 0
	$(BIN)/skerry report $(DEMO)

install: .venv/installed

# Each file's tests stay in one process, since they share browsers, services and Ray clusters.
# Tests of those often wait, so there is one more process than cores.
test: .venv/installed-dev
	$(BIN)/python -m pytest --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) \
		--maxprocesses 4 --dist loadfile --no-loadscope-reorder

# The same tests, with each library at the lowest version that pyproject.toml allows.
# Those versions have wheels for Python 3.11. OPTIONS go to pytest.
test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/python -m pytest $(OPTIONS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

papers-mga papers-eadrm: papers-%: install
	$(BIN)/python -m benchmarks.papers.$* $(OPTIONS)

$(BIN)/pip:
	$(VENV) .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/installed

$(LOWEST)/installed: pyproject.toml
	test -x $(LOWEST)/bin/pip || $(VENV) $(LOWEST)
	grep -oE '"[A-Za-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/"//; s/>=/==/' > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/python -m pip install --disable-pip-version-check \
		--constraint $(LOWEST)/bounds.txt --editable '.[dev]'
	touch $@

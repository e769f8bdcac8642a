# Any version will do: it only installs uv, where uv is not on the PATH.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CONCRETE := $(BIN)/concrete
LOCAL_UV := .venv-uv/bin/uv
UV := $(or $(shell command -v uv),$(LOCAL_UV))
INSTALL = $(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt
# The extras that `make test` installs; add torch to test the networks too.
EXTRAS ?= dev

ifneq ($(wildcard ../shared/data),)
export CONCRETE_DATA ?= $(abspath ../shared/data)
endif

.PHONY: demo install install-dev test test-studies lint schema bench general-model

demo: install
	$(CONCRETE) run configs/quickstart.yaml

install: $(VENV)/installed

install-dev: $(VENV)/installed-$(EXTRAS)

test: install-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-studies: install-dev
	$(BIN)/pytest -m study

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schema: install
	$(CONCRETE) schema > configs/config.schema.json

# Rewrites pretrained.json from the public tables.
general-model: install
	$(BIN)/python -m concrete_lab.models.estimators.general.public_tables

bench: install-dev
	UV=$(abspath $(UV)) $(BIN)/python -m benchmarks $(CASES)

$(LOCAL_UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet --constraint constraints.txt uv

# uv finds the Python of .python-version on this machine, or downloads it.
$(VENV)/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --seed $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg $(UV)
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q cli experiments
	touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg $(UV)
	$(INSTALL) --editable ".[$*]"
	$(BIN)/python -m compileall -q cli experiments
	touch $@ $(VENV)/installed

include tables.mk

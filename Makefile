PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -n auto --dist worksteal

.PHONY: demo test exhaustive lint bench

$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e ".[cpu,dev]"
	touch $@

demo: $(VENV)/installed
	$(BIN)/spirkit demo $(ARGS)

test: $(VENV)/installed
	$(PYTEST) $(ARGS)

exhaustive: $(VENV)/installed
	$(PYTEST) -m exhaustive $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed
	$(BIN)/python -m pip install --quiet opencv-python-headless
	$(BIN)/spirkit bench $(ARGS)

# Needs only Python and make. Each target builds .venv if it has to.
# python3 may be newer than TensorFlow supports, so the version in .python-version comes first.
PYTHON ?= $(or $(shell command -v python$(shell cat .python-version)),python3)
VENV ?= .venv
BIN := $(VENV)/bin
DEMO := runs/demo

.PHONY: demo test test-all lint

$(VENV)/installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(VENV)/installed
	rm -rf $(DEMO)
	$(BIN)/squad-tf prepare --train pipelines/demo/train.csv --dev pipelines/demo/dev.csv --out $(DEMO)/data
	$(BIN)/squad-tf train --data $(DEMO)/data --init shipped --out $(DEMO)/run >/dev/null
	$(BIN)/squad-tf predict --reader $(DEMO)/run --input pipelines/demo/dev.csv --out $(DEMO)/predictions.json
	$(BIN)/squad-tf evaluate --input pipelines/demo/dev.csv --predictions $(DEMO)/predictions.json
	$(BIN)/squad-tf export --reader $(DEMO)/run --out $(DEMO)/export
	$(BIN)/squad-tf answer --reader $(DEMO)/export --question 'When does the ferry leave?' \
		--context 'The harbour opens at dawn. The ferry leaves at noon.'

test: $(VENV)/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile -m 'not slow'

test-all: $(VENV)/installed
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

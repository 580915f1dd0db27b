PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SOURCES := Cargo.toml Cargo.lock $(shell find src -name '*.rs')

.PHONY: demo test lint bench build

demo: build
	$(BIN)/labelfield demo

test: build
	cargo test --locked
	$(BIN)/python -m pytest

lint: build
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --all-features -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

bench: build
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python benches/peers.py
	$(BIN)/python benches/papers.py

build: $(VENV)/built

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# An editable release build: Python changes need no rebuild.
$(VENV)/built: pyproject.toml $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

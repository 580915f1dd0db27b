PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
SOURCES := Cargo.toml Cargo.lock $(shell find src -name '*.rs')

.PHONY: demo test lint dist check-wheel bench build

demo: build
	$(BIN)/labelfield demo

test: build
	cargo test --locked --workspace
	$(BIN)/python -m pytest

lint: build
	cargo fmt --all --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest labelfield._core --mypy-config-file pyproject.toml --allowlist tests/stubtest.txt

# The wheel is built as the editable install was, so that Cargo has nothing to compile.
dist: build
	rm -rf dist
	$(PIP) wheel --no-deps --wheel-dir dist .
	$(BIN)/maturin sdist --out dist

# Installs the wheel in a clean environment outside the checkout, and runs the demo there.
check-wheel: dist
	set -e; wheel=$$(ls "$$PWD"/dist/*-abi3-*.whl); clean=$$(mktemp -d); trap 'rm -rf "$$clean"' EXIT; \
	$(BIN)/python -m venv "$$clean"; cd "$$clean"; unset PYTHONPATH; \
	bin/pip install --quiet --disable-pip-version-check --no-compile "$$wheel[demo]"; \
	ls lib/*/site-packages/labelfield/py.typed lib/*/site-packages/labelfield/_core.pyi; \
	bin/labelfield demo

bench: build
	$(PIP) install --editable '.[bench]'
	$(BIN)/python benches/peers.py
	$(BIN)/python benches/papers.py

build: $(VENV)/built

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# An editable release build: Python changes need no rebuild.
$(VENV)/built: pyproject.toml $(SOURCES) | $(BIN)/python
	$(PIP) install --editable '.[dev]'
	touch $@

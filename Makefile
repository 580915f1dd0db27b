PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
SOURCES := Cargo.toml Cargo.lock $(shell find src -name '*.rs')

.PHONY: demo test lint docs pictures dist check-wheel test-newest test-oldest bench build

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
	$(BIN)/python docs/site/check_docstrings.py

docs: build
	rm -rf target/manual target/site
	mkdir -p target/manual
	cp -R README.md CHANGELOG.md LICENSE-* docs examples docs/site/* target/manual
	$(BIN)/python -m sphinx -q -W --keep-going -d target/manual/.doctrees target/manual target/site
	@echo "Open target/site/index.html"

pictures: build
	$(BIN)/python docs/site/draw_pictures.py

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

# These run the Python tests from that one wheel, on other releases of Python and of each package.
TESTS ?= tests
UV := $(BIN)/uv --quiet
WHEEL = "$$(ls dist/*-abi3-*.whl)[test]"

# conda-forge has the newest Python. Without micromamba, uv fetches one.
test-newest: dist
	rm -rf target/newest
	if command -v micromamba; then micromamba create --quiet --yes --prefix $(abspath target/newest) --channel conda-forge python; \
	else $(UV) venv --managed-python --python cpython target/newest; fi
	$(UV) pip install --python target/newest --only-binary :all: $(WHEEL)
	target/newest/bin/python -m pytest $(TESTS)

# Old releases warn of one another's deprecated names.
test-oldest: dist
	$(UV) venv --clear --python 3.11 target/oldest
	$(UV) pip install --python target/oldest --only-binary :all: --resolution lowest-direct --requirements pyproject.toml --extra test
	$(UV) pip install --python target/oldest --no-deps $(WHEEL)
	target/oldest/bin/python -m pytest -W ignore::DeprecationWarning $(TESTS)

bench: build
	$(PIP) install --editable '.[bench]'
	$(BIN)/python benches/peers.py

build: $(VENV)/built

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# An editable release build: Python changes need no rebuild.
$(VENV)/built: pyproject.toml $(SOURCES) | $(BIN)/python
	$(PIP) install --editable '.[dev]'
	touch $@

# Each target sets up what it needs in .venv. Python 3.10+, a C++17 compiler and make are enough.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
INSTALL := PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) install --no-build-isolation \
	--config-settings build-dir=build/core
SOURCES := pyproject.toml CMakeLists.txt \
	$(shell find cpp python -type f ! -name '*.pyc' ! -name '*.so')

.PHONY: demo test test-slow lint format sanitize bench clean

demo: .venv/installed
	$(BIN)/mlpselect demo

test: .venv/extra-test
	$(BIN)/python -m pytest -n 2 -m "not slow"

test-slow: .venv/extra-test
	$(BIN)/python -m pytest -n 2 --dist loadgroup -m slow

lint: .venv/extra-test .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports
	find cpp bench -name '*.[ch]pp' | xargs $(BIN)/clang-format --dry-run --Werror

format: .venv/extra-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	find cpp bench -name '*.[ch]pp' | xargs $(BIN)/clang-format -i

sanitize: .venv/extra-test
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/sanitize $(MODE)

# Variables that pin OpenBLAS to older kernels would slow the NumPy baseline.
bench: .venv/extra-test
	bench/install-peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python bench/speed.py
	$(BIN)/python bench/against_release.py --seeds 2

clean:
	rm -rf .venv build

# The build tools stay installed and the build folder is kept, so the core is compiled only when
# it changes.
.venv/tools: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) install scikit-build-core pybind11 cmake ninja \
		"eigency==5.0.1.1; platform_machine != 'aarch64'"
	touch $@

.venv/installed: .venv/tools $(SOURCES)
	@echo "Building mlpselect. The first time, this takes a few minutes."
	$(INSTALL) .
	touch $@

.venv/extra-%: .venv/tools | .venv/installed
	$(INSTALL) ".[$*]"
	touch $@

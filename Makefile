# `make demo` and `make test` set up all that they need, in .venv and build/. They ask only for
# Python 3.10 or later, a C++20 compiler and, for the GPU part, nvcc.

PYTHON ?= python3
# "default" builds the GPU part if nvcc is found; "cpu" never does.
PRESET ?= default
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
BENCH_FLAGS ?=
LINT_JOBS ?= 2

VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
export CMAKE_PREFIX_PATH := $(CURDIR)/$(VENV)/googletest/usr:$(CMAKE_PREFIX_PATH)

CXX_FILES = $(shell find include src tests -name '*.h' -o -name '*.hpp' -o -name '*.c' \
	-o -name '*.cpp' -o -name '*.cuh' -o -name '*.cu')

.PHONY: build demo test test-cpp test-python bench lint lint-cpp lint-python format clean
.NOTPARALLEL:  # the targets share one environment and one build folder

build: $(VENV)/has-build
	$(BIN)/cmake --preset $(PRESET) -DISOBOOST_TESTS=OFF $(CMAKE_FLAGS)
	$(BIN)/cmake --build --preset $(PRESET)
	$(BIN)/cmake -E copy_if_different build/$(PRESET)/libisoboost.so python/isoboost/

demo: build $(VENV)/has-demo
	$(BIN)/python examples/flight_delays.py

test: test-cpp test-python

test-cpp: build
	@if ci/get-googletest $(VENV)/googletest; then set -ex; \
		$(BIN)/cmake --preset $(PRESET) $(CMAKE_FLAGS); \
		$(BIN)/cmake --build --preset $(PRESET); \
		$(BIN)/ctest --test-dir build/$(PRESET) --output-on-failure; \
	fi

test-python: build $(VENV)/has-test
	$(BIN)/python -m pytest -q $(PYTEST_FLAGS)

bench: build $(VENV)/has-test
	$(BIN)/python bench/run.py $(BENCH_FLAGS)

lint: lint-python lint-cpp

lint-python: $(VENV)/has-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

# clang-tidy reads the CPU build alone, since few releases of clang can parse current CUDA.
lint-cpp: $(VENV)/has-build
	@echo clang-format; clang-format --dry-run --Werror $(CXX_FILES)
	ci/get-googletest $(VENV)/googletest
	$(BIN)/cmake --preset cpu $(CMAKE_FLAGS)
	find src tests -name '*.cpp' | xargs -n 1 -P $(LINT_JOBS) clang-tidy --quiet -p build/cpu

format: $(VENV)/has-lint
	@clang-format -i $(CXX_FILES)
	$(BIN)/ruff format .

clean:
	rm -rf build $(VENV) python/isoboost/libisoboost.so

# The .pth file lets the environment import the package from this checkout.
$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	echo "$(CURDIR)/python" > "$$($(BIN)/python -c \
		'import sysconfig; print(sysconfig.get_path("purelib"))')/isoboost.pth"
	touch $@

# One stamp for each dependency group of pyproject.toml.
$(VENV)/has-%: pyproject.toml | $(VENV)/ready
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

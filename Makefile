# `make demo` and `make test` set up all that they need, in .venv and build/. They ask only for
# Python 3.10 or later, a C++20 compiler and, for the GPU part, nvcc.

PYTHON ?= python3
# "default" builds the GPU part if nvcc is found; "cpu" never does.
PRESET ?= default
CMAKE_FLAGS ?=
PYTEST_FLAGS ?=
BENCH_FLAGS ?=
FUZZ_FLAGS ?=
LINT_JOBS ?= 2
# Machine code also runs on later cards of its major version. The last brings PTX for all after it.
WHEEL_ARCHITECTURES ?= 70-real 80-real 90-real 100-real 120

VENV := .venv
BIN := $(VENV)/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
export CMAKE_PREFIX_PATH := $(CURDIR)/$(VENV)/googletest/usr:$(CMAKE_PREFIX_PATH)

CXX_FILES = $(shell find examples include src tests -name '*.h' -o -name '*.hpp' -o -name '*.c' \
	-o -name '*.cpp' -o -name '*.cuh' -o -name '*.cu')

.PHONY: build build-tests demo test test-cpp test-python test-examples test-source-installs \
	test-separate-build test-aarch64 test-fuzz test-neighbours wheel artefacts sdist bench docs \
	wheel-windows wheel-aarch64 manual test-browser lint lint-cpp \
	lint-includes lint-python format clean
.NOTPARALLEL:  # the targets share one environment and one build folder

build: $(VENV)/has-build
	$(BIN)/cmake --preset $(PRESET) -DISOBOOST_TESTS=OFF $(CMAKE_FLAGS)
	$(BIN)/cmake --build --preset $(PRESET)
	$(BIN)/cmake -E copy_if_different build/$(PRESET)/libisoboost.so python/isoboost/

demo: build $(VENV)/has-demo
	$(BIN)/python examples/flight_delays.py build/flights.csv
	$(BIN)/python -m isoboost train build/flights.csv --target late --max_depth 8 --rounds 200 \
		--output build/flights.json

test: test-cpp test-python test-examples

build-tests: $(VENV)/has-build
	ci/get-googletest $(VENV)/googletest
	$(BIN)/cmake --preset $(PRESET) $(CMAKE_FLAGS)
	$(BIN)/cmake --build --preset $(PRESET)

test-cpp: build-tests
	$(BIN)/ctest --test-dir build/$(PRESET) --output-on-failure
	@sed -n '/^[0-9]* skipped, /p' build/$(PRESET)/Testing/Temporary/LastTest.log

test-python: build $(VENV)/has-test
	$(BIN)/python -m pytest -q $(PYTEST_FLAGS)

test-examples: build $(VENV)/has-test
	ISOBOOST_BUILD=build/$(PRESET) $(BIN)/python -m pytest -q tests/installs/test_cmake_package.py

test-browser: build manual $(VENV)/has-browser
	$(BIN)/python -m pytest -q tests/browser

test-source-installs: $(VENV)/has-test $(VENV)/has-wheel
	$(BIN)/python -m pytest -q tests/installs/test_source_installs.py

test-separate-build:
	$(MAKE) build-tests PRESET=separate

test-aarch64: build $(VENV)/has-test
	$(BIN)/python -m pytest -q tests/installs/test_aarch64.py

test-fuzz:
	$(MAKE) -C tests/fuzz $(FUZZ_FLAGS)

# These packages hold pandas and others back, so they get an environment of their own.
test-neighbours: build
	$(MAKE) VENV=build/neighbours build/neighbours/has-neighbours
	build/neighbours/bin/python -m pytest -q tests/neighbours $(PYTEST_FLAGS)

wheel: $(VENV)/has-build $(VENV)/has-wheel
	ci/build-wheel '$(WHEEL_ARCHITECTURES)'

wheel-windows wheel-aarch64: $(VENV)/has-build $(VENV)/has-wheel
	ci/cross-build-wheel $(@:wheel-%=%)

# What the lanes test: the wheel, and the C++ test program made of the same objects.
artefacts: $(VENV)/has-build $(VENV)/has-wheel
	sources=$$(ci/get-googletest $(VENV)/googletest sources) && \
		ci/build-wheel '$(WHEEL_ARCHITECTURES)' "$$sources"

sdist: $(VENV)/has-wheel
	$(BIN)/python -m build --sdist --no-isolation

bench: build $(VENV)/has-bench
	$(BIN)/python bench/run.py $(BENCH_FLAGS)

docs: build $(VENV)/has-test
	$(BIN)/python ci/parameter_page.py
	$(BIN)/python tests/python/support/guides.py

manual: $(VENV)/has-manual
	$(BIN)/mkdocs build

lint: lint-python lint-includes lint-cpp

lint-includes:
	$(PYTHON) ci/include_order.py

lint-python: $(VENV)/has-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

# clang-tidy reads the CPU build alone, since few releases of clang can parse current CUDA.
lint-cpp: $(VENV)/has-build
	@echo clang-format; clang-format --dry-run --Werror $(CXX_FILES)
	ci/get-googletest $(VENV)/googletest
	$(BIN)/cmake --preset cpu $(CMAKE_FLAGS)
	@# Following every path through GoogleTest's macros takes minutes and finds nothing of ours.
	sed -n 's/^ *"file": "\(.*\)",*$$/\1/p' build/cpu/compile_commands.json | \
		sed '/tests\/cpp/s/$$/ --checks=-clang-analyzer-*/' | \
		xargs -L 1 -P $(LINT_JOBS) clang-tidy --quiet -p build/cpu

format: $(VENV)/has-lint
	@clang-format -i $(CXX_FILES)
	$(BIN)/ruff format .

clean:
	rm -rf build dist $(VENV) python/isoboost/libisoboost.so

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

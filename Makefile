PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE := spirkit/layer/native
PYTEST := $(BIN)/python -m pytest -n auto --dist worksteal

.PHONY: demo notebook test test-oldest test-wine test-arm exhaustive snapshots lint bench bench-all

$(VENV)/installed: setup.cfg setup.py $(wildcard $(NATIVE)/*)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e ".[cpu,llvm,notebook,dev]"
	touch $@

demo: $(VENV)/installed
	$(BIN)/spirkit demo $(ARGS)

# It serves the whole clone, as the notebooks link to the manual.
notebook: $(VENV)/installed
	$(BIN)/jupyter lab --notebook-dir=. $(ARGS) notebooks/1-first-kernel.ipynb

test: $(VENV)/installed
	$(PYTEST) $(ARGS)

# On the oldest PyOpenCL that setup.cfg allows. `test` runs on the newest.
OLDEST = $(shell sed -n 's/ *pyopencl>=//p' setup.cfg)
test-oldest: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target $(VENV)/oldest pyopencl==$(OLDEST)
	PYTHONPATH=$(abspath $(VENV)/oldest) EXPECTED_PYOPENCL=$(OLDEST) $(PYTEST) tests/runtime/test_adapter.py \
		tests/runtime/test_program.py tests/runtime/test_image.py

# Zig builds the layer and a host for Windows. OpenCL's headers are the system's.
ZIG = $(BIN)/python -m ziglang
FOR_WINDOWS = -target x86_64-windows-gnu -O2 -g0
WINE = PYTHON=$(BIN)/python tools/on-wine
UNDER_WINE = tests/layer/test_any_system.py tests/runtime/test_program.py tests/runtime/test_image.py \
	tests/test_jupyter.py -k 'not notebook_runs'
test-wine: $(VENV)/installed
	$(BIN)/python -m pip install --quiet ziglang
	$(WINE) -m spirkit devices
	mkdir -p build/wine && ln -sfn /usr/include/CL build/wine/CL
	$(ZIG) c++ $(FOR_WINDOWS) -std=c++17 -shared $(NATIVE)/layer.cpp -o build/wine/_shim.pyd
	cp build/wine/_shim.pyd spirkit/layer
	$(ZIG) cc $(FOR_WINDOWS) -Ibuild/wine tests/layer/portable_host.c -o build/wine/host.exe \
		"$${SPIRKIT_CI_TOOLS:-$$HOME/.cache/spirkit-ci}/wine/python/Library/lib/OpenCL.lib"
	PORTABLE_HOST=build/wine/host.exe $(WINE) -m pytest $(or $(ARGS),$(UNDER_WINE))

# Under qemu, pip takes six minutes to build the layer.
UNDER_QEMU = tests/layer/test_any_system.py tests/passes/test_widening.py tests/runtime/test_program.py \
	tests/conversion/test_workarounds.py -k 'not test_workarounds or LONG_VECTORS or its_own'
test-arm: $(VENV)/installed
	PYTHON=$(BIN)/python tools/on-arm sh -c 'python3 -m venv /venv && pip install -q --no-compile . pytest'
	tools/on-arm pytest $(or $(ARGS),$(UNDER_QEMU))

exhaustive: $(VENV)/installed
	$(PYTEST) -m 'exhaustive or once or driver' $(ARGS)

snapshots: $(VENV)/installed
	rm -rf tests/snapshots
	$(PYTEST) -m snapshot --rewrite-snapshots

# A record's members have defaults, so a list need not give them all.
lint: CXXFLAGS = -std=c++17 -Wall -Wextra -Wno-missing-field-initializers -Werror
lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(CXX) $(CXXFLAGS) -O2 -c $(NATIVE)/layer.cpp -o /dev/null
	clang-tidy-22 --quiet $(NATIVE)/layer.cpp -- $(CXXFLAGS)
	clang-format-22 --dry-run --Werror $(NATIVE)/*.h $(NATIVE)/*.cpp

bench: $(VENV)/installed
	$(BIN)/python -m pip install --quiet opencv-python-headless halide
	$(BIN)/spirkit bench --tune $(ARGS)

# SPIRKIT_DARKTABLE is the folder of darktable's kernels; `. .ci/tools` sets it.
bench-all:
	$(MAKE) bench ARGS='--overheads --layer --darktable "$(SPIRKIT_DARKTABLE)" $(ARGS)'

# The project's tasks. docs/setup.md describes them and their variables.

PYTHON ?= python3
TOOLCHAIN ?= auto

SETTINGS := target/toolchain.env
SET_UP = $(PYTHON) setup --toolchain $(TOOLCHAIN) $(SETTINGS)

# Starts a recipe line that needs the toolchain. The file is not included, since its values would
# then hide the user's own from set-up.
TOOLS = while IFS= read -r setting; do export "$$setting"; done < $(SETTINGS) &&

# The tests, the demo and the docs all look for the products here.
export CARGO_TARGET_DIR := $(CURDIR)/target

SHELL_SCRIPTS := .ci/run examples/demo.sh tests/programs/run_kit.sh

.PHONY: build demo test lint lint-rust lint-python lint-shell test-rust test-unit test-e2e \
	test-lit test-openmp setup setup-checkers setup-cuda setup-mpi
.NOTPARALLEL:

build: setup
	@$(TOOLS) cargo build --release

demo: build
	@$(TOOLS) examples/demo.sh

test: lint test-lit test-rust

lint: lint-python lint-shell lint-rust

lint-rust: setup
	cargo fmt --all --check
	rustfmt --edition 2024 --check fuzz/fuzz_targets/*.rs
	@$(TOOLS) cargo clippy --release --workspace --all-targets -- --deny warnings

lint-python: setup-checkers
	@$(TOOLS) "$$RUFF" check . && "$$RUFF" format --check .
	@$(TOOLS) "$$MYPY" --strict --cache-dir target/mypy setup

lint-shell: setup-checkers
	@$(TOOLS) "$$SHELLCHECK" $(SHELL_SCRIPTS)

test-lit: build setup-checkers setup-cuda
	@$(TOOLS) "$$LIT" --verbose lit/

test-rust: build setup-cuda setup-mpi
	@$(TOOLS) cargo test --release --workspace --no-fail-fast

test-unit: build setup-cuda
	@$(TOOLS) cargo test --release --workspace --exclude gpupgo-tests

test-e2e: build setup-cuda setup-mpi
	@$(TOOLS) cargo test --release --package gpupgo-tests

test-openmp: build
	@$(SET_UP) --openmp
	@$(TOOLS) cargo test --release --package gpupgo-tests --test openmp -- --ignored

setup:
	@$(SET_UP)

setup-checkers:
	@$(SET_UP) --checkers

setup-cuda:
	@$(SET_UP) --cuda

setup-mpi:
	@$(SET_UP) --mpi

# docs/cuda.md describes these, and their variables.
.PHONY: test-gpu test-gpu-build test-gpu-run test-gpu-check
GPU_TESTS := target/gpu-tests
RESULTS ?= $(GPU_TESTS)/results
CHECK_GPU = cargo run --release --quiet --package gpupgo-tests --bin check-gpu --

test-gpu: test-gpu-build test-gpu-run test-gpu-check

test-gpu-build: build $(if $(filter gfx%,$(GPU)),,setup-cuda)
	@$(TOOLS) $(CHECK_GPU) build $(GPU_TESTS) $(if $(GPU),--gpu $(GPU)) \
		$(if $(SEEDS),--seeds $(SEEDS)) $(if $(ONLY),--only $(ONLY))

test-gpu-run:
	rm -rf $(GPU_TESTS)/results
	$(GPU_TESTS)/kit/run.sh $(RESULTS)

test-gpu-check:
	@$(TOOLS) $(CHECK_GPU) check $(GPU_TESTS) $(RESULTS)

# bench/README.md describes these, and BENCH_FLAGS.
.PHONY: bench bench-sim bench-scale
BENCH = target/release/gpupgo-bench

bench: build $(if $(wildcard /dev/nvidiactl),setup-cuda)
	@$(TOOLS) $(BENCH) all $(BENCH_FLAGS)

bench-sim: build
	@$(TOOLS) $(BENCH) all --no-gpu $(BENCH_FLAGS)

bench-scale: build
	@$(TOOLS) $(BENCH) compile-time && $(BENCH) library
	@$(TOOLS) cargo bench --package gpupgo-rt --package gpupgo

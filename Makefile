# The project's tasks. docs/contributing/building.md describes them and their variables.

PYTHON ?= python3
TOOLCHAIN ?= auto

SETTINGS := target/toolchain.env
SET_UP = $(PYTHON) setup --toolchain $(TOOLCHAIN) $(SETTINGS)

# Starts a recipe line that needs the toolchain. The file is not included, since its values would
# then hide the user's own from set-up.
TOOLS = while IFS= read -r setting; do export "$$setting"; done < $(SETTINGS) &&

# The tests, the demo and the docs all look for the products here.
export CARGO_TARGET_DIR := $(CURDIR)/target

# Ends a line that runs the end-to-end tests. Set-up can fetch a browser only from Debian.
UNLESS_NO_BROWSER = $$([ -n "$$CHROMIUM" ] || { echo --skip a_browser_; \
	echo "NOT TESTED: the HTML report in a browser; install Chromium, or name it in CHROMIUM" >&2; })

SHELL_SCRIPTS := .ci/run $(wildcard examples/*.sh) tests/install.sh \
	tests/use_installed.sh tests/programs/run_kit.sh

.PHONY: build build-rust demo demo-use test lint lint-rust lint-python lint-shell test-rust test-unit test-e2e \
	test-lit test-openmp setup setup-checkers setup-cuda setup-mpi setup-reports
.NOTPARALLEL:

SHIM := $(shell find plugin/shim -type f) plugin/build.rs plugin/toolchain/src/shim.rs

build: target/plugin-llvm22

target/plugin-llvm22: $(SHIM) | build-rust
	@$(TOOLS) target/release/gpupgo build-plugin "$$LLVM_CONFIG" && touch $@

# The tests compare the time of target/built with the sources'.
build-rust: setup
	@$(TOOLS) cargo build --release
	@mkdir -p target/release/cmake/gpupgo && cp -p cmake/* target/release/cmake/gpupgo
	@touch target/built

demo: build
	@$(TOOLS) examples/demo.sh

demo-use: build
	@$(TOOLS) examples/demo-use.sh

test: lint test-lit test-rust test-brief-llvm19 test-newest

lint: lint-python lint-shell lint-rust

lint-rust: setup
	cargo fmt --all --check
	rustfmt --edition 2024 --check .fuzz/fuzz_targets/*.rs .fuzz/src/*.rs
	@$(TOOLS) cargo clippy --release --workspace --all-targets -- --deny warnings

lint-python: setup-checkers
	@$(TOOLS) "$$RUFF" check . && "$$RUFF" format --check .
	@$(TOOLS) "$$MYPY" --strict --cache-dir target/mypy setup

lint-shell: setup-checkers
	@$(TOOLS) "$$SHELLCHECK" $(SHELL_SCRIPTS)

test-lit: build setup-checkers setup-cuda setup-iree
	@$(TOOLS) "$$LIT" --verbose lit/

test-rust: build setup-cuda setup-iree target/plugin-llvm19 setup-mpi setup-reports
	@$(TOOLS) cargo test --release --workspace --no-fail-fast -- $(UNLESS_NO_BROWSER)

test-unit: build setup-cuda
	@$(TOOLS) cargo test --release --workspace --exclude gpupgo-tests

test-e2e: build setup-cuda setup-iree target/plugin-llvm19 setup-mpi setup-reports
	@$(TOOLS) cargo test --release --package gpupgo-tests -- $(UNLESS_NO_BROWSER)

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

# docs/contributing/testing.md describes these. The stem is a version of LLVM.
.PHONY: test-hosts test-newest
.PRECIOUS: target/plugin-llvm%
WITH_LLVM = $(TOOLS) export LLVM_BIN="$$LLVM$*_BIN" FILECHECK="$$LLVM$*_FILECHECK" \
	LLVM_PROFDATA="$$LLVM$*_BIN/llvm-profdata" &&
E2E = cargo test --release --workspace --no-fail-fast
BRIEF := language_coverage_o3 waves_coverage_o0 loops_coverage_o1 \
	exits_coverage_o0 language_generate_o1 compilers::a_profile_goes_back_into_the_compiler_that_made_it \
	at_o3 generate_with_waves_under_rdc stock_llvm_prints_which_blocks_are_uniform
WITH_CLANG := as_plain call_targets cli compiling counts divergence examples fast_path generated profile_use \
	runtime stack steps wave_use

test-hosts: test-lit test-e2e test-llvm19 test-llvm20 test-llvm21 test-llvm23 \
	test-llvm24 test-interpreter-llvm23 test-interpreter-llvm24 test-newest-rocm test-openmp \
	test-iree-all

# Debian's suite rolls. Set-up's status 69 says that it cannot be had.
test-newest: build
	@$(SET_UP) --llvm23; case $$? in 0) $(MAKE) --assume-old=build test-brief-llvm23;; \
		69) echo "NOT TESTED: LLVM 23 is not installed, and cannot be fetched" >&2;; *) false;; esac

test-llvm%: test-lit-llvm% setup-mpi setup-reports
	@$(WITH_LLVM) $(E2E) $(WITH_CLANG:%=--test %) $(if $(filter 23 24,$*),--test cuda --test occupancy)

test-interpreter-llvm%: setup-llvm%
	@$(WITH_LLVM) cargo test --release --package gpupgo-isa --test interpreter compiled::

test-brief-llvm%: test-lit-llvm%
	@$(WITH_LLVM) $(E2E) --test cli --test counts --test divergence --test generated \
		--test profile_use -- --exact $(BRIEF)

test-lit-llvm%: target/plugin-llvm% setup-checkers setup-cuda setup-iree
	@$(WITH_LLVM) "$$LIT" --verbose --filter-out iree/ lit/

# Built beforehand, or each copy that a test installs would build its own.
target/plugin-llvm%: $(SHIM) | build setup-llvm%
	@$(TOOLS) target/release/gpupgo build-plugin "$$LLVM$*_CONFIG" && touch $@

setup-llvm%:
	@$(SET_UP) --llvm$*

# Debian's HIP, ROCr, hipcc and clang, in place of set-up's.
.PHONY: test-newest-rocm
WITH_HIP := cli counts examples runtime
test-newest-rocm: build setup-llvm19 setup-mpi setup-reports
	@$(SET_UP) --newest-rocm
	@$(TOOLS) export ROCM_PATH="$$NEWEST_ROCM" LLVM_BIN="$$NEWEST_ROCM_LLVM" \
		HIP_CLANG_PATH="$$NEWEST_ROCM_LLVM" HIPCC_UNDER_TEST="$$HIPCC" \
		PYTHON="$$NEWEST_ROCM_PYTHON" && $(E2E) $(WITH_HIP:%=--test %)

setup-reports:
	@$(SET_UP) --reports

# docs/guides/install.md describes these.
.PHONY: install dist test-install
PREFIX ?= /usr/local
PRODUCTS = target/release
INSTALLED = $(DESTDIR)$(PREFIX)
DIST = gpupgo-$(lastword $(shell $(PRODUCTS)/gpupgo --version))-x86_64-linux

install: build
	install -D -t "$(INSTALLED)/bin" $(PRODUCTS)/gpupgo
	install -D -t "$(INSTALLED)/lib" $(PRODUCTS)/libgpupgo*.so
	install -D -m 644 -t "$(INSTALLED)/lib" $(PRODUCTS)/libgpupgo_rt.a
	install -D -m 644 -t "$(INSTALLED)/lib/cmake/gpupgo" cmake/*
	install -D -m 644 -t "$(INSTALLED)/include" runtime/include/*
	for page in LICENSE *.md $$(find docs -type f) bench/README.md examples/README.md; do \
		install -D -m 644 $$page "$(INSTALLED)/share/doc/gpupgo/$$page" || exit; \
	done
	for shell in bash:bash-completion/completions/gpupgo zsh:zsh/site-functions/_gpupgo \
		fish:fish/vendor_completions.d/gpupgo.fish; do \
		$(PRODUCTS)/gpupgo completions $${shell%:*} > target/completions.$$$$ && \
		install -D -m 644 target/completions.$$$$ "$(INSTALLED)/share/$${shell#*:}" || exit; \
	done; rm target/completions.$$$$

dist: build
	rm -rf target/dist
	$(MAKE) --assume-old=build install DESTDIR= PREFIX=target/dist/$(DIST)
	tar -C target/dist --owner=0 --group=0 -czf target/dist/$(DIST).tar.gz $(DIST)
	rm -r target/dist/$(DIST)

test-install: build setup-iree setup-llvm19 setup-reports
	@$(TOOLS) tests/install.sh

# docs/contributing/iree-bridge.md describes these.
.PHONY: setup-iree demo-iree test-iree-all

setup-iree:
	@$(SET_UP) --iree

demo-iree: build setup-iree
	@$(TOOLS) examples/demo-iree.sh

test-iree-all: build
	@$(SET_UP) --every-iree
	@$(TOOLS) IREE_RELEASES="$$(sed -n 's/^IREE_\([0-9]*\)_\([0-9]*\)=.*/\1.\2/p' $(SETTINGS))" \
		cargo test --release --package gpupgo-tests --test iree

# docs/contributing/testing.md describes these, and their variables.
.PHONY: test-gpu test-gpu-build test-gpu-run test-gpu-check
GPU_TESTS := target/gpu-tests
RESULTS ?= $(GPU_TESTS)/results
CHECK_GPU = cargo run --release --quiet --package gpupgo-tests --example check-gpu --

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
.PHONY: build-bench bench bench-sim bench-scale bench-use
BENCH = target/release/examples/gpupgo-bench

build-bench: build
	@$(TOOLS) cargo build --release --example gpupgo-bench --example gpupgo_kernel_timer

bench: build-bench $(if $(wildcard /dev/nvidiactl),setup-cuda)
	@$(TOOLS) $(BENCH) all $(BENCH_FLAGS)

bench-sim: build-bench
	@$(TOOLS) $(BENCH) all --no-gpu $(BENCH_FLAGS)

bench-use: build-bench $(if $(wildcard /dev/nvidiactl),setup-cuda)
	@$(TOOLS) $(BENCH) --dir target/bench-use use all $(BENCH_FLAGS)

bench-scale: build-bench
	@$(TOOLS) $(BENCH) compile-time && $(BENCH) library
	@$(TOOLS) cargo bench --package gpupgo-rt --package gpupgo

//! The examples that end each `--help`.

pub const ALL: &str = "\
Example:
  gpupgo cc --coverage -- clang++ -O2 --offload-arch=gfx942 app.hip -o app -lamdhip64
  gpupgo run --out profiles -- ./app
  gpupgo report profiles";

pub const FLAGS: &str = "\
Examples:
  clang++ $(gpupgo flags --coverage) --offload-arch=gfx942 -c app.hip
  clang++ $(gpupgo flags --coverage --link) app.o -o app -lamdhip64";

pub const CC: &str = "\
Examples:
  gpupgo cc --coverage -- clang++ -O2 --offload-arch=gfx942 app.hip -o app -lamdhip64
  gpupgo cc --use merged -- clang++ -O3 --offload-arch=gfx942 app.hip -o app -lamdhip64
  make CXX='gpupgo cc --coverage -- clang++'";

pub const RUN: &str = "\
Examples:
  gpupgo run --out profiles -- ./app
  gpupgo run --out profiles -- ctest --test-dir build
  gpupgo run --out profiles --sim gfx942 -- ./app";

pub const MERGE: &str = "\
Examples:
  gpupgo merge profiles -o merged
  gpupgo merge shard1 shard2 -o merged";

pub const REPORT: &str = "\
Examples:
  gpupgo report profiles --side device
  gpupgo report profiles --format html -o coverage
  gpupgo report profiles --format lcov -o coverage.info --fail-under-lines 80
  gpupgo report profiles --object build --ignore-filename-regex /tests/ --summary-only";

pub const TEST: &str = "\
Examples:
  gpupgo test --fail-under-lines 80 -- ctest --test-dir build
  gpupgo test --diff origin/main --source include --fail-under-lines 100 -- ctest --test-dir build
  gpupgo test --sim gfx942 --per-test --format html -- ./app";

pub const COMPLETIONS: &str = "\
Examples:
  source <(gpupgo completions bash)
  gpupgo completions fish > ~/.config/fish/completions/gpupgo.fish";

pub const DOCTOR: &str = "\
Examples:
  gpupgo doctor /opt/rocm/llvm/bin/clang++
  gpupgo doctor ./app";

pub const BUILD_PLUGIN: &str = "\
Examples:
  gpupgo build-plugin llvm-config-19
  gpupgo build-plugin /opt/rocm/llvm/bin/llvm-config";

pub const CMAKE_DIR: &str = "\
Example:
  cmake -B build -Dgpupgo_DIR=\"$(gpupgo cmake-dir)\"";

pub const PLUGIN_PATH: &str = "\
Examples:
  opt -load-pass-plugin=\"$(gpupgo plugin-path)\" -passes=gpupgo kernel.ll -S
  iree-compile --load=\"$(gpupgo plugin-path)\" ...";

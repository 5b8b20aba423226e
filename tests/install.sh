#!/usr/bin/env bash
# Installs a copy of the checkout in each of three ways, removes it, and uses what was installed.
# `make test-install` runs this, with the toolchain's variables set.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Cargo names its own copies of a repository after this.
name=gpupgo-install-test-$$
checkout=$work/$name

mkdir "$checkout"
git -C "$root" ls-files -z | tar -C "$root" --null -T - -c | tar -C "$checkout" -x
git -C "$checkout" init -q
git -C "$checkout" add -f .
git -C "$checkout" -c user.name=test -c user.email=test@invalid commit -qm test
mkdir "$work/job"
cp -r "$root"/tests/programs/{cli,cmake,include} "$work/job"

# The dependencies need not be built again.
mkdir "$checkout/target"
cp -a "$root/target/release" "$checkout/target"
make -C "$checkout" install PREFIX="$work/made"
make -C "$checkout" dist
mkdir "$work/moved here"
tar -C "$work/moved here" --strip-components=1 -xf "$checkout"/target/dist/gpupgo-*.tar.gz
env -u CARGO_TARGET_DIR -u LLVM_CONFIG cargo install --locked --root "$work/cargo" \
  --git "file://$checkout" gpupgo
rm -rf "$checkout" "${CARGO_HOME:-$HOME/.cargo}"/git/{checkouts,db}/"$name"-*

# The kernel's loop has 7 threads and 1,001 rounds, and two programs launch it.
use() (
  export PATH=$1/bin:$PATH XDG_DATA_HOME=$work/data
  unset LLVM_CONFIG
  build=$(mktemp -d -p "$work")
  cd "$work/job"
  gpupgo cc --coverage -- "$LLVM_BIN/clang++" -O2 --offload-arch=gfx942 --rocm-path="$ROCM_PATH" \
    -Iinclude cli/main.hip cli/other.hip -o "$build/direct" \
    -L"$ROCM_PATH/lib" -lamdhip64 -Wl,-rpath,"$ROCM_PATH/lib"
  gpupgo run --sim gfx942 --out "$build/direct.raw" -- "$build/direct"
  gpupgo report "$build/direct.raw" | grep -E '\| +7007 \|.*// loop'

  "$CMAKE" -S cmake -B "$build" -DMODE=COVERAGE -Dgpupgo_DIR="$(gpupgo cmake-dir)" \
    -DCMAKE_CXX_COMPILER="$LLVM_BIN/clang++" -DCMAKE_BUILD_RPATH="$ROCM_PATH/lib" \
    -DCMAKE_HIP_COMPILER="$LLVM_BIN/clang++" -DCMAKE_HIP_ARCHITECTURES=gfx942 \
    -DCMAKE_HIP_COMPILER_ROCM_ROOT="$ROCM_PATH" -DCMAKE_HIP_FLAGS=--rocm-path="$ROCM_PATH"
  "$CMAKE" --build "$build"
  gpupgo run --sim gfx942 --out "$build/raw" -- "$CMAKE" --build "$build" --target test
  gpupgo report "$build/raw" --format html -o "$build/html"
  grep -q '14,014' "$build/html/index.html"
  echo "ok: $1"
)

use "$work/made"
use "$work/moved here"
use "$work/cargo"

#!/usr/bin/env bash
# Gives the gpupgo that is installed under a prefix each of its jobs: use_installed.sh PREFIX
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
PATH=$1/bin:$(dirname "$CMAKE"):$PATH
export XDG_DATA_HOME=$work/data
unset LLVM_CONFIG
mkdir "$work/job"
cp -r "$root"/tests/programs/{cli,cmake,include} "$root/examples/mlp.mlir" "$work/job"
cd "$work/job"

# The kernel's loop has 7 threads and 1,001 rounds.
count_with() {
  rm -rf raw
  gpupgo cc --coverage -- "$1/clang++" -O2 --offload-arch=gfx942 --rocm-path="$ROCM_PATH" \
    -Iinclude cli/main.hip cli/other.hip -o app \
    -L"$ROCM_PATH/lib" -lamdhip64 -Wl,-rpath,"$ROCM_PATH/lib"
  gpupgo run --sim gfx942 --out raw -- ./app
  gpupgo report raw | grep -E '\| +7007 \|.*// loop'
}
count_with "$LLVM_BIN"
gpupgo build-plugin "$LLVM19_CONFIG"
count_with "$LLVM19_BIN"

"$IREE_3_14/iree-compile" mlp.mlir --iree-hal-target-device=hip --iree-rocm-target=gfx942 \
  --load="$(gpupgo plugin-path)" -o mlp.vmfb
LD_LIBRARY_PATH=$ROCM_PATH/lib gpupgo run --sim gfx942 --out iree -- "$IREE_3_14/iree-run-module" \
  --device=hip --module=mlp.vmfb --input=32x256xf16=1 --input=256x64xf16=1 --input=64x16xf16=1 \
  --output=
gpupgo report iree | grep '2 of 2 dispatches ran'

export CMAKE_TOOLCHAIN_FILE=$work/toolchain.cmake
cat >"$CMAKE_TOOLCHAIN_FILE" <<END
set(MODE COVERAGE)
set(CMAKE_CXX_COMPILER "$LLVM_BIN/clang++")
set(CMAKE_HIP_COMPILER "$LLVM_BIN/clang++")
set(CMAKE_HIP_ARCHITECTURES gfx942)
set(CMAKE_HIP_COMPILER_ROCM_ROOT "$ROCM_PATH")
set(CMAKE_HIP_FLAGS_INIT "--rocm-path=$ROCM_PATH")
set(CMAKE_BUILD_RPATH "$ROCM_PATH/lib")
END
cd cmake
cmake -B build -Dgpupgo_DIR="$(gpupgo cmake-dir)"
cmake --build build
gpupgo test --sim gfx942 --out shard1 --format html -o coverage -- ctest --test-dir build --parallel 8
gpupgo report shard1 --format lcov -o coverage.info --fail-under-lines 80
# Two programs launch the kernel.
grep -rq '14,014' coverage
grep -qx 'DA:6,14014' coverage.info

# A second run, since a copy of the first would count once.
gpupgo run --sim gfx942 --out shard2 -- ctest --test-dir build
mv "$work/job" "$work/last job"
cd "$work/last job"
mv cmake/{build,shard1,shard2} .
gpupgo report shard1 shard2 --object build --path-equivalence "$work/job,$PWD" \
  --format lcov -o coverage.info
grep -qx 'DA:6,28028' coverage.info
grep -qx "SF:$work/last job/cli/other.hip" coverage.info
echo "ok: $1"

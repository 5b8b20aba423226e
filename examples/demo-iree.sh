#!/usr/bin/env bash
# Compiles mlp.mlir with IREE and the plugin, runs it in the simulator, prints its dispatches by
# heat, and compiles it again with the profile. `make demo-iree` runs this, with the toolchain set.
set -euo pipefail
cd "$(dirname "$0")/.."

gpupgo=target/release/gpupgo
out=target/demo/mlp
compile=("$IREE_3_14/iree-compile" examples/mlp.mlir --iree-hal-target-device=hip
  --iree-rocm-target=gfx942 --load=target/release/libgpupgo.so)

step() {
  printf '\n$ %s\n' "$*"
  "$@"
}

rm -rf "$out"
mkdir -p "$out"
step "${compile[@]}" -o "$out/mlp.vmfb"
step env LD_LIBRARY_PATH="$ROCM_PATH/lib" $gpupgo run --sim gfx942 --out "$out/profiles" -- \
  "$IREE_3_14/iree-run-module" --device=hip --module="$out/mlp.vmfb" --output_max_element_count=4 \
  --input=32x256xf16=1 --input=256x64xf16=0.5 --input=64x16xf16=2
step $gpupgo report "$out/profiles"
step env GPUPGO_OPTIONS="use=$out/profiles" "${compile[@]}" -o "$out/tuned.vmfb"

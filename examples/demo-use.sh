#!/usr/bin/env bash
# The whole loop: trains an example on one input, rebuilds it with the profile, and runs that on
# another beside a plain build. `make demo-use` runs this, with LLVM_BIN and ROCM_PATH set. It uses
# the simulator, which counts instructions; SIM chooses the GPU.
set -euo pipefail
cd "$(dirname "$0")/.."

gpu=${SIM:-gfx942}
gpupgo=target/release/gpupgo
out=target/demo/use
compile=("$LLVM_BIN/clang++" -O3 --offload-arch="$gpu" --rocm-path="$ROCM_PATH" examples/bytecode.hip
  -L"$ROCM_PATH/lib" -lamdhip64 "-Wl,-rpath,$ROCM_PATH/lib")

step() {
  printf '\n$ %s\n' "$*"
  "$@"
}

rm -rf "$out"
mkdir -p "$out"
step $gpupgo cc --generate --divergence -- "${compile[@]}" -o "$out/training"
step $gpupgo run --sim "$gpu" --out "$out/profiles" -- "$out/training" 1
step $gpupgo merge "$out/profiles" -o "$out/merged"
step $gpupgo cc --use "$out/merged" -- "${compile[@]}" -Rpass=gpupgo -o "$out/optimised"
step "${compile[@]}" -o "$out/plain"

echo
for build in plain optimised; do
  # These builds count nothing, which `run` would remark on.
  GPUPGO_LOG=off $gpupgo run --sim "$gpu" --sim-stats "$out/$build.json" -- "$out/$build" 2
  sed -En "s/^\"bytecode\".*\"instructions\": *([0-9]+).*/$build: \1 instructions/p" "$out/$build.json"
done

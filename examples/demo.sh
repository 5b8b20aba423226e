#!/usr/bin/env bash
# Compiles an example with the plugin, runs it, and prints its kernels' source with counts.
# `make demo` runs this, with LLVM_BIN and ROCM_PATH set. EXAMPLE chooses the program, and SIM
# chooses a simulated GPU even where there is a real one.
set -euo pipefail
cd "$(dirname "$0")/.."

example=${EXAMPLE:-mandelbrot}
gpupgo=target/release/gpupgo
out=target/demo/$example

if [[ $example == */* || ! -f examples/$example.hip ]]; then
  echo "demo: EXAMPLE must be one of: $(basename -s .hip examples/*.hip | xargs)" >&2
  exit 1
fi

# The architectures of the GPUs that this user may open. The driver writes gfx90a as 90010.
real_gpus() {
  [[ -r /dev/kfd && -w /dev/kfd ]] || return 0
  { cat /sys/class/kfd/kfd/topology/nodes/*/properties 2>/dev/null || true; } |
    awk '$1 == "gfx_target_version" && $2 > 0 {
      printf "gfx%d%d%x\n", $2 / 10000, $2 / 100 % 100, $2 % 100
    }' | sort -u | paste -sd,
}

step() {
  printf '\n$ %s\n' "$*"
  "$@"
}

gpus=$(real_gpus)
simulator=()
if [[ -n ${SIM:-} ]]; then
  gpus=$SIM
  simulator=(--sim "$gpus")
  echo "Using the simulator ($gpus), as SIM asks."
elif [[ -n $gpus ]]; then
  echo "Using this machine's AMD GPU ($gpus). \`make demo SIM=gfx942\` uses the simulator."
else
  gpus=gfx942
  simulator=(--sim "$gpus")
  echo "No AMD GPU is available, so using the simulator ($gpus)."
fi

rm -rf "$out"
mkdir -p "$out"
step $gpupgo cc --coverage -- "$LLVM_BIN/clang++" -O2 --offload-arch="$gpus" \
  --rocm-path="$ROCM_PATH" "examples/$example.hip" -o "$out/$example" \
  -L"$ROCM_PATH/lib" -lamdhip64 -Wl,-rpath,"$ROCM_PATH/lib"
step $gpupgo run "${simulator[@]}" --out "$out/profiles" -- "$out/$example"
step $gpupgo report "$out/profiles" --side device

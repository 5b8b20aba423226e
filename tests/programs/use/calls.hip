// Indirect calls whose targets follow from a lane's number. tests/call_targets.rs does the arithmetic.
#include "gpu.h"

#include <string.h>

extern "C" void gpupgo_reset() __attribute__((weak));

using Step = unsigned(unsigned);

// With -fgpu-rdc only the other file knows the function that this gives.
extern "C" __device__ Step *step_from_elsewhere();

struct Shape {
  __device__ virtual unsigned area(unsigned side) const { return side; }
};
struct Square : Shape {
  __device__ unsigned area(unsigned side) const override { return side * side; }
};
struct Cube : Shape {
  __device__ unsigned area(unsigned side) const override { return 6 * side * side; }
};

// Nine lanes in ten have a square, unless the input says otherwise.
extern "C" __global__ void virtual_call(unsigned *out, unsigned rare, unsigned rounds) {
  unsigned t = thread_index();
  Square square;
  Cube cube;
  const Shape *shapes[] = {&square, &cube};
  for (unsigned round = 0; round < rounds; round++)
    out[t] += shapes[t % rare == 0]->area(t + round);
}

template <unsigned N> __device__ unsigned numbered(unsigned x) { return x * N + 1; }

template <unsigned... N> struct Steps {
  __device__ static Step *at(unsigned index) {
    static Step *const all[] = {numbered<N>...};
    return all[index];
  }
};
template <class, unsigned... N> using StepsOf = Steps<N...>;

// Each of so many targets is called by the lanes of one remainder.
extern "C" __global__ void many_targets(unsigned *out, unsigned count) {
  unsigned t = thread_index();
  out[t] = __make_integer_seq<StepsOf, unsigned, TARGETS>::at(t % count)(t);
}

extern "C" __global__ void two_sites(unsigned *out, unsigned one) {
  unsigned t = thread_index();
  out[t] = Steps<1, 2>::at(one)(t);
#ifdef __CLANG_RDC__
  if (t < 7) out[t] += step_from_elsewhere()(t);
#else
  if (t < 7) out[t] += Steps<3, 4>::at(one)(t);
#endif
}

// With any argument it runs once more beforehand. Then `reset` drops those counts.
int main(int count, char **words) {
  int gpus;
  GPU_CHECK(GPU_API(GetDeviceCount)(&gpus));
  if (count > 1) LAUNCH(virtual_call, 1, 50, 1, 1);
  if (count > 1 && !strcmp(words[1], "reset")) gpupgo_reset();
  for (int gpu = 0; gpu < gpus; gpu++) {
    GPU_CHECK(GPU_API(SetDevice)(gpu));
    LAUNCH(virtual_call, 10, 70, 10, 3);
    LAUNCH(many_targets, TARGETS, 33, TARGETS);
    LAUNCH(two_sites, 1, 40, 1);
  }
}

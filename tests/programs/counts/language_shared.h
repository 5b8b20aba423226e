// Code that both files hold a copy of.
#pragma once

#include "gpu.h"

__device__ inline unsigned shared_inline(unsigned x) {
  if (x % 10 == 0) {
    x += 100; // runs 7 + 3
  }
  return x; // runs 70 + 30
}

NOINLINE __device__ inline unsigned shared_outline(unsigned x) {
  return x + 10; // runs 70 + 30
}

template <unsigned value> __global__ void shared_kernel(unsigned *out) {
  out[thread_index()] = value; // runs 70 + 30
}

void launch_other();

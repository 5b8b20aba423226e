// Random numbers that depend only on a thread's index.
#pragma once

#include "gpu.h"

struct Random {
  uint32_t state;

  __device__ explicit Random(uint32_t seed) : state(scramble(seed)) {}

  // Uniform from 0 to 1.
  __device__ float next() {
    state = state * 747796405u + 2891336453u;
    return (scramble(state) >> 8) * 0x1p-24f;
  }

  __device__ static uint32_t scramble(uint32_t bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
  }
};

#include "gpu.h"

__device__ inline unsigned twice(unsigned value) {
  return 2 * value; // twice
}

// One file sees this and the other uses it, so their mappings differ.
__device__ inline unsigned only_in_other(unsigned value) {
  return value + 1; // other
}

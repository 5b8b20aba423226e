// Three kernels, of which the first EDITS get another branch.
#include "gpu.h"

template <int> __global__ void templated(volatile unsigned *out) {
#if EDITS >= 1
  if (out[0] == 5) out[1] = 4;
#endif
  out[0] = 1;
}

__global__ void ordinary(volatile unsigned *out) {
#if EDITS >= 2
  if (out[0] == 5) out[1] = 4;
#endif
  out[0] = 2;
}

__global__ void unedited(volatile unsigned *out) { out[0] = 3; }

int main() {
  LAUNCH(templated<1>, 1, 1);
  LAUNCH(ordinary, 1, 1);
  LAUNCH(unedited, 1, 1);
}

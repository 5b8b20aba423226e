// A kernel that asks for the sizes of both its grid and its block.
#include "gpu.h"

extern "C" __global__ void strides(unsigned *out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = gridDim.x * blockDim.x;
}

int main() { LAUNCH(strides, 3, 64); }

#include "gpu.h"

using Step = unsigned(unsigned);

static __device__ unsigned hidden(unsigned x) { return x ^ 5; }

extern "C" __device__ Step *step_from_elsewhere() { return hidden; }

// Device code whose only function is never used, so that its table has names and no records.
#include "gpu.h"

static __device__ int never_used(int value) { return value + 1; }

__device__ int variable = 1;

// What generated.h needs of gpu.h, in plain C++.
#pragma once

#include <stdlib.h>

#include "digest.h"

#define __host__
#define __device__

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

inline unsigned volume(dim3 size) { return size.x * size.y * size.z; }

struct Results {
  explicit Results(size_t count) : device((unsigned *)calloc(count, sizeof *device)) {}
  ~Results() { free(device); }
  const unsigned *fetch() { return device; }

  unsigned *device;
};

#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

// Ends the program if a HIP call fails.
#define HIP_CHECK(call)                                                                 \
  do {                                                                                  \
    if (hipError_t error = (call)) {                                                    \
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, hipGetErrorString(error)); \
      std::exit(1);                                                                     \
    }                                                                                   \
  } while (0)

// Collects the device counters of stock clang on NVPTX, for use as an oracle.
//
// It is forced into every source, and the program is linked with --wrap=main. The harness turns
// this array into a size and a whole raw profile, and points the increments into it.
#pragma once

#include "stock_helper.h"

#include "gpu.h"

static __device__ unsigned long long stock_profile[STOCK_WORDS];

static void write_stock_profile() {
  static unsigned long long copy[STOCK_WORDS];
  GPU_CHECK(cudaMemcpyFromSymbol(copy, stock_profile, sizeof copy));
  char path[100];
  snprintf(path, sizeof path, "%s.stock-%p.profraw", STOCK_ARCH, (void *)copy);
  FILE *file = fopen(path, "wb");
  GPU_CHECK(!file || !fwrite(copy + 1, copy[0], 1, file) || fclose(file));
}

#ifndef __CUDA_ARCH__
inline void (*stock_writers[16])();
inline int stock_writer_count;

__attribute__((constructor)) static void enlist_stock_writer() {
  stock_writers[stock_writer_count++] = write_stock_profile;
}

extern "C" int __real_main(int argc, char **argv);

extern "C" __attribute__((weak)) int __wrap_main(int argc, char **argv) {
  int status = __real_main(argc, argv);
  for (int i = 0; i < stock_writer_count; ++i) stock_writers[i]();
  return status;
}
#endif

// Collects the device counters of stock clang, which has no collector, for use as an oracle.
//
// It is forced into every source, and the program is linked with --wrap=main. When main returns, a
// kernel copies LLVM's three sections out of each code object. Behind a header they are a raw
// profile.
#pragma once

#include "gpu.h"
#include "stock_helper.h"

// What the command line adds to the profile's version word.
#ifndef STOCK_VERSION_FLAGS
#define STOCK_VERSION_FLAGS 0
#endif

#define STOCK_UNCOUNTED __attribute__((no_profile_instrument_function))
#define STOCK_SECTION(name)                                                            \
  extern "C" __device__ __attribute__((visibility("hidden"))) char __start_##name[], \
      __stop_##name[]

STOCK_SECTION(__llvm_prf_data);
STOCK_SECTION(__llvm_prf_cnts);
STOCK_SECTION(__llvm_prf_names);

// LLVM's table refers to it, and in this mode expects it from a library.
#if __clang_major__ >= 23 && !STOCK_IR_MODE && defined(__HIP_DEVICE_COMPILE__)
extern "C" {
__device__ __attribute__((weak)) unsigned long long __llvm_profile_raw_version;
}
#endif

namespace stock_counters {

using Word = unsigned long long;

constexpr size_t capacity = 1 << 21;

// Version 11 has three more words in the middle of its header, and one more in a record.
constexpr Word version = __clang_major__ < 23 ? 10 : 11;
constexpr int more = version == 11 ? 3 : 0;
constexpr int record_size = version == 11 ? 72 : 64;

struct Image {
  Word counters_address;
  Word size;
  Word header[16 + more];
  char body[capacity];
  char arch[32];
};

STOCK_UNCOUNTED static __device__ void append(Image *image, const char *from, const char *end) {
  Word size = image->size;
  for (; from < end && size < capacity; ++from) image->body[size++] = *from;
  image->size = size;
}

STOCK_UNCOUNTED static __global__ void copy_sections(Image *image) {
#ifdef __HIP_DEVICE_COMPILE__
  append(image, __start___llvm_prf_data, __stop___llvm_prf_data);
  append(image, __start___llvm_prf_cnts, __stop___llvm_prf_cnts);
  append(image, __start___llvm_prf_names, __stop___llvm_prf_names);
  image->counters_address = (Word)__start___llvm_prf_cnts;
  Word *header = image->header;
  header[0] = 0xff6c70726f667281;
  header[1] = version | (Word)STOCK_IR_MODE << 56 | STOCK_VERSION_FLAGS;
  header[3] = (__stop___llvm_prf_data - __start___llvm_prf_data) / record_size;
  header[5] = (__stop___llvm_prf_cnts - __start___llvm_prf_cnts) / 8;
  header[9 + more] = __stop___llvm_prf_names - __start___llvm_prf_names;
  header[10 + more] = (Word)__start___llvm_prf_cnts - (Word)__start___llvm_prf_data;
  header[15 + more] = 2;
  __builtin_memcpy(image->arch, __amdgcn_processor__, sizeof __amdgcn_processor__);
#endif
}

static void write_profile() {
  Results memory(sizeof(Image) / sizeof(unsigned));
  copy_sections<<<1, 1>>>((Image *)memory.device);
  const Image *image = (const Image *)memory.fetch();
  // Sources that share a code object, under -fgpu-rdc, write the same file.
  char path[100];
  snprintf(path, sizeof path, "%s.stock-%llx.profraw", image->arch, image->counters_address);
  FILE *file = fopen(path, "wb");
  size_t size = sizeof image->header + (image->size + 7) / 8 * 8;
  if (image->size == capacity || !file || !fwrite(image->header, size, 1, file) || fclose(file)) {
    fprintf(stderr, "cannot write %s\n", path);
    exit(1);
  }
}

#ifndef __HIP_DEVICE_COMPILE__
inline void (*writers[16])();
inline int writer_count;

__attribute__((constructor)) static void enlist() { writers[writer_count++] = write_profile; }

extern "C" int __real_main(int argc, char **argv);

extern "C" __attribute__((weak)) int __wrap_main(int argc, char **argv) {
  int status = __real_main(argc, argv);
  for (int i = 0; i < writer_count; ++i) writers[i]();
  return status;
}
#endif

} // namespace stock_counters

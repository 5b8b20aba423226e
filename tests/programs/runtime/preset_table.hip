// A table whose one function, "preset", has counted 5 as soon as it is loaded. A loader can then be
// tested without launching anything.
#include "gpu.h"

using Word = unsigned long long;

struct Table {
  Word magic, version, profile_version, wave_size, slot_count, slot_stride;
  const void *cells;
  Word cell_count, direct_count, counter_count;
  const void *terms;
  Word term_count;
  const void *records;
  Word record_count;
  const void *names;
  Word names_size;
  const void *bitmaps;
  Word bitmaps_size;
  const void *branches;
  Word branches_size;
};

constexpr Word raw_version = __clang_major__ < 23 ? 10 : 11;

extern "C" {
__device__ Word cells[] = {2, 3};
// The first word is from the MD5 of the name.
__device__ Word record[] = {0x35885bbcb3d35dd1, 1, 1, 0};
#ifdef MISALIGNED
constexpr int skipped = 1;
alignas(8) __device__ char names[] = "-\6\0preset";
#else
constexpr int skipped = 0;
__device__ char names[] = "\6\0preset";
#endif
__device__ Table __llvm_offload_prf_preset = {
    0x6f6770757067ff, 1, raw_version, 32, 2, 8, cells, 1, 1, 1, nullptr, 0, record, 1, names + skipped, 8};
}

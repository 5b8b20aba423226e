// Symbols that look like tables, and that the runtime must refuse by name.
#include "gpu.h"

using Word = unsigned long long;

constexpr Word magic = 0x6f6770757067ff;

extern "C" {
__device__ Word __llvm_offload_prf_pointers[20] = {0x7f0000001000};
__device__ Word __llvm_offload_prf_newer[20] = {magic, 3};
__device__ Word __llvm_offload_prf_huge[20] = {magic, 1, 10, 32, 1, 64, 0, 0, 0, 0, 0, 0, 0, ~0ull};
__device__ Word __llvm_offload_prf_wild[20] = {magic, 1, 10, 32, 1, 64, 0, 0, 0, 0, 0, 0, 8, 1};
__device__ Word __llvm_profile_sections_0123[9];

__global__ void idle() {}
}

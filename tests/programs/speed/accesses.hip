// Accesses of many shapes, one to a line. The oracle is the simulator's trace of the plain build.
#include <initializer_list>

#include "gpu.h"

constexpr unsigned words = 1 << 15, workgroup = 100;

// The line table gives all the loads of one of RDNA's clauses the line of the first.
#define APART asm volatile("" ::: "memory")

// It reads no size from the launch, which the plain build would do with loads of its own.
__device__ inline unsigned place() { return blockIdx.x * workgroup + threadIdx.y * 20 + threadIdx.x; }

struct Pair {
  unsigned x, y;
};

struct Triple {
  unsigned x, y, z;
};

__device__ inline unsigned scramble(unsigned x) { return (x * 2654435761u) >> 17; }

extern "C" __global__ void strides(unsigned *out, const unsigned *in, unsigned stride, unsigned shift) {
  unsigned i = place();
  out[i] = in[(i * stride + shift) % words];
}

extern "C" __global__ void sizes(unsigned *out, const unsigned *in, unsigned stride) {
  unsigned i = place(), at = i * stride % 4096;
  unsigned sum = ((const unsigned char *)in)[at];
  APART;
  sum += ((const unsigned short *)in)[at + 1];
  APART;
  sum += ((const unsigned long long *)in)[at + 3] >> 20;
  APART;
  uint4 four = ((const uint4 *)in)[at + 5];
  APART;
  Triple three = ((const Triple *)in)[at + 7];
  APART;
  sum += ((const Pair *)in)[at].y * ((const Pair *)in)[at].x;
  out[i] = sum + four.x * four.w + four.y * four.z + three.x * three.y + three.z;
}

extern "C" __global__ void gathers(unsigned *out, const unsigned *in, unsigned spread) {
  unsigned i = place();
  if (scramble(i) % 5 == 0)
    return;
  unsigned sum = in[scramble(i) % spread];
  APART;
  Triple three = ((const Triple *)in)[scramble(i + 9) % spread / 4];
  out[i ^ 1] = sum + three.x * three.y + three.z;
}

extern "C" __global__ void loops(unsigned *out, const unsigned *in, int rows, int width) {
  int i = place();
  unsigned sum = 0;
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (int row = 0; row < rows; row++) {
    sum += in[row * width + i];
    APART;
    sum *= in[threadIdx.y * width + threadIdx.x + row];
    if (i % 3 == row % 3)
      sum ^= in[9000 - 2 * i - row];
  }
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (int k = 0; k < i % 11; k++)
    sum += in[i * 5 + k * 7];
  out[i] = sum;
}

template <class T> __device__ void through_banks(unsigned *out, unsigned stride, unsigned sharing) {
  __shared__ T tile[1024];
  unsigned i = threadIdx.x;
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (unsigned k = i; k < 1024; k += workgroup)
    tile[k * 33 % 1024] = T(k);
  __syncthreads();
  T value = T(0);
  if (i % 7 != 3)
    value = tile[i / sharing * stride % 1024];
  unsigned sum = 0;
  for (unsigned k = 0; k < sizeof(T); k++)
    sum += ((unsigned char *)&value)[k];
  out[place()] = sum;
}

extern "C" __global__ void banks1(unsigned *out, unsigned stride, unsigned sharing) { through_banks<unsigned char>(out, stride, sharing); }
extern "C" __global__ void banks4(unsigned *out, unsigned stride, unsigned sharing) { through_banks<unsigned>(out, stride, sharing); }
extern "C" __global__ void banks8(unsigned *out, unsigned stride, unsigned sharing) { through_banks<double>(out, stride, sharing); }
using Four = unsigned __attribute__((ext_vector_type(4)));
extern "C" __global__ void banks16(unsigned *out, unsigned stride, unsigned sharing) { through_banks<Four>(out, stride, sharing); }

// The array is declared with the alignment of a word, but laid out so that its rows are loaded whole.
extern "C" __global__ void rows(unsigned *out, unsigned stride) {
  __shared__ unsigned tile[4 * workgroup];
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (unsigned k = threadIdx.x; k < 4 * workgroup; k += workgroup)
    tile[k] = k * stride;
  __syncthreads();
  const unsigned *row = &tile[threadIdx.x * stride % workgroup * 4];
  out[place()] = row[0] * row[1] + row[2] * row[3];
}

// Unrolling leaves loads of the same words, too far apart for the optimiser to see, but not for the back end.
extern "C" __global__ void repeats(unsigned *out, unsigned stride) {
  __shared__ unsigned tile[4 * workgroup];
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (unsigned k = threadIdx.x; k < 4 * workgroup; k += workgroup)
    tile[k] = k * stride;
  __syncthreads();
  const unsigned *row = &tile[threadIdx.x * stride % workgroup * 4];
  unsigned sum = stride;
#pragma unroll
  for (unsigned round = 0; round < 8; round++)
#pragma unroll
    for (unsigned k = 0; k < 4; k++)
      sum = scramble(scramble(scramble(scramble(scramble(sum) ^ sum) + sum) ^ sum) + sum) * sum + row[k];
  out[place()] = sum;
}

// The lanes' offsets never change, but the lanes that run do, and come back.
extern "C" __global__ void regrouped(unsigned *out, const unsigned *in, unsigned rounds) {
  __shared__ unsigned tile[2048];
  unsigned i = threadIdx.x, sum = 0;
  tile[i * 16] = i;
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (unsigned round = 0; round < rounds; round++)
    if (i % (round / 2 % 3 + 1) == 0) {
      sum += in[i * 24 + round];
      APART;
      tile[i * 16] += sum;
      APART;
    }
  out[place()] = sum + tile[i * 16];
}

extern "C" __global__ void atomics(unsigned *out, unsigned bins) {
  __shared__ unsigned counts[128];
  counts[threadIdx.x] = 0;
  __syncthreads();
  __hip_atomic_fetch_add(&counts[scramble(threadIdx.x) % bins], 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  unsigned count = counts[threadIdx.x];
  __hip_atomic_fetch_add(&out[threadIdx.x * 3 % bins], count, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

extern "C" __device__ NOINLINE unsigned flat_load(const unsigned *pointer, unsigned at) {
  return pointer[at];
}

extern "C" __global__ void flat(unsigned *out, const unsigned *in, unsigned stride) {
  __shared__ unsigned tile[512];
  unsigned own[512], i = place();
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (unsigned k = 0; k < 512; k++)
    own[k] = k * i;
#pragma clang loop unroll(disable) vectorize(disable) interleave(disable)
  for (unsigned k = threadIdx.x; k < 512; k += workgroup)
    tile[k] = k;
  __syncthreads();
  out[i] = flat_load(i % 4 == 0 ? own : i % 4 == 1 ? tile : in, i * stride % 512);
}

extern "C" __global__ void fill(unsigned *words) { words[blockIdx.x * 256 + threadIdx.x] = scramble(blockIdx.x * 256 + threadIdx.x); }

int main() {
  Results in(words);
  fill<<<words / 256, 256>>>(in.device);
  for (unsigned stride : {0, 1, 2, 17, 32}) {
    LAUNCH(strides, 2, workgroup, in.device, stride, stride % 5);
    LAUNCH(sizes, 1, 70, in.device, stride);
    LAUNCH(flat, 1, workgroup, in.device, stride);
    LAUNCH(rows, 1, workgroup, stride);
    LAUNCH(repeats, 1, workgroup, stride);
    for (unsigned sharing : {1, 3}) {
      LAUNCH(banks1, 1, workgroup, stride * 8, sharing);
      LAUNCH(banks4, 1, workgroup, stride, sharing);
      LAUNCH(banks8, 1, workgroup, stride, sharing);
      LAUNCH(banks16, 1, workgroup, stride, sharing);
    }
  }
  // The words of each bank fall from lane to lane.
  LAUNCH(banks4, 1, workgroup, 1024 - 8, 1);
  for (unsigned spread : {7, 100, 20000})
    LAUNCH(gathers, 2, workgroup, in.device, spread);
  LAUNCH(loops, 2, dim3(20, 5), in.device, 9, 37);
  LAUNCH(regrouped, 1, workgroup, in.device, 13);
  for (unsigned bins : {5, 128})
    LAUNCH(atomics, 1, 128, bins);
}

// What clang's coverage mappings get wrong. Each kernel runs on 16 lanes.
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"
#include "system/macros.h"

#define TWICE(value) (2 * (value))
#define ADD(to, amount) (to) += (amount)

struct Span {
  unsigned size;
  unsigned capacity = size > 8 ? size : 8;
  bool is_odd = size && size % 2;
};

__device__ unsigned least(unsigned bound = thread_index() < 4 ? thread_index() : 4) { return bound; }

__global__ void initializers(unsigned *out) { // runs 16
  Span span{thread_index()};
  if (span.size < 100)
    *out = span.capacity + span.is_odd + least(); // runs 16
  else
    *out = 0; // runs 0
}

template <bool Dry> __global__ void returns(unsigned *out) {
  if constexpr (Dry) {
    return; // runs 16
  }
  *out = 1; // runs 16
}

template <bool Dry> __global__ void only_dry(unsigned *out) {
  if (thread_index() < 10) {
    if constexpr (Dry)
      return; // runs 10
    *out = 1; // runs 0
  }
  *out = 2; // runs 6
}

template <bool Checked> __global__ void checked(unsigned *out) {
  if constexpr (Checked) {
    SYSTEM_RETURN_IF(thread_index() < 5);
  }
  *out = 1; // runs 11
}

template <bool Dry> __global__ void asserted(unsigned *out) {
  if constexpr (Dry) {
    if (thread_index() < 6)
      return;
  }
  SYSTEM_ASSERT(out && thread_index() < 99); // runs 10
  *out = 1; // runs 10
  if constexpr (Dry) {
    SYSTEM_RETURN;
  }
  *out = 2; // runs 0
}

__global__ void system_macros(unsigned *out) {
  for (unsigned i = 0; i < 10; ++i) {
    if (i == 5)
      break;
    SYSTEM_ASSERT(out); // runs 16 * 5
    out[thread_index()] += i; // runs 16 * 5
  }
  if (SYSTEM_BOTH(thread_index() < 8, out) || thread_index() > 99) // runs 16
    SYSTEM_ADD(*out, // runs 8
               1); // runs 8
  if (!out)
    ADD(*out, // runs 0
        1); // runs 0
  SYSTEM_ASSERT(out && (thread_index() < 99 || SYSTEM_ZERO)); // runs 16
  if (!out && SYSTEM_ZERO == *out) {
    *out = SYSTEM_ZERO; // runs 0
  }
}

__device__ unsigned included(unsigned value) {
#include "system/step.inc"
  value = TWICE(value) / 2; // runs 16
#include "step.inc"
  return value; // runs 8
}

__global__ void includes(unsigned *out) { *out = included(thread_index()); }

template <class Work> __global__ void each(unsigned *out, Work work) {
  if (thread_index() < 3)
    work(out);
}

#define VARIANT 2
__global__ void variants(unsigned *out) {
#if VARIANT == 1
  *out = 1;
#elif VARIANT == 2
  *out = 2; // runs 16
#else
  *out = 3;
#endif
}

template <int Size> __global__ void selects(unsigned *out) {
  *out = thread_index() < 5
      ? (Size > 0
          ? Size // runs 5
          : 1)
      : 2;
  *out = thread_index() < 99
      ? 3
      : (Size > 0
         && Size < 9); // runs 0
}

void work_in_children() {
  for (int i = 0; i < 3; ++i) {
    if (fork() == 0) // runs 3
      exit(0); // runs 3
    wait(nullptr); // runs 3
  }
  pid_t child = fork(); // runs 1
  if (child > 0) // runs 2
    wait(nullptr); // runs 1
  else
    exit(0); // runs 1
  fflush(stdout); // runs 1
}

int tried;

void try_all_of(int round) try { // runs 10
  if (round % 5 == 0) // runs 10
    throw round; // runs 2
  tried++; // runs 8
} catch (int) {
  tried--; // runs 2
}

struct Trying {
  int sign;
  Trying(int round) try : sign(round < 3 ? -1 : 1) {
    try_all_of(round); // runs 10
  } catch (int) {
    tried--; // runs 0
  }
};

int main() {
  for (int round = 0; round < 10; ++round)
    Trying{round};
  work_in_children();
  LAUNCH(variants, 1, 16);
  LAUNCH(selects<7>, 1, 16);
  LAUNCH(initializers, 1, 16);
  LAUNCH(returns<true>, 1, 16);
  LAUNCH(returns<false>, 1, 16);
  LAUNCH(only_dry<true>, 1, 16);
  LAUNCH(checked<true>, 1, 16);
  LAUNCH(asserted<true>, 1, 16);
  LAUNCH(system_macros, 1, 16);
  LAUNCH(includes, 1, 16);
  auto on_the_device = [] __device__(unsigned *out) {
    if (!out)
      __builtin_trap(); // runs 0
    *out = 1; // runs 3
  };
  LAUNCH(each, 1, 16, on_the_device);
}

// The kinds of function and call that C++ offers. Every launch has 70 threads.
#include "language_shared.h"
#include "language_system.h"

__device__ unsigned triple_odd(unsigned x) {
  if (x % 2) {
    return 3 * x; // runs 35
  }
  return x; // runs 35
}

__global__ void calls_function(unsigned *out) {
  out[thread_index()] = triple_odd(thread_index()); // runs 70
}

__device__ unsigned never_called(unsigned x) {
  return x + 1; // runs 0
}

__device__ inline unsigned never_emitted(unsigned x) {
  return x + 2; // runs 0
}

__global__ void never_launched(unsigned *out) {
  out[0] = never_called(1); // runs 0
}

template <unsigned rounds> __device__ unsigned scramble(unsigned x) {
  for (unsigned i = 0; i < rounds; ++i) {
    x = x * 5 + i; // runs 70 * 3 + 70 * 40
  }
  return x; // runs 2 * 70
}

template <unsigned rounds> __global__ void uses_template(unsigned *out) {
  out[thread_index()] = scramble<rounds>(thread_index()); // runs 2 * 70
}

template <class Body> __device__ void repeat(unsigned times, Body body) {
  for (unsigned i = 0; i < times; ++i) body(i);
}

__global__ void uses_lambda(unsigned *out) {
  unsigned sum = 0;
  repeat(thread_index() % 5, [&](unsigned i) {
    sum += i * i; // runs 14 * 10
  });
  out[thread_index()] = sum;
}

template <class Function> __global__ void applies(unsigned *out, Function function) {
  out[thread_index()] = function(thread_index()); // runs 70
}

// Arguments of 0 to 4 make 1, 1, 3, 5 and 9 calls, of which 1, 1, 2, 3 and 5 are leaves.
__device__ unsigned fibonacci(unsigned n) {
  if (n < 2) {
    return n; // runs 14 * 12
  }
  return fibonacci(n - 1) + fibonacci(n - 2); // runs 14 * 7
}

__global__ void recurses(unsigned *out) { out[thread_index()] = fibonacci(thread_index() % 5); }

__device__ unsigned twice(unsigned x) {
  return 2 * x; // runs 10 * 4
}

__device__ unsigned halve(unsigned x) {
  return x / 2; // runs 60 * 4
}

__device__ unsigned (*operations[2])(unsigned) = {twice, halve};

__global__ void calls_indirectly(unsigned *out, unsigned rounds) {
  unsigned x = 1000 + thread_index();
  for (unsigned i = 0; i < rounds; ++i) {
    x = operations[thread_index() >= 10](x); // runs 70 * 4
  }
  out[thread_index()] = x;
}

struct Line {
  __device__ virtual unsigned size(unsigned side) const {
    return side; // runs 56
  }
};

struct Square : Line {
  __device__ unsigned size(unsigned side) const override {
    return side * side; // runs 14
  }
};

NOINLINE __device__ unsigned measure(const Line *shape, unsigned side) { return shape->size(side); }

__global__ void calls_virtually(unsigned *out) {
  Line line;
  Square square;
  out[thread_index()] = measure(thread_index() % 5 ? &line : &square, thread_index());
}

__device__ unsigned char pattern[4] = {1, 2, 3, 4};

__global__ void copies_bytes(unsigned *out) {
  __builtin_memcpy(out + thread_index(), pattern, thread_index() % 5); // runs 70
}

struct Guard {
  unsigned *total;
  __device__ ~Guard() {
    *total += 1; // runs 70 * 2
  }
};

__global__ void destroys(unsigned *out) {
  for (unsigned i = 0;; ++i) {
    Guard guard{out + thread_index()};
    if (i == 1) {
      break; // runs 70
    }
  }
}

__attribute__((no_profile_instrument_function)) __global__ void uncounted(unsigned *out) {
  out[thread_index()] = 9;
}

// language_other.hip has a function and a kernel of these names too.
static NOINLINE __device__ unsigned namesake(unsigned x) {
  return x + 1; // runs 70
}

static __global__ void namesake_kernel(unsigned *out) {
  out[thread_index()] = namesake(shared_inline(shared_outline(thread_index()))); // runs 70
}

// A dynamic initializer gives the host module a constructor of its own.
unsigned rounds = atoi("4");

int main() {
  LAUNCH(calls_function, 2, 35);
  LAUNCH(uses_template<3>, 2, 35);
  LAUNCH(uses_template<40>, 1, 70);
  LAUNCH(uses_lambda, 1, 70);
  auto flip = [] __device__(unsigned x) {
    return x ^ 5; // runs 70
  };
  LAUNCH(applies, 1, 70, flip);
  LAUNCH(recurses, 1, 70);
  LAUNCH(calls_indirectly, 1, 70, rounds);
  LAUNCH(calls_virtually, 1, 70);
  LAUNCH(copies_bytes, 1, 70);
  LAUNCH(destroys, 1, 70);
  LAUNCH(uncounted, 1, 70);
  LAUNCH(in_system_header, 1, 70);
  LAUNCH(namesake_kernel, 1, 70);
  LAUNCH(shared_kernel<7>, 1, 70);
  launch_other();
}

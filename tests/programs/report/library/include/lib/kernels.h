// The comment after a line says what a report has for it: a count, `none`, or the sides on which it
// was never compiled.
#pragma once
#include "config.h"
#include <settings.h>

LIB_BEGIN

template <class T> LIB_KERNEL(64) void declared(T *out); // none

template <class T, typename = decltype(sizeof(T) >= 1)> LIB_KERNEL(64) void added(T *out, int n) { // device
  static_assert(sizeof(T) > 1, "}"); // none
  /* { */ // none

  LIB_UNROLL
  for (int i = 0; i < 4; ++i) // device
    out[i] = n; // device
#if LIB_LEVEL > 2
  out[0] = 3; // none
#else
  out[0] = 2; // device
#endif
} // device

template <class T> void launch_added(T *out) { // host
  added<T><<<1, 64>>>(out, 1); // host
} // host

template <class T> struct pair {
  __host__ __device__ pair(T a)
      : first(a), // both
        second(a) {} // both
  LIB_DEVICE T sum() const { return first + second; } // device
  pair(const pair &) = default; // none
  T first, second; // none
};

template <int way> __global__ void three_ways(unsigned *out) {
  if LIB_CONSTEXPR (way == 0) {
    out[0] = 1; // 5
  } else if constexpr (way == 1) {
    out[0] = 2; // 7
  } else if constexpr (way == 2) {
    out[0] = 3; // device
  } else {
    static_assert(way < 0, "no such way"); // none
  }
  auto never_called = [](auto value) {
    return value + 1; // device
  };
  out[1] = 4; // 12
}

__device__ inline unsigned unused(unsigned value) { // 0
  // none
#ifdef LIB_NEVER_DEFINED
  value = 0; // none
#endif
  return value; // 0
}

template <class T> constexpr int size_of() { return sizeof(T); } // none
constexpr int four() { return 4; } // none
consteval int five() { return 5; } // none
static_assert(size_of<int>() == four());

#if 0
template <class T> __global__ void removed(T *out) { *out = 1; } // none
#elif defined(LIB_OPTION) && LIB_OPTION == 3
template <class T> __global__ void optional(T *out) { *out = 1; } // device
#else
template <class T> __global__ void without_option(T *out) { *out = 1; } // none
#endif

#ifdef __HIP_DEVICE_COMPILE__
template <class T> __host__ __device__ T sided(T value) { return value; } // device
#else
template <class T> __host__ __device__ T sided(T value) { return -value; } // host
#endif

#if __has_include(<no_such_library.h>)
template <class T> __device__ T with_library(T value) { return value; } // none
#elif __has_include(<stdio.h>)
template <class T> __device__ T without_library(T value) { return value; } // device
#endif

#ifdef SET_BY_A_SYSTEM_HEADER
__device__ inline int chosen() { return 1; } // 0
template <class T> __device__ T beside_it(T value) { return value; } // device
#else
template <class T> __device__ T chosen() { return 2; } // none
#endif

template <class T> __host__ __device__ T used_by_the_host(T value) {
#ifdef __HIP_DEVICE_COMPILE__
  return value + 1; // device, where the host ran
#else
  return value;
#endif
}

#if defined(__cpp_lib_expected) || __cpp_lib_chrono >= 202306L
template <class T> __device__ T of_a_later_standard(T value) { return value; } // none
#elif __cpp_nontype_template_args >= 201911L
template <class T> __device__ T of_this_standard(T value) { return value; } // device
#endif

struct day {
  __device__ constexpr day(int number) : number(number) {} // 0
  __device__ constexpr bool operator==(day other) const { return number == other.number; } // 0
  __device__ constexpr int next() const { return number + 1; } // 0
  int number;
};
template <class T> __device__ constexpr T twice(T value) { return 2 * value; } // 0
__device__ inline int later(const day &first) { return twice(first.next()); } // 0

struct width {
  constexpr width(int bits) : bits(bits) {} // none
  constexpr operator int() const { return bits; } // none
  int bits;
};
constexpr int eight() { return width(8); } // none
constexpr int checked_by_the_test() { return eight(); } // none

LIB_END

// A small vector and a range, in the style of template libraries: many tiny inline functions.
#pragma once

#include "gpu.h"

template <typename T, int N> struct Vector {
  T parts[N];

  __device__ T &operator[](int i) { return parts[i]; }
  __device__ const T &operator[](int i) const { return parts[i]; }
};

template <typename T, int N, typename F> __device__ Vector<T, N> generate(F part) {
  Vector<T, N> result;
#pragma unroll
  for (int i = 0; i < N; i++)
    result[i] = part(i);
  return result;
}

template <typename T, int N>
__device__ Vector<T, N> operator+(const Vector<T, N> &a, const Vector<T, N> &b) {
  return generate<T, N>([&](int i) { return a[i] + b[i]; });
}

template <typename T, int N>
__device__ Vector<T, N> operator-(const Vector<T, N> &a, const Vector<T, N> &b) {
  return generate<T, N>([&](int i) { return a[i] - b[i]; });
}

template <typename T, int N> __device__ Vector<T, N> operator*(const Vector<T, N> &a, T scale) {
  return generate<T, N>([&](int i) { return a[i] * scale; });
}

template <typename T, int N> __device__ T dot(const Vector<T, N> &a, const Vector<T, N> &b) {
  T sum = 0;
#pragma unroll
  for (int i = 0; i < N; i++)
    sum += a[i] * b[i];
  return sum;
}

template <typename T, int N> __device__ T squared_length(const Vector<T, N> &a) {
  return dot(a, a);
}

template <typename T> __device__ T cube(T value) { return value * value * value; }

template <typename T> __device__ T at_least(T value, T floor) {
  return value < floor ? floor : value;
}

template <typename T> struct Span {
  T *first;
  int size;

  __device__ T *begin() const { return first; }
  __device__ T *end() const { return first + size; }
};

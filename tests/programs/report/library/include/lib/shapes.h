// Nothing here is compiled unless INSTANTIATE is defined. Then clang says what there is to count.
#pragma once

template <class T> __device__ T shapes(T value, T (&items)[3]) {
  // A comment.

  if (value > 1 && (value < 9 || !(value == 20)))
    value += 1;
  else if (value == 0) {
    value = value ? 2 : 3;
  }
  for (T item : items)
    value += item;
  for (int round = 0; round < value; ++round) {
    while (value > 50)
      value /= 2;
  }
  do {
    value -= 1;
  } while (value > 7);
  bool both = value > 2 && value < 5;
  switch (value) {
  case 1:
  case 2:
    return both;
  }
  return value;
}

#ifdef INSTANTIATE
template __device__ int shapes(int, int (&)[3]);
#endif

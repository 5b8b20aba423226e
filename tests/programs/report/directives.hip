#include "gpu.h"
#include "system/openmp.h"
__global__ void kernel(unsigned *out) { *out = 1; }
#define SHARE_OUT _Pragma("omp for")
#define EACH(index) for (int index = 0; index < 100; ++index)
#define ONE 1
int values[100];
void orphaned() {
#pragma omp single
  values[2] = 1; // orphaned single
  SHARE_OUT for (int at = 3; at < 100; ++at) values[at] = ONE; // orphaned shared
  [] {
    if (values[2] == 1)
      for (int index = 3; index < 8; ++index) {
        values[index] = 1; // in a lambda
      }
  }();
  [[maybe_unused]] auto generic = [](auto count) {
    values[0] = 3; // in an unused lambda
#pragma omp simd
    for (int index = 0; index < count; ++index) values[index] = 1;
  };
#if 0
#pragma omp single
#endif
  values[2] = 1; // after a skipped directive
  _Pragma("omp single") values[2] = 1; // beside its directive
#pragma omp for
  EACH(index)
    values[index] = 1; // in a macro's loop
}
#define PRAGMA(text) _Pragma(#text)
#define OMP(words) PRAGMA(omp words)
#define ONCE _Pragma("omp single")
#define SHARE_EACH(index) OMP(for) EACH(index)
#define CLEAR_ONCE ONCE { values[2] = 0; }
#define DO_ONCE(statement) ONCE statement
void through_macros() {
  ONCE
  values[2] = 1; // under a macro
  if (values[99] < 0) return;
  ONCE values[2] = 1; // beside a macro
  OMP(single nowait)
  {
    values[2] = 1; // under a macro's argument
  }
  OMP(barrier)
  values[0] = 1; // after a macro's barrier
  CLEAR_ONCE
  values[0] = 1; // after a macro's statement
  DO_ONCE(values[2] = 1;)
  values[0] = 1; // after an argument's statement
  SHARE_EACH(index) {
    values[index] = 1; // in a macro's shared loop
  }
  OMP(critical)
  if (values[0] < 0)
    values[0] = 0; // under a macro's branch
  if (values[99] < 0) return;
  _Pragma("omp single") values[2] = 1; // beside a directive after a jump
  if (values[99] < 0) return;
  [[omp::directive(single)]] values[2] = 1; // beside an attribute after a jump
  values[0] = 1; // after them all
}
#define BEGIN_ONCE ONCE {
#define END_ONCE }
void in_opened_blocks() {
  BEGIN_ONCE
  values[2] = 1; // first in a macro's block
  values[2] = 1; // last in a macro's block
  END_ONCE
  values[0] = 1; // after a macro's block
  BEGIN_ONCE
  values[2] = 1;
  values[2] = ONE; // before a written brace
  }
  values[0] = 1; // after a written brace
}
void with_system_macros() {
#pragma omp single
  values[2] = LIBRARY_ONE; // ending in a system macro
#pragma omp single
  LIBRARY_FIRST = 1; // starting with a system macro
#pragma omp critical
  LIBRARY_CHECK(values[0] >= 0 && values[1] >= 0); // a system macro's check
  LIBRARY_OPENMP_SINGLE
  values[2] = 1; // under a system macro
  LibraryOmp(masked) {
    values[2] = 1; // under a system macro's argument
  }
  LibraryOmp(barrier)
  values[0] = 1; // after a system macro's barrier
  LibraryOmp(critical)
  if (values[0] < 0)
    values[0] = 0; // under a system macro's branch
  LIBRARY_COMPLEX_SINGLE real = LIBRARY_ONE; // of a system macro's type
  if (real < 0) return;
  LIBRARY_OPENMP_SINGLE values[2] = 1; // beside a system macro
  values[0] = 1; // after the system macros
}
int main() {
  LAUNCH(kernel, 1, 1);
#pragma omp parallel num_threads(1)
  {
    values[0] = 1; // plain
  }
#pragma omp parallel num_threads(4)
  {
#pragma omp single
    values[2] = 1; // single
    SHARE_OUT
    for (int index = 3; index < 100; ++index) {
      values[index] = 1; // shared
    }
  }
#pragma omp parallel num_threads(2)
  orphaned();
#pragma omp parallel num_threads(2)
  through_macros();
#pragma omp parallel num_threads(2)
  in_opened_blocks();
#pragma omp parallel num_threads(2)
  with_system_macros();
#pragma omp teams distribute parallel for num_teams(1)
  for (int index = 0; index < 100; ++index) {
    if (values[0] == 2) {
      values[1] = 1; // never
    }
  }
#pragma omp parallel for num_threads(2)
  for (int index = 0; index < 100; ++index) {
    values[index] += 1; // each
    if (index % 4 == 0) {
      values[index] += 1; // fourth
    }
  }
#pragma omp parallel for num_threads(2)
  for (int index = 0; index < 100; ++index) values[index] += 1; // in one line
#pragma omp parallel for num_threads(2)
  EACH(index)
    values[index] += ONE; // with macros
#pragma omp parallel master taskloop num_threads(2)
  for (int index = 0; index < 100; ++index)
    values[index] += 1; // in tasks
#pragma omp task
  if (values[0] < 0)
    values[0] = 0; // a task's branch
#pragma omp simd \
    simdlen(4)
  for (int index = 0; index < 100; ++index) {
    if (values[index] < 0) {
      values[index] = 0; // unmapped
    }
  }
#pragma omp barrier
  for (int index = 0; index < 7; ++index) {
    values[index] = 0; // after
  }
}

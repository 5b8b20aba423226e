// A target region that needs no device library.
#include <stdio.h>

static unsigned thread_index() {
#ifdef __AMDGCN__
  return __builtin_amdgcn_workgroup_id_x() * 70 + __builtin_amdgcn_workitem_id_x();
#else
  return 0;
#endif
}

int main() {
  unsigned out[3 * 70] = {};
  for (int launch = 0; launch < 2; ++launch) {
#pragma omp target teams ompx_bare num_teams(3) thread_limit(70) map(tofrom : out)
    {
      unsigned index = thread_index();
      if (index % 7 == 0) {
        out[index] += 100;
      }
      for (unsigned round = 0; round < index % 3; ++round) {
        out[index] += round + 1;
      }
    }
  }
  unsigned sum = 0;
  for (unsigned value : out) sum += value;
  printf("sum %u\n", sum);
}

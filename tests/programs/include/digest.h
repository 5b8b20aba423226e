#pragma once

#include <stddef.h>
#include <stdio.h>

// Ends a line with a digest of some results, by which builds are compared.
inline void print_digest(const unsigned *words, size_t count) {
  unsigned long long digest = 0;
  for (size_t i = 0; i < count; ++i) digest = (digest ^ words[i]) * 0x100000001b3 + 1;
  printf("%016llx\n", digest);
}

// What a program of `generator::statements` calls. Each function takes its caller's line.
#pragma once

#include <stdio.h>

#include "system/macros.h"

// For each line: how often it ran, and how often its test was true and false.
inline unsigned tallies[1 << 16][3];
inline unsigned state = 1, sink;

inline unsigned next() { return (state = state * 1664525 + 1013904223) >> 16; }
inline bool coin() { return next() % 2; }
inline void hit(int line) { ++tallies[line][0]; }

inline bool test(int line) {
  bool value = next() % 3 == 0;
  hit(line);
  ++tallies[line][value ? 1 : 2];
  return value;
}

inline unsigned pick(int line) { return hit(line), next() % 4; }

inline int (&two(int line))[2] {
  static int values[2];
  return hit(line), values;
}

inline void print() {
  for (auto &tally : tallies)
    if (tally[0])
      printf("%d %u %u %u\n", int(&tally - tallies), tally[0], tally[1], tally[2]);
}

#define HIT(line) hit(line)
#define HIT_AND_RETURN(line) return hit(line)
#define RETURN_IF(line) \
  do {                  \
    if (test(line))     \
      return;           \
  } while (0)

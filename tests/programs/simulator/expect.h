// Checks that name their line and end the program, and the choice of a scenario by its name.
#pragma once

#include <initializer_list>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXPECT_EQ(actual, expected)                                                          \
  do {                                                                                       \
    long long got = (long long)(actual), wanted = (long long)(expected);                     \
    if (got != wanted) {                                                                     \
      fprintf(stderr, "line %d: %s is %#llx, not %#llx\n", __LINE__, #actual, got, wanted); \
      _exit(1);                                                                              \
    }                                                                                        \
  } while (0)

#define EXPECT(condition) EXPECT_EQ(bool(condition), true)
#define OK(call) EXPECT_EQ(call, 0)

struct Scenario {
  const char *name;
  void (*run)();
};

#define SCENARIO(name) Scenario{#name, name}

inline int run_scenario(const char *name, std::initializer_list<Scenario> scenarios) {
  for (const Scenario &scenario : scenarios)
    if (!strcmp(scenario.name, name)) {
      scenario.run();
      puts("passed");
      return 0;
    }
  fprintf(stderr, "no scenario is called %s\n", name);
  return 1;
}

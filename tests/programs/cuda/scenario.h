// Runs the scenario that the command line names, and keeps its expected count.
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <initializer_list>

#define CHECK(call)                                                                   \
  do {                                                                                \
    if (int error = (call)) {                                                         \
      fprintf(stderr, "%s:%d: error %d from %s\n", __FILE__, __LINE__, error, #call); \
      _exit(1);                                                                       \
    }                                                                                 \
  } while (0)

// The profile must hold the sum of these lines.
inline void expect(unsigned threads) {
  printf("expect %u\n", threads);
  fflush(stdout);
}

// Each scenario also runs without the runtime, and must print the same.
inline int call_runtime(const char *name) {
  void *function = dlsym(RTLD_DEFAULT, name);
  return function ? ((int (*)())function)() : 0;
}

// Ends the process with no last write.
inline void exit_unseen() { syscall(SYS_exit_group, 0); }

inline void fork_and_exit() {
  if (fork() == 0) exit(0);
  int status;
  wait(&status);
  CHECK(status);
}

struct Scenario {
  const char *name;
  void (*run)();
};

#define SCENARIO(name) Scenario{#name, name}

inline int run_scenario(int argc, char **argv, std::initializer_list<Scenario> scenarios) {
  for (Scenario scenario : scenarios) {
    if (argc == 2 && !strcmp(argv[1], scenario.name)) {
      scenario.run();
      return 0;
    }
  }
  fprintf(stderr, "no such scenario\n");
  return 2;
}

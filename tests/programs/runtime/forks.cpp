// Functions that fork. Each comment gives its line's count over all the processes.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

struct Road {
  int fork() { return 1; }
};

static void in_a_loop() {
  for (int i = 0; i < 3; ++i) {
    if (fork() == 0) {
      sink = 1; // runs 3
      _exit(0);
    }
    wait(nullptr); // runs 3
  }
  sink = 2; // runs 1
}

static void into_a_variable() {
  sink = 1; // runs 1
  pid_t child = ::fork(); // runs 1
  sink = 2; // runs 2
  if (child < 0) { // runs 2
    abort(); // runs 0
  } else if (child > 0) {
    wait(nullptr); // runs 1
  } else {
    sink = 3; // runs 1
    exit(0);
  }
  sink = 4; // runs 1
}

static void in_a_switch() {
  switch (fork()) {
  case 0:
    _exit(0); // runs 1
  default:
    wait(nullptr); // runs 1
  }
  sink = 1; // runs 1
}

static void in_name_only(Road road) {
  road.fork();
  auto unused = [] { return fork(); };
  sink = 1; // runs 1
}

int main() {
  in_a_loop(); // runs 1
  into_a_variable();
  in_a_switch();
  in_name_only({});
  pid_t first = fork(); // runs 1
  pid_t second = fork(); // runs 2
  sink = 1; // runs 4
  if (!second)
    return 0; // runs 2
  waitpid(second, nullptr, 0); // runs 2
  if (!first)
    return 0; // runs 1
  waitpid(first, nullptr, 0); // runs 1
}

// Host code alone, as a program or, with -DLIBRARY=NAME, as a library. It does what its words say.
// The counts to check are those of `work`, or of NAME, which count as [calls, odd arguments].
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../include/endings.h"

extern "C" {
int __llvm_profile_write_file();
int __llvm_profile_dump();
void __llvm_profile_reset_counters();
void __llvm_profile_set_filename(const char *);
int __llvm_profile_set_file_object(FILE *, int);
}

#define CHECK(condition) ((condition) || (fputs("failed: " #condition "\n", stderr), raise(SIGKILL)))

#ifdef LIBRARY
#define work LIBRARY
#endif

static volatile int sink;

extern "C" __attribute__((noinline)) void work(int argument) {
#ifdef LOOP
  // Another hash for the same number of counters.
  while (argument % 2) --argument;
#else
  if (argument % 2) sink = argument;
#endif
}

// The indirect call has a value profile under --generate.
static void (*volatile worker)(int) = work;

static void *repeat(void *times) {
  for (long i = 0; i < (long)times; ++i) worker(i);
  return nullptr;
}

// Its inner loop holds its counts in registers, and has two exits. They are of the calls, the rows,
// the columns, the rows that end early, and the columns that are multiples of 3.
extern "C" void *sweep(void *rows) {
  for (int row = 0; row < (long)rows; ++row) {
    for (int column = 0; column < 30; ++column) {
      if (column == row % 2 * 100 + 9) break;
      if (column % 3 == 0) sink = column;
    }
  }
  return nullptr;
}

static long at_destruction, at_the_very_end;

static struct Late {
  ~Late() { repeat((void *)at_destruction); }
} late;

__attribute__((destructor)) static void last() { repeat((void *)at_the_very_end); }

// Returns the words that are left after "end".
extern "C" __attribute__((visibility("protected"))) char **obey(char **words) {
  static pthread_t threads[4];
  static void *library;
  auto number = [&] { return atol(*words++); };
  auto skip_child = [&] {
    for (int depth = 1; depth; ++words) {
      depth += !strcmp(*words, "fork") - !strcmp(*words, "parent");
    }
  };
#define ON(name) else if (!strcmp(word, name))
  while (const char *word = *words) {
    ++words;
    if (!strcmp(word, "end")) break;
    ON("work") repeat((void *)number());
    ON("destructor") at_destruction = number();
    ON("last") at_the_very_end = number();
    ON("threads") {
      void *times = (void *)number();
      for (auto &thread : threads) pthread_create(&thread, nullptr, repeat, times);
    }
    ON("sweepers") {
      void *rows = (void *)number();
      for (auto &thread : threads) pthread_create(&thread, nullptr, sweep, rows);
    }
    ON("join") for (auto thread : threads) pthread_join(thread, nullptr);
    ON("write") CHECK(!__llvm_profile_write_file());
    ON("dump") CHECK(!__llvm_profile_dump());
    ON("reset") __llvm_profile_reset_counters();
    ON("name") __llvm_profile_set_filename(*words++);
    ON("file") __llvm_profile_set_file_object(fopen(*words++, "w+b"), 0);
    ON("open") CHECK(library = dlopen(*words++, RTLD_NOW));
    ON("library") words = ((decltype(&obey))dlsym(library, "obey"))(words);
    ON("close") CHECK(!dlclose(library));
    // The child takes the words up to "parent", and the parent those after.
    ON("fork") { if (fork()) skip_child(); }
    ON("parent") exit(0);
    ON("wait") for (int status; wait(&status) > 0;) CHECK(!status);
    ON("system") CHECK(!system(*words++));
    ON("end-by") end_by(*words++);
    ON("_exit") _exit(0);
    ON("true") execlp("true", "true", nullptr);
    ON("vfork") { if (!vfork()) _exit(0); }
    ON("daemon") CHECK(!daemon(1, 1));
    ON("kill") raise(SIGKILL);
    else CHECK(!"a known word");
  }
  return words;
}

#ifndef LIBRARY
int main(int, char **arguments) { obey(arguments + 1); }
#endif

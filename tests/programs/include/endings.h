// The ways for a process to end with no exit handlers. Those that have a status end with 7.
#pragma once

#include <assert.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

inline void say_handled(int) { (void)!write(1, "handled\n", 8); }

// Prints what the program can see of a signal's action.
inline void show_action(int number) {
  struct sigaction action;
  sigaction(number, nullptr, &action);
  printf("default %d, ours %d, flags %x\n", action.sa_handler == SIG_DFL,
         action.sa_handler == say_handled, action.sa_flags & (SA_SIGINFO | SA_RESETHAND));
  fflush(stdout);
}

// SIGTERM comes while this thread does nothing but allocate.
inline void terminate_in_malloc() {
  static pthread_t victim = pthread_self();
  pthread_t thread;
  auto strike = [](void *) -> void * { return usleep(20000), pthread_kill(victim, SIGTERM), nullptr; };
  pthread_create(&thread, nullptr, strike, nullptr);
  for (void *volatile block;; free(block)) block = malloc(100000);
}

// The stack overflows. The alternate one holds two signals' frames, and little else.
inline void overflow_into(void (*handler)(int), int flags) {
  const size_t guard = 4096, size = 2 * (getauxval(AT_MINSIGSTKSZ) ?: 4096) + 1536;
  char *pages = (char *)mmap(nullptr, guard + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + guard, size, PROT_READ | PROT_WRITE);
  const stack_t alternate = {pages + guard, 0, size};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_handler = handler, action.sa_flags = SA_ONSTACK | flags;
  sigaction(SIGSEGV, &action, nullptr);
  const rlimit small_stack = {1 << 20, 1 << 20};
  setrlimit(RLIMIT_STACK, &small_stack);
  for (volatile size_t page = 4096;;) *(volatile char *)__builtin_alloca(page) = 0;
}

inline void end_by(const char *how) {
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  const char *words[] = {"sh", "-c", "exit $(($4 + ${ADDEND:-0}))", "0", "1", "2", "3", "7", nullptr};
  const char *environment[] = {"ADDEND=3", nullptr};
#define BY(name) else if (!strcmp(how, name))
  if (!strcmp(how, "_exit")) _exit(7);
  BY("_Exit") _Exit(7);
  BY("quick_exit") quick_exit(7);
  BY("execv") execv("/bin/sh", (char **)words);
  BY("execvp") execvp("sh", (char **)words);
  BY("fexecve") fexecve(open("/bin/sh", O_RDONLY), (char **)words, environ);
  BY("execl") execl("/bin/sh", "sh", "-c", words[2], "0", "1", "2", "3", "7", nullptr);
  BY("execlp") execlp("sh", "sh", "-c", "exit 7", nullptr);
  BY("execle") execle("/bin/sh", "sh", "-c", words[2], "0", "1", "2", "3", "4", nullptr, environment);
  BY("abort") abort();
  BY("assert") assert(!"it holds");
  BY("term") kill(getpid(), SIGTERM), pause();
  BY("int") signal(SIGINT, SIG_DFL), raise(SIGINT);
  BY("segv") *(volatile int *)8 = 0;
  BY("sys") raise(SIGSYS);
  BY("overflow") overflow_into([](int) {}, SA_RESETHAND);
  BY("overflow-aborts") overflow_into([](int) { abort(); }, 0);
  BY("term-in-malloc") terminate_in_malloc();
  BY("term-in-pselect") {
    sigset_t term, none;
    sigemptyset(&none), sigemptyset(&term), sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr), raise(SIGTERM);
    pselect(0, nullptr, nullptr, nullptr, nullptr, &none);
  }
  BY("handled-abort") {
    printf("was default %d\n", signal(SIGABRT, say_handled) == SIG_DFL);
    show_action(SIGABRT), abort();
  }
  BY("handler-exits") signal(SIGTERM, [](int) { _exit(7); }), raise(SIGTERM);
  BY("handler-raises") {
    show_action(SIGTERM);
    signal(SIGTERM, [](int number) { say_handled(0), signal(number, SIG_DFL), raise(number); });
    raise(SIGTERM);
  }
  BY("handler-runs-once") {
    struct sigaction once = {};
    once.sa_handler = say_handled, once.sa_flags = SA_RESETHAND;
    sigaction(SIGTERM, &once, nullptr);
    show_action(SIGTERM), raise(SIGTERM), show_action(SIGTERM), raise(SIGTERM);
  }
  // Another process sends SIGTERM while this thread has the lock on the loader's list.
  BY("term-with-lock") {
    auto hold = [](dl_phdr_info *, size_t, void *) {
      int pipes[2];
      if (pipe(pipes) == 0 && syscall(SYS_fork) == 0) kill(getppid(), SIGTERM), syscall(SYS_exit, 0);
      char byte;
      return close(pipes[1]), (void)!read(pipes[0], &byte, 1), 1;
    };
    for (dl_iterate_phdr(hold, nullptr);;) pause();
  }
  // The same while it has that lock in a timed wait, as HIP has a stream's during a copy.
  BY("term-in-timed-wait") {
    auto hold = [](dl_phdr_info *, size_t, void *) {
      if (syscall(SYS_fork) == 0) usleep(20000), kill(getppid(), SIGTERM), syscall(SYS_exit, 0);
      pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
      pthread_cond_t never = PTHREAD_COND_INITIALIZER;
      timespec end;
      clock_gettime(CLOCK_REALTIME, &end);
      end.tv_nsec += 100000000, end.tv_sec += end.tv_nsec / 1000000000, end.tv_nsec %= 1000000000;
      return pthread_mutex_lock(&mutex), pthread_cond_timedwait(&never, &mutex, &end), 1;
    };
    for (dl_iterate_phdr(hold, nullptr);;) pause();
  }
  // No write is possible, as the thread has the lock on the loader's list.
  BY("abort-with-lock") dl_iterate_phdr([](dl_phdr_info *, size_t, void *) -> int { abort(); }, nullptr);
  fprintf(stderr, "%s did not end the process\n", how);
  raise(SIGKILL);
}

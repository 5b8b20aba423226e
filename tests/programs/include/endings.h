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
  // No write is possible, as the thread has the lock on the loader's list.
  BY("abort-with-lock") dl_iterate_phdr([](dl_phdr_info *, size_t, void *) -> int { abort(); }, nullptr);
  fprintf(stderr, "%s did not end the process\n", how);
  raise(SIGKILL);
}

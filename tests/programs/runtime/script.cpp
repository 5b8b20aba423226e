// A plain C++ program that does what its arguments say, in order. `step` lists the words.
#include <dlfcn.h>
#include <errno.h>
#include <gpupgo.h>
#include <profile/instr_prof_interface.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../include/endings.h"

// The runtime may be preloaded, not linked.
#pragma weak gpupgo_add_table
#pragma weak gpupgo_write
#pragma weak gpupgo_reset
#pragma weak __llvm_profile_hip_collect_device_data

extern "C" {
int __llvm_profile_write_file();

int hipDeviceReset();
int hipDeviceSynchronize();
int hipGetDeviceCount(int *count);
int hipGraphInstantiate(void **executable, void *graph, void *, char *, size_t);
int hipGraphLaunch(void *executable, void *stream);
int hipMalloc(unsigned **pointer, size_t size);
int hipMemcpyDtoH(void *to, void *from, size_t size);
int hipModuleGetFunction(void **function, void *module, const char *name);
int hipModuleLaunchKernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, unsigned shared, void *stream, void **arguments, void **);
int hipModuleLoad(void **module, const char *path);
int hipModuleLoadData(void **module, const void *image);
int hipModuleLoadDataEx(void **module, const void *image, unsigned, void *, void **);
int hipModuleUnload(void *module);
int hipSetDevice(int device);
int hipStreamAddCallback(void *stream, void (*)(void *, int, void *), void *, unsigned);
int hipStreamBeginCapture(void *stream, int mode);
int hipStreamCreateWithFlags(void **stream, unsigned flags);
int hipStreamEndCapture(void *stream, void **graph);
}

#define CHECK(call)                                          \
  if (int error = (call)) {                                  \
    fprintf(stderr, "error %d from %s\n", error, #call);     \
    _exit(99);                                               \
  }

namespace {

char **words;
unsigned rounds = 3, blocks = 2;
void *library = RTLD_DEFAULT;
void *module;
void *graph;
thread_local void *stream;
thread_local unsigned *out;

const char *word() {
  CHECK(!*words);
  return *words++;
}

unsigned number() { return strtoul(word(), nullptr, 0); }

unsigned *results() {
  if (!out) CHECK(hipMalloc(&out, 100 * sizeof *out));
  return out;
}

void launch(const char *kernel) {
  char name[64];
  snprintf(name, sizeof name, "launch_%s", kernel);
  void *launcher = dlsym(library, name);
  if (!launcher) launcher = dlsym(RTLD_DEFAULT, name);
  CHECK(!launcher);
  ((void (*)(unsigned *, unsigned, void *))launcher)(results(), rounds, stream);
}

void launch_from_module(const char *kernel) {
  void *function;
  CHECK(hipModuleGetFunction(&function, module, kernel));
  results();
  void *arguments[] = {&out, &rounds};
  CHECK(hipModuleLaunchKernel(function, blocks, 1, 1, 50, 1, 1, 0, stream, arguments, nullptr));
}

const void *read_file(const char *path) {
  static char image[1 << 20];
  FILE *file = fopen(path, "rb");
  CHECK(!file || !fread(image, 1, sizeof image, file) || !feof(file) || fclose(file));
  return image;
}

// The table of the format's fixtures, which is at this address.
void add_table(const void *image) {
  const uint64_t base = 0x7f0000001000;
  auto read = [](void *image, uint64_t address, void *buffer, size_t size) {
    return memcpy(buffer, (char *)image + (address - base), size), 0;
  };
  CHECK(gpupgo_add_table("gfx942", base, read, (void *)image));
}

// Each thread launches twice on a stream of its own, and writes in between.
void launch_from_threads(unsigned count, const char *kernel) {
  auto work = [](void *kernel) -> void * {
    CHECK(hipStreamCreateWithFlags(&stream, 1));
    launch((char *)kernel);
    CHECK(gpupgo_write());
    launch((char *)kernel);
    return nullptr;
  };
  pthread_t threads[64];
  for (unsigned i = 0; i < count; ++i) pthread_create(&threads[i], nullptr, work, (void *)kernel);
  for (unsigned i = 0; i < count; ++i) pthread_join(threads[i], nullptr);
}

void exit_from_thread() {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void *) -> void * { exit(number()); }, nullptr);
  pthread_join(thread, nullptr);
}

// Another thread writes for as long as this one takes to start HIP.
void keep_writing() {
  static volatile bool started;
  auto work = [](void *) -> void * {
    while (!started) CHECK(gpupgo_write());
    return nullptr;
  };
  pthread_t thread;
  pthread_create(&thread, nullptr, work, nullptr);
  results();
  started = true;
  pthread_join(thread, nullptr);
}

// Launches and copies for ever, with a dot for each launch. Another process sends SIGTERM, and
// sends it again as `timeout` does.
void *launch_until_ended(void *kernel) {
  const pid_t process = getpid();
  for (unsigned turn = 0, first;; ++turn) {
    launch((char *)kernel), putchar('.');
    if (turn == 1 && syscall(SYS_fork) == 0) {
      usleep(10000), kill(process, SIGTERM), usleep(1000), kill(process, SIGTERM);
      syscall(SYS_exit, 0);
    }
    CHECK(hipMemcpyDtoH(&first, out, sizeof first));
  }
}

void launch_in_background(const char *kernel) {
  pthread_t thread;
  pthread_create(&thread, nullptr, launch_until_ended, (void *)kernel);
  for (;;) pause();
}

int call_by_name(const char *function) { return ((int (*)())dlsym(RTLD_DEFAULT, function))(); }

void skip_past(const char *end) {
  while (strcmp(word(), end)) {}
}

// The child takes the words up to "parent", and the parent those after.
void fork_and_wait() {
  if (pid_t child = fork()) {
    int status;
    CHECK(waitpid(child, &status, 0) != child || status);
    skip_past("parent");
  }
}

const char *await_file(const char *path) {
  for (int tries = 0; access(path, F_OK); ++tries) CHECK(tries > 20000 || usleep(5000));
  return path;
}

bool step(const char *command) {
#define ON(name) else if (!strcmp(command, name))
  int count;
  unsigned first;
  if (!strcmp(command, "destructor")) return false;

  ON("launch") launch(word());
  ON("rounds") rounds = number();
  ON("blocks") blocks = number();
  ON("wild") out = (unsigned *)0x1000;
  ON("sync") { CHECK(hipDeviceSynchronize()); }
  ON("print") { CHECK(hipMemcpyDtoH(&first, out + 1, sizeof first)); printf("result %u\n", first); }
  ON("count-devices") printf("%d\n", hipGetDeviceCount(&count) ? 0 : count);
  ON("device") { CHECK(hipSetDevice(number())); out = nullptr; }
  ON("reset-device") { CHECK(hipDeviceReset()); out = nullptr; }
  ON("stream") { CHECK(hipStreamCreateWithFlags(&stream, number())); }
  ON("threads") { count = number(); launch_from_threads(count, word()); }
  ON("capture") { results(); CHECK(hipStreamBeginCapture(stream, 0)); }
  ON("end-capture") {
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&graph, graph, nullptr, nullptr, 0));
  }
  ON("replay") { CHECK(hipGraphLaunch(graph, stream)); }

  // Without an earlier callback, HIP itself can deadlock in dlclose.
  ON("callback") { CHECK(hipStreamAddCallback(nullptr, [](void *, int, void *) {}, nullptr, 0)); }
  ON("open") { CHECK(!(library = dlopen(word(), RTLD_NOW))); }
  ON("close") { CHECK(dlclose(library)); library = RTLD_DEFAULT; }
  ON("load") { CHECK(hipModuleLoad(&module, word())); }
  ON("load-data") { CHECK(hipModuleLoadData(&module, read_file(word()))); }
  ON("load-data-ex") { CHECK(hipModuleLoadDataEx(&module, read_file(word()), 0, nullptr, nullptr)); }
  ON("try-load") printf("load %s\n", hipModuleLoad(&module, word()) ? "failed" : "worked");
  ON("run") launch_from_module(word());
  ON("unload") { CHECK(hipModuleUnload(module)); }

  ON("write") printf("write %d\n", gpupgo_write());
  ON("add-table") add_table(read_file(word()));
  ON("reset") gpupgo_reset();
  ON("collect") printf("collect %d\n", __llvm_profile_hip_collect_device_data());
  ON("llvm-write") { CHECK(__llvm_profile_write_file()); }
  ON("llvm-dump") { CHECK(__llvm_profile_dump()); }
  ON("llvm-reset") __llvm_profile_reset_counters();
  ON("llvm-name") __llvm_profile_set_filename(word());
  ON("llvm-no-name") __llvm_profile_set_filename(nullptr);

  ON("pid") printf("%d\n", getpid());
  ON("remove") { CHECK(unlink(word())); }
  ON("limit-files") { rlimit limit = {number(), RLIM_INFINITY}; CHECK(setrlimit(RLIMIT_FSIZE, &limit)); }
  ON("await-input") getchar();
  ON("await") await_file(word());
  ON("move") { const char *from = await_file(word()); CHECK(rename(from, word())); }
  ON("fork") fork_and_wait();
  ON("exit") exit(number());
  ON("exit-from-thread") exit_from_thread();
  ON("_exit") _exit(number());
  ON("end-by") end_by(word());
  ON("exec") execv("/proc/self/exe", words - 1);
  ON("failed-exec") { CHECK(execl("/no/such/file", "", nullptr) != -1 || errno != ENOENT); }
  ON("keep-launching") launch_until_ended((void *)word());
  ON("launch-in-background") launch_in_background(word());
  ON("keep-writing") keep_writing();
  ON("use-hsa") { CHECK(call_by_name("hsa_init") || call_by_name("hsa_shut_down")); }
  ON("kill") raise(SIGKILL);
  else CHECK(!!"an unknown word");
  return true;
}

void run_words() {
  while (*words && step(word())) {}
}

// Takes the words after "destructor".
struct Late {
  ~Late() {
    if (!strcmp(words[-1], "destructor")) run_words();
  }
} late;

} // namespace

int main(int, char **arguments) {
  setvbuf(stdout, nullptr, _IONBF, 0);
  words = arguments + 1;
  run_words();
}

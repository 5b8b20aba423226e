// Uses HSA directly, to check what tools rely on. Usage: hsa_scenarios SCENARIO CODE_OBJECT
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>

#include "expect.h"

static const char *code_object;
static hsa_agent_t cpu, gpu;
static hsa_ven_amd_loader_1_03_pfn_t loader;

static hsa_status_t find_loader() {
  return hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof loader, &loader);
}

static void start() {
  OK(hsa_init());
  OK(find_loader());
  OK(hsa_iterate_agents([](hsa_agent_t agent, void *) {
    hsa_device_type_t type;
    OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    (type == HSA_DEVICE_TYPE_GPU ? gpu : cpu) = agent;
    return HSA_STATUS_SUCCESS;
  }, nullptr));
}

static hsa_status_t load(hsa_executable_t *executable) {
  hsa_code_object_reader_t reader;
  OK(hsa_code_object_reader_create_from_file(open(code_object, O_RDONLY), &reader));
  OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, executable));
  hsa_status_t status = hsa_executable_load_agent_code_object(*executable, gpu, reader, nullptr, nullptr);
  OK(hsa_code_object_reader_destroy(reader));
  return status;
}

static hsa_executable_t start_and_load() {
  start();
  hsa_executable_t executable;
  OK(load(&executable));
  OK(hsa_executable_freeze(executable, nullptr));
  return executable;
}

static void *address_of(hsa_executable_t executable, const char *name) {
  hsa_executable_symbol_t symbol;
  void *address;
  OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
  OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, &address));
  return address;
}

static int read_device(void *address) {
  int value;
  OK(hsa_memory_copy(&value, address, sizeof value));
  return value;
}

static int count_executables() {
  int count = 0;
  OK(loader.hsa_ven_amd_loader_iterate_executables([](hsa_executable_t, void *count) {
    ++*(int *)count;
    return HSA_STATUS_SUCCESS;
  }, &count));
  return count;
}

// One launch of one lane, on a queue of its own, whose argument points to `flag`.
struct Launch {
  hsa_queue_t *queue;
  hsa_kernel_dispatch_packet_t packet = {};
  struct {
    volatile int *argument;
    char hidden[256];
  } arguments = {&flag, {}};
  volatile int flag = 0;

  explicit Launch(void *kernel) {
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, 0, 0, &queue));
    OK(hsa_signal_create(1, 0, nullptr, &packet.completion_signal));
    void *pinned;
    OK(hsa_amd_memory_lock(this, sizeof *this, &gpu, 1, &pinned));
    packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH;
    packet.setup = packet.workgroup_size_x = packet.workgroup_size_y = packet.workgroup_size_z = 1;
    packet.grid_size_x = packet.grid_size_y = packet.grid_size_z = 1;
    packet.kernel_object = (uint64_t)kernel;
    packet.kernarg_address = &arguments;
  }

  void submit() {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    ((hsa_kernel_dispatch_packet_t *)queue->base_address)[index] = packet;
    hsa_signal_store_screlease(queue->doorbell_signal, index);
  }

  hsa_signal_value_t wait(uint64_t nanoseconds = UINT64_MAX) {
    return hsa_signal_wait_scacquire(packet.completion_signal, HSA_SIGNAL_CONDITION_EQ, 0, nanoseconds,
                                     HSA_WAIT_STATE_BLOCKED);
  }

  void finish() {
    flag = 1;
    submit();
    wait();
  }
};

// Whoever asks for this name next, as HIP's comgr does, must get the file that its own search finds.
static void other_libllvm() {
  Launch(address_of(start_and_load(), "await.kd")).finish();
  EXPECT(!dlopen("libLLVM.so.22.1", RTLD_NOW | RTLD_NOLOAD));
}

static void references() {
  EXPECT_EQ(find_loader(), HSA_STATUS_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(hsa_shut_down(), HSA_STATUS_ERROR_NOT_INITIALIZED);
  start_and_load();
  OK(hsa_init());
  OK(hsa_shut_down());
  EXPECT_EQ(count_executables(), 1);
  OK(hsa_shut_down());
  EXPECT_EQ(find_loader(), HSA_STATUS_ERROR_NOT_INITIALIZED);
  start();
  EXPECT_EQ(count_executables(), 0);
}

static void no_gpu() {
  start();
  EXPECT(cpu.handle && !gpu.handle);
}

static void opened_by_name() {
  for (int flags : {RTLD_NOW | RTLD_NOLOAD, RTLD_NOW}) {
    Dl_info info;
    EXPECT(dladdr(dlsym(dlopen("libhsa-runtime64.so.1", flags), "hsa_init"), &info));
    EXPECT(strstr(info.dli_fname, "libgpupgo_sim.so"));
  }
}

static void executables() {
  start();
  hsa_executable_t executable, found;
  OK(load(&executable));
  EXPECT_EQ(count_executables(), 1);
  static char *progress = (char *)address_of(executable, "progress");
  EXPECT(read_device(progress) != 40);
  OK(hsa_executable_freeze(executable, nullptr));
  EXPECT_EQ(read_device(progress), 40);

  OK(loader.hsa_ven_amd_loader_query_executable(progress, &found));
  EXPECT_EQ(found.handle, executable.handle);
  auto inspect = [](hsa_executable_t, hsa_loaded_code_object_t object, void *) {
    auto get_info = loader.hsa_ven_amd_loader_loaded_code_object_get_info;
    char *base, uri[4096] = {};
    uint64_t size;
    OK(get_info(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &base));
    OK(get_info(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE, &size));
    OK(get_info(object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_URI, uri));
    EXPECT(base < progress && progress < base + size);
    EXPECT_EQ(read_device(base), 0x464c457f);
    EXPECT(!strncmp(uri, "file:///", 8) && strstr(uri, "/kernels.co"));
    return HSA_STATUS_INFO_BREAK;
  };
  EXPECT_EQ(loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(executable, inspect, nullptr),
            HSA_STATUS_INFO_BREAK);

  OK(hsa_executable_destroy(executable));
  EXPECT_EQ(count_executables(), 0);
  EXPECT_EQ(hsa_executable_destroy(executable), HSA_STATUS_ERROR_INVALID_EXECUTABLE);
  hsa_amd_pointer_info_t info = {};
  info.size = sizeof info;
  OK(hsa_amd_pointer_info(progress, &info, nullptr, nullptr, nullptr));
  EXPECT_EQ(info.type, HSA_EXT_POINTER_TYPE_UNKNOWN);
}

static void running_kernel() {
  hsa_executable_t executable = start_and_load();
  void *progress = address_of(executable, "progress");
  Launch launch(address_of(executable, "await.kd"));
  launch.submit();
  while (read_device(progress) != 41) usleep(1000);
  EXPECT_EQ(hsa_queue_load_read_index_scacquire(launch.queue), 1);
  EXPECT_EQ(launch.wait(1000000), 1);
  launch.flag = 1;
  launch.wait();
  EXPECT_EQ(read_device(progress), 42);

  const int *host_copy;
  OK(loader.hsa_ven_amd_loader_query_host_address(progress, (const void **)&host_copy));
  EXPECT_EQ(*host_copy, 40);
}

static void hung_kernel() {
  hsa_executable_t executable = start_and_load();
  Launch launch(address_of(executable, "await.kd"));
  launch.submit();
  while (read_device(address_of(executable, "progress")) != 41) usleep(1000);
  OK(hsa_queue_destroy(launch.queue));
  EXPECT_EQ(launch.wait(0), 1);
}

// Needs a queue's thread, a copy engine's and the handlers'.
static void use_every_thread(hsa_executable_t executable) {
  Launch launch(address_of(executable, "await.kd"));
  launch.finish();
  hsa_signal_t done = launch.packet.completion_signal;
  hsa_signal_store_relaxed(done, 2);
  auto handler = [](hsa_signal_value_t, void *done) {
    hsa_signal_store_relaxed(*(hsa_signal_t *)done, 0);
    return false;
  };
  OK(hsa_amd_signal_async_handler(done, HSA_SIGNAL_CONDITION_EQ, 1, handler, &done));
  OK(hsa_amd_memory_async_copy((void *)&launch.flag, cpu, address_of(executable, "progress"), gpu, sizeof(int), 0,
                               nullptr, done));
  launch.wait();
  EXPECT_EQ(launch.flag, 42);
  OK(hsa_shut_down());
}

// Called by constructor.cpp, under the dynamic loader's lock.
extern "C" void library_is_loading() {
  use_every_thread(start_and_load());
  puts("loaded");
}

static void inside_dlopen() { EXPECT(dlopen(getenv("LIBRARY"), RTLD_NOW)); }

// Registered before HSA starts, so it runs after every handler and destructor that starting adds.
static void at_exit() {
  static hsa_executable_t executable;
  atexit([] {
    use_every_thread(executable);
    puts("exited");
  });
  executable = start_and_load();
}

// The exit handler stands for HIP's destructors.
static void late_handler() {
  static volatile bool handled;
  atexit([] { EXPECT(handled); });
  start();
  OK(hsa_amd_async_function([](void *) { usleep(50000), handled = true; }, nullptr));
}

static void other_processor() {
  start();
  hsa_executable_t executable;
  EXPECT_EQ(load(&executable), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
}

// Tools load and unload in each round.
static void destroy_twice() {
  for (int round = 0; round < 2; round++) {
    OK(hsa_executable_destroy(start_and_load()));
    OK(hsa_shut_down());
  }
}

static void given_lds() {
  Launch launch(address_of(start_and_load(), "await.kd"));
  launch.packet.group_segment_size = atoi(getenv("LDS"));
  launch.finish();
}

static void too_many_lanes() {
  Launch launch(address_of(start_and_load(), "await.kd"));
  launch.packet.workgroup_size_x = launch.packet.grid_size_x = 1025;
  launch.finish();
}

static void destroyed_kernel() {
  hsa_executable_t executable = start_and_load();
  Launch launch(address_of(executable, "await.kd"));
  OK(hsa_executable_destroy(executable));
  launch.finish();
}

static void illegal_instruction() { Launch(address_of(start_and_load(), "nonsense.kd")).finish(); }

static void destroy_while_iterating() {
  start_and_load();
  loader.hsa_ven_amd_loader_iterate_executables(
      [](hsa_executable_t executable, void *) { return hsa_executable_destroy(executable); }, nullptr);
}

static void copy_to_unpinned() {
  void *progress = address_of(start_and_load(), "progress");
  hsa_signal_t done;
  int value;
  OK(hsa_signal_create(1, 0, nullptr, &done));
  OK(hsa_amd_memory_async_copy(&value, cpu, progress, gpu, sizeof value, 0, nullptr, done));
  hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
}

int main(int, char **argv) {
  code_object = argv[2];
  return run_scenario(argv[1], {
      SCENARIO(references), SCENARIO(opened_by_name), SCENARIO(executables), SCENARIO(running_kernel),
      SCENARIO(hung_kernel), SCENARIO(other_processor), SCENARIO(destroy_twice), SCENARIO(given_lds),
      SCENARIO(too_many_lanes), SCENARIO(destroyed_kernel), SCENARIO(illegal_instruction),
      SCENARIO(destroy_while_iterating), SCENARIO(copy_to_unpinned), SCENARIO(no_gpu),
      SCENARIO(inside_dlopen), SCENARIO(at_exit), SCENARIO(other_libllvm), SCENARIO(late_handler)});
}

// HIP's features as ordinary programs use them, and the mistakes that a real GPU punishes.
#include <hip/hip_runtime.h>

#include <assert.h>
#include <signal.h>
#include <thread>
#include <vector>

#include "expect.h"

constexpr int N = 256;
constexpr size_t BYTES = N * sizeof(int);

__device__ int counter = 40;
__device__ int *counter_address = &counter;
__managed__ int shared_total;

extern "C" {
__global__ void add(int *words, int step) { words[blockIdx.x * blockDim.x + threadIdx.x] += step; }
__global__ void count(int *total) { __hip_atomic_fetch_add(total, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }
__global__ void use_globals() { shared_total += ++*counter_address; }
__global__ void await(volatile int *flag) { while (!*flag) {} }
__global__ void greet() { printf("lane %d of %s\n", int(threadIdx.x), "two"); }
__global__ void insist(int value) { assert(value == 1); }
__global__ void trap() { __builtin_trap(); }
__device__ void __ockl_grid_sync();
// In each round, every workgroup takes what the next one wrote.
__global__ void rotate(int *words, int rounds) {
  int value = blockIdx.x;
  for (int round = 0; round < rounds; round++) {
    words[blockIdx.x] = value;
    __ockl_grid_sync();
    value = words[(blockIdx.x + 1) % gridDim.x];
    __ockl_grid_sync();
  }
  words[blockIdx.x] = value;
}
__global__ void share(int *words) {
  static __shared__ volatile int fixed[N];
  fixed[threadIdx.x] = 1;
  words[threadIdx.x] += fixed[threadIdx.x];
}
__global__ void allocate(int **block) {
  *block = (int *)malloc(sizeof(int));
  **block = 7;
}
__global__ void release(int **block, int *out) {
  *out = **block;
  free(*block);
}
}

static int *device_zeros() {
  int *words;
  OK(hipMalloc(&words, BYTES));
  OK(hipMemset(words, 0, BYTES));
  return words;
}

static std::vector<int> fetch(const int *words) {
  std::vector<int> host(N);
  OK(hipMemcpy(host.data(), words, BYTES, hipMemcpyDefault));
  return host;
}

static void expect_all(const int *words, int value) { EXPECT(fetch(words) == std::vector<int>(N, value)); }

static void host_memory() {
  int *pinned, *managed, *mapped;
  std::vector<int> registered(N);
  OK(hipHostMalloc(&pinned, BYTES));
  OK(hipMallocManaged(&managed, BYTES));
  OK(hipHostRegister(registered.data(), BYTES, hipHostRegisterMapped));
  OK(hipHostGetDevicePointer((void **)&mapped, registered.data(), 0));
  pinned[N - 1] = 10, managed[N - 1] = 20, registered[N - 1] = 30;
  for (int *words : {pinned, managed, mapped}) add<<<1, N>>>(words, 1);
  OK(hipDeviceSynchronize());
  EXPECT_EQ(pinned[N - 1], 11);
  EXPECT_EQ(managed[N - 1], 21);
  EXPECT_EQ(registered[N - 1], 31);
  OK(hipHostUnregister(registered.data()));
  EXPECT(hipHostRegister(registered.data(), size_t(8) << 30, 0) != hipSuccess);
}

static hipDeviceProp_t properties_of(int device) {
  hipDeviceProp_t properties;
  OK(hipGetDeviceProperties(&properties, device));
  return properties;
}

static int range_attribute(hipMemRangeAttribute attribute, void *start, size_t bytes) {
  int value;
  OK(hipMemRangeGetAttribute(&value, sizeof value, attribute, start, bytes));
  return value;
}

static void managed() {
  EXPECT(properties_of(0).managedMemory && properties_of(0).concurrentManagedAccess);
  constexpr size_t PAGE = 4096;
  // The second round is likely to get the addresses of the first, but must not get its advice.
  for (int round = 0; round < 2; round++) {
    int *words;
    OK(hipMallocManaged(&words, 2 * PAGE));
    EXPECT_EQ(range_attribute(hipMemRangeAttributeReadMostly, words, PAGE), 0);
    OK(hipMemAdvise(words, PAGE, hipMemAdviseSetReadMostly, 0));
    EXPECT_EQ(range_attribute(hipMemRangeAttributeReadMostly, words, PAGE), 1);
    EXPECT_EQ(range_attribute(hipMemRangeAttributeReadMostly, words, 2 * PAGE), 0);
    OK(hipMemcpy(words, device_zeros(), BYTES, hipMemcpyDefault));
    words[1] = 5;
    OK(hipMemPrefetchAsync(words, 2 * PAGE, 0));
    add<<<1, N>>>(words, 2);
    OK(hipDeviceSynchronize());
    EXPECT_EQ(range_attribute(hipMemRangeAttributeLastPrefetchLocation, words, PAGE), 0);
    EXPECT(words[0] == 2 && words[1] == 7 && fetch(words)[1] == 7);
    OK(hipFree(words));
  }
}

static void cooperative() {
  EXPECT(properties_of(0).cooperativeLaunch);
  int *words = device_zeros(), rounds = 3;
  // Four compute units hold 32 waves each.
  int most = 4 * 32 * properties_of(0).warpSize / 128;
  void *arguments[] = {&words, &rounds};
  auto launch = [&](int workgroups) {
    return hipLaunchCooperativeKernel((void *)rotate, dim3(workgroups), dim3(128), arguments, 0, 0);
  };
  OK(launch(most));
  std::vector<int> rotated = fetch(words);
  for (int index = 0; index < most; index++) EXPECT_EQ(rotated[index], (index + rounds) % most);
  EXPECT_EQ(launch(most + 1), hipErrorCooperativeLaunchTooLarge);
}

static void copies() {
  // Large enough that HIP pins the host's pages.
  std::vector<char> large(40 << 20, 'x'), back(large.size());
  char *device;
  OK(hipMalloc(&device, large.size()));
  OK(hipMemcpy(device, large.data(), large.size(), hipMemcpyHostToDevice));
  OK(hipMemcpy(back.data(), device, large.size(), hipMemcpyDeviceToHost));
  EXPECT(back == large);

  char rows[] = "abcdefghijkl", result[13] = {};
  size_t pitch;
  OK(hipMallocPitch((void **)&device, &pitch, 4, 3));
  OK(hipMemcpy2D(device, pitch, rows, 4, 4, 3, hipMemcpyHostToDevice));
  OK(hipMemset2D(device + 1, pitch, '-', 2, 2));
  OK(hipMemcpy2D(result, 4, device, pitch, 4, 3, hipMemcpyDeviceToHost));
  EXPECT(!strcmp(result, "a--de--hijkl"));
}

static void globals() {
  shared_total = 100;
  use_globals<<<1, 1>>>();
  int value;
  OK(hipMemcpyFromSymbol(&value, counter, sizeof value));
  EXPECT_EQ(value, 41);
  EXPECT_EQ(shared_total, 141);
}

static void streams() {
  int *words = device_zeros(), *flag;
  OK(hipHostMalloc(&flag, sizeof *flag));
  *flag = 0;
  hipStream_t first, second;
  hipEvent_t start, end;
  OK(hipStreamCreate(&first));
  OK(hipStreamCreate(&second));
  OK(hipEventCreate(&start));
  OK(hipEventCreate(&end));
  OK(hipEventRecord(start, first));
  await<<<1, 1, 0, first>>>(flag);
  OK(hipEventRecord(end, first));
  OK(hipStreamWaitEvent(second, end, 0));
  add<<<1, N, 0, second>>>(words, 3);
  static bool called;
  OK(hipStreamAddCallback(second, [](hipStream_t, hipError_t, void *) { called = true; }, nullptr, 0));

  usleep(20000);
  EXPECT_EQ(hipStreamQuery(second), hipErrorNotReady);
  *flag = 1;
  OK(hipStreamSynchronize(second));
  EXPECT(called);
  expect_all(words, 3);
  float milliseconds;
  OK(hipEventElapsedTime(&milliseconds, start, end));
  EXPECT(milliseconds > 0);
}

static void graphs() {
  int *words = device_zeros();
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamCreate(&stream));
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  add<<<1, N, 0, stream>>>(words, 1);
  add<<<1, N, 0, stream>>>(words, 10);
  OK(hipStreamEndCapture(stream, &graph));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 3; round++) OK(hipGraphLaunch(executable, stream));
  OK(hipStreamSynchronize(stream));
  expect_all(words, 33);
}

// More packets than a queue holds, from several threads.
static void many_launches() {
  int *total = device_zeros();
  std::vector<std::thread> threads;
  for (int index = 0; index < 4; index++)
    threads.emplace_back([=] {
      for (int launch = 0; launch < 5000; launch++) count<<<1, 1>>>(total);
    });
  for (std::thread &thread : threads) thread.join();
  EXPECT_EQ(fetch(total)[0], 20000);
}

static void reset() {
  for (int round = 1; round <= 2; round++) {
    int *words = device_zeros();
    add<<<1, N>>>(words, round);
    expect_all(words, round);
    OK(hipDeviceReset());
  }
}

static void heap() {
  int *words = device_zeros(), **block = (int **)device_zeros();
  allocate<<<1, 1>>>(block);
  release<<<1, 1>>>(block, words);
  EXPECT_EQ(fetch(words)[0], 7);
}

static void dirty_memory() {
  int *words;
  OK(hipMalloc(&words, BYTES));
  for (int word : fetch(words)) EXPECT(word != 0);
}

static void oversized_launches() {
  int *words = device_zeros();
  add<<<1, 1025>>>(words, 1);
  EXPECT(hipGetLastError() != hipSuccess);
  add<<<1, N, 65537>>>(words, 1);
  EXPECT(hipGetLastError() != hipSuccess);
  add<<<1, N, 65536>>>(words, 1);
  expect_all(words, 1);
}

// HIP checks the static and the dynamic part each by itself, so the GPU meets their sum.
static void lds_in_sum() {
  int *words = device_zeros();
  size_t rest = properties_of(0).sharedMemPerBlock - BYTES;
  share<<<1, N, rest>>>(words);
  expect_all(words, 1);
  share<<<1, N, rest + 4>>>(words);
  (void)hipDeviceSynchronize();
}

static void print() {
  greet<<<1, 2>>>();
  OK(hipDeviceSynchronize());
}

static void describe() {
  int devices = 0;
  (void)hipGetDeviceCount(&devices);
  for (int device = 0; device < devices; device++) {
    hipDeviceProp_t properties = properties_of(device);
    printf("%s %d\n", properties.gcnArchName, properties.warpSize);
  }
}

static void peers() {
  int *first = device_zeros();
  add<<<1, N>>>(first, 1);
  OK(hipDeviceSynchronize());
  OK(hipSetDevice(1));
  int *second = device_zeros();
  OK(hipMemcpyPeer(second, 1, first, 0, BYTES));
  add<<<1, N>>>(second, 10);
  OK(hipDeviceEnablePeerAccess(0, 0));
  add<<<1, N>>>(first, 100);
  OK(hipDeviceSynchronize());
  expect_all(first, 101);
  expect_all(second, 11);
}

static void count_then_die() {
  int *total = device_zeros();
  for (int launch = 0; launch < 3; launch++) count<<<5, 128>>>(total);
  OK(hipDeviceSynchronize());
  raise(SIGKILL);
}

static void touch(int *words) {
  printf("%p\n", words);
  fflush(stdout);
  add<<<1, 1>>>(words, 1);
  (void)hipDeviceSynchronize();
}

static void past_the_end() { touch(device_zeros() + N); }
static void unpinned() { touch(std::vector<int>(N).data()); }

static void after_free() {
  int *words = device_zeros();
  add<<<1, 1>>>(words, 1);
  OK(hipFree(words));
  touch(words);
}

static void managed_after_free() {
  int *words;
  OK(hipMallocManaged(&words, BYTES));
  add<<<1, 1>>>(words, 1);
  OK(hipFree(words));
  touch(words);
}

static void peer_without_access() {
  int *words = device_zeros();
  OK(hipSetDevice(1));
  touch(words);
}

static void host_reads_allocation() { printf("%d\n", *(volatile int *)device_zeros()); }

static void host_reads_global() {
  void *address;
  OK(hipGetSymbolAddress(&address, counter));
  printf("%d\n", *(volatile int *)address);
}

static void trapping() {
  trap<<<1, 1>>>();
  (void)hipDeviceSynchronize();
}

static void asserting() {
  insist<<<1, 1>>>(2);
  (void)hipDeviceSynchronize();
}

int main(int, char **argv) {
  return run_scenario(argv[1], {
      SCENARIO(host_memory), SCENARIO(copies), SCENARIO(globals), SCENARIO(streams), SCENARIO(graphs),
      SCENARIO(many_launches), SCENARIO(reset), SCENARIO(heap), SCENARIO(dirty_memory),
      SCENARIO(oversized_launches), SCENARIO(print), SCENARIO(describe), SCENARIO(peers),
      SCENARIO(count_then_die), SCENARIO(past_the_end), SCENARIO(unpinned), SCENARIO(after_free),
      SCENARIO(peer_without_access), SCENARIO(host_reads_allocation), SCENARIO(host_reads_global),
      SCENARIO(trapping), SCENARIO(asserting), SCENARIO(managed), SCENARIO(cooperative),
      SCENARIO(lds_in_sum), SCENARIO(managed_after_free)});
}

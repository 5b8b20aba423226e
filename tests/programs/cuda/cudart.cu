// Scenarios for cudart and `<<<>>>`, which need a real driver.
#include <thread>

#include "scenario.h"
#include "tally.h"

void launch_in_other_file(unsigned threads);

void launch(unsigned threads, Manner manner = Manner::Quick) {
  tally<0><<<1, threads>>>(manner);
  CHECK(cudaGetLastError());
  expect(threads);
}

void files() {
  launch(100);
  launch_in_other_file(30);
  launch(4, Manner::Slow);
}

void reset() {
  for (unsigned threads : {100, 30}) {
    launch_in_other_file(threads);
    launch(threads + 1, Manner::Slow);
    CHECK(cudaDeviceReset());
  }
  launch(4);
}

void reset_at_end() {
  launch(100);
  CHECK(cudaDeviceReset());
}

void devices() {
  int count;
  CHECK(cudaGetDeviceCount(&count));
  for (int device = 0; device < count; ++device) {
    CHECK(cudaSetDevice(device));
    launch(100 + device, Manner::Slow);
  }
}

void destructor() {
  static struct Late {
    Late() { CHECK(cudaFree(nullptr)); }
    ~Late() { launch(7, Manner::Slow); }
  } late;
  launch(100);
}

void exit_on_thread() {
  launch(100);
  std::thread([] {
    launch(30, Manner::Slow);
    exit(0);
  }).join();
}

void write_and_reset() {
  tally<0><<<1, 100>>>(Manner::Slow);
  call_runtime("gpupgo_reset");
  launch(30, Manner::Slow);
  CHECK(call_runtime("gpupgo_write"));
  CHECK(call_runtime("gpupgo_write"));
  tally<0><<<1, 4>>>(Manner::Quick);
  exit_unseen();
}

void error_is_kept() {
  launch(100);
  tally<0><<<1, 4096>>>(Manner::Quick);
  CHECK(call_runtime("gpupgo_write"));
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(call_runtime("gpupgo_write"));
  CHECK(cudaGetLastError());
}

void capture() {
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  launch(100);
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  tally<0><<<1, 30, 0, stream>>>(Manner::Slow);
  CHECK(call_runtime("gpupgo_write"));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&runnable, graph));
  for (int i = 0; i < 2; ++i) CHECK(cudaGraphLaunch(runnable, stream));
  expect(2 * 30);
}

void forks() {
  launch(100);
  fork_and_exit();
}

void fault() {
  launch(100);
  CHECK(call_runtime("gpupgo_write"));
  tally<0><<<1, 1>>>(Manner::Faulty);
  printf("the fault gives %d\n", cudaDeviceSynchronize());
  printf("a reset gives %d\n", cudaDeviceReset());
}

// `main`, or a library's entry.
int main(int argc, char **argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(files), SCENARIO(reset), SCENARIO(reset_at_end), SCENARIO(devices),
                       SCENARIO(destructor), SCENARIO(exit_on_thread), SCENARIO(write_and_reset),
                       SCENARIO(error_is_kept), SCENARIO(capture), SCENARIO(forks),
                       SCENARIO(fault)});
}

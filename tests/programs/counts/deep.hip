// A deep recursion. The arguments are steps, each a word and a number:
//
//   sum N       recurses N calls deep, in 64 threads
//   capture N   the same, in a graph
//   limit N     sets the stack limit
//   device N    moves to that device
//   reset 0     resets the device
//
// Each step prints the limit. THROUGH_POINTER hides the recursion from the call graph.
#include <string.h>

#include "gpu.h"

struct Node {
  int left, right, value;
};

#ifdef THROUGH_POINTER
__device__ int sum(const Node *tree, int at);
__device__ int (*volatile again)(const Node *, int) = sum;
#else
#define again sum
#endif

__device__ int sum(const Node *tree, int at) {
  if (at < 0) return 0;
  return tree[at].value + again(tree, tree[at].left) + again(tree, tree[at].right);
}

extern "C" __global__ void sum_chain(unsigned *out, const Node *chain) {
  out[threadIdx.x] = sum(chain, 0);
}

void launch(unsigned *out, const Node *chain) { sum_chain<<<1, 64>>>(out, chain); }

void launch_in_graph(unsigned *out, const Node *chain) {
#ifdef GPU_BARE
  abort();
#else
  GPU_API(Stream_t) stream;
  GPU_API(Graph_t) graph;
  GPU_API(GraphExec_t) runnable;
  GPU_CHECK(GPU_API(StreamCreate)(&stream));
  GPU_CHECK(GPU_API(StreamBeginCapture)(stream, GPU_API(StreamCaptureModeGlobal)));
  sum_chain<<<1, 64, 0, stream>>>(out, chain);
  GPU_CHECK(GPU_API(StreamEndCapture)(stream, &graph));
  GPU_CHECK(GPU_API(GraphInstantiateWithFlags)(&runnable, graph, 0));
  GPU_CHECK(GPU_API(GraphLaunch)(runnable, stream));
#endif
}

void recurse(int depth, void (*launch)(unsigned *, const Node *)) {
  Results sums(64), chain(depth * sizeof(Node) / sizeof(unsigned));
  Node *nodes = new Node[depth];
  for (int at = 0; at < depth; ++at) nodes[at] = {at + 1 < depth ? at + 1 : -1, -1, 1};
  GPU_CHECK(GPU_API(Memcpy)(chain.device, nodes, depth * sizeof(Node), GPU_API(MemcpyHostToDevice)));
  delete[] nodes;
  launch(sums.device, (const Node *)chain.device);
  sums.print("sums");
}

int main(int argc, char **argv) {
  for (char **step = argv + 1; step + 1 < argv + argc; step += 2) {
    long number = atol(step[1]);
    auto is = [&](const char *word) { return !strcmp(*step, word); };
    if (is("sum")) recurse(number, launch);
    if (is("capture")) recurse(number, launch_in_graph);
    if (is("device")) GPU_CHECK(GPU_API(SetDevice)(number));
    if (is("reset")) GPU_CHECK(GPU_API(DeviceReset)());
    if (is("limit")) {
      int status = GPU_API(DeviceSetLimit)(GPU_API(LimitStackSize), number);
      printf("status %d, last error %d\n", status, GPU_API(GetLastError)());
    }
    size_t limit;
    GPU_CHECK(GPU_API(DeviceGetLimit)(&limit, GPU_API(LimitStackSize)));
    printf("limit %zu\n", limit);
  }
}

// A recursion DEPTH calls deep.
#include "gpu.h"

struct Node {
  int left, right, value;
};

__device__ Node chain[DEPTH];

__device__ int sum(const Node *tree, int at) {
  if (at < 0) return 0;
  return tree[at].value + sum(tree, tree[at].left) + sum(tree, tree[at].right);
}

extern "C" __global__ void link_chain(unsigned *, int depth) {
  int at = threadIdx.x;
  chain[at] = {at + 1 < depth ? at + 1 : -1, -1, 1};
}

extern "C" __global__ void sum_chain(unsigned *out, int root) { out[threadIdx.x] = sum(chain + root, 0); }

int main() {
  LAUNCH(link_chain, 1, DEPTH, DEPTH);
  LAUNCH(sum_chain, 1, 64, 0);
}

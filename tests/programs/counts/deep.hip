// A recursion that takes four fifths of HIP's default stack in a plain build for gfx942.
#include "gpu.h"

struct Node {
  int left, right, value;
};

constexpr int DEPTH = 25;
__device__ Node chain[DEPTH];

__device__ int sum(const Node *tree, int at) {
  if (at < 0) return 0; // runs 64 * 2 * 25 + 64
  return tree[at].value + sum(tree, tree[at].left) + sum(tree, tree[at].right); // runs 64 * 25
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

// Typical kernels, for workgroups of 256 and a grid of 65,536. Each has four arrays of that many words.

#define KERNEL extern "C" [[clang::amdgpu_kernel]] __attribute__((amdgpu_flat_work_group_size(256, 256))) void
#define SHARED [[clang::loader_uninitialized]] static __attribute__((address_space(3)))

constexpr int count = 65536;

static int item() { return __builtin_amdgcn_workitem_id_x(); }
static int group() { return __builtin_amdgcn_workgroup_id_x(); }
static int id() { return group() * 256 + item(); }

static void synchronise() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL saxpy(float *data) { data[2 * count + id()] = 1.5f * data[id()] + data[count + id()]; }

KERNEL stencil(float *data) {
  int x = item(), y = group();
  if (x > 0 && x < 255 && y > 0 && y < 255)
    data[2 * count + id()] = (data[id() - 1] + data[id() + 1] + data[id() - 256] + data[id() + 256]) / (4 + data[id()]);
}

KERNEL matmul(float *data) {
  SHARED float left[16][16], right[16][16];
  int x = item() % 16, y = item() / 16, column = group() % 16 * 16 + x, row = group() / 16 * 16 + y;
  float sum = 0;
  for (int tile = 0; tile < 256; tile += 16) {
    left[y][x] = data[row * 256 + tile + x];
    right[y][x] = data[count + (tile + y) * 256 + column];
    synchronise();
    for (int k = 0; k < 16; k++)
      sum += left[y][k] * right[k][x];
    synchronise();
  }
  data[2 * count + row * 256 + column] = sum;
}

KERNEL reduce(float *data) {
  SHARED float partial[256];
  partial[item()] = data[id()];
  for (int stride = 128; stride > 0; stride /= 2) {
    synchronise();
    if (item() < stride)
      partial[item()] += partial[item() + stride];
  }
  if (item() == 0)
    data[2 * count + group()] = partial[0];
}

KERNEL histogram(unsigned *data) { __atomic_fetch_add(data + 3 * count + data[id()] * 2654435761u % 251, 1, __ATOMIC_RELAXED); }

KERNEL mandelbrot(int *data) {
  double real = item() / 100.0 - 2, imaginary = group() / 128.0 - 1, x = 0, y = 0;
  int steps = 0;
  for (; steps < 64 && x * x + y * y < 4; steps++) {
    double next = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next;
  }
  data[2 * count + id()] = steps;
}

KERNEL collatz(unsigned *data) {
  unsigned steps = 0;
  for (unsigned long long n = id() + 1; n != 1; steps++)
    n = n % 2 ? 3 * n + 1 : n / 2;
  data[2 * count + id()] = steps;
}

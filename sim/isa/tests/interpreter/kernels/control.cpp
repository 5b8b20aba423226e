// Kernels that depend on how waves are started and scheduled.

#define KERNEL extern "C" [[clang::amdgpu_kernel]] void

static unsigned item() { return __builtin_amdgcn_workitem_id_x(); }
static unsigned group() { return __builtin_amdgcn_workgroup_id_x(); }

// Workgroups of 5 by 3 by 7 in a grid of 12 by 4 by 9.
KERNEL positions(unsigned *out) {
  unsigned x = group() * 5 + item();
  unsigned y = __builtin_amdgcn_workgroup_id_y() * 3 + __builtin_amdgcn_workitem_id_y();
  unsigned z = __builtin_amdgcn_workgroup_id_z() * 7 + __builtin_amdgcn_workitem_id_z();
  __atomic_fetch_add(out + (z * 4 + y) * 12 + x, 1, __ATOMIC_RELAXED);
}

KERNEL reverse_through_lds(unsigned *out) {
  [[clang::loader_uninitialized]] static __attribute__((address_space(3))) unsigned shared[200];
  if (item() >= 200)
    return;
  shared[item()] = item();
  __builtin_amdgcn_s_barrier();
  out[item()] = shared[199 - item()];
}

[[gnu::noinline]] static unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL recurse(unsigned *out) { out[item()] = fibonacci(item() % 10); }

// Each wave waits for the one after it, so the last to start finishes first.
KERNEL wait_for_later_waves(unsigned *finished) {
  if (item() % 64 != 0)
    return;
  while (__atomic_load_n(finished, __ATOMIC_ACQUIRE) != 9 - (group() * 2 + item() / 64)) {
  }
  __atomic_fetch_add(finished, 1, __ATOMIC_RELEASE);
}

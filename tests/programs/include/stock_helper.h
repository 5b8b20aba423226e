// From 23 on, stock clang counts through this function. Its own comes from a library that most
// toolchains lack, and takes the first lane's step for every lane's.
#pragma once

#if __clang_major__ >= 23
extern "C" __attribute__((device, used, no_profile_instrument_function)) inline void
__llvm_profile_instrument_gpu(unsigned long long *counter, unsigned long long *, unsigned long long step) {
  __atomic_fetch_add(counter, step, __ATOMIC_RELAXED);
}
#endif

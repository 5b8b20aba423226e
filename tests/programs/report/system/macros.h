// Macros of the kinds that <assert.h>, <limits.h> and HIP's headers have.
#pragma once
#pragma clang system_header

#define SYSTEM_ZERO 0
#define SYSTEM_HIT(line) hit(line)
#define SYSTEM_CHECK(line) (hit(line), coin() ? void(0) : void(coin()))

#define SYSTEM_BOTH(a, b) ((a) && (b))
#define SYSTEM_RETURN return
#define SYSTEM_ADD(to, amount) (to) += (amount)
#define SYSTEM_ASSERT(holds) ((holds) ? void(0) : __builtin_trap())

// Clang 19 records nothing of `while (0)`.
#if __clang_major__ >= 20
#define SYSTEM_RETURN_IF(holds) \
  do {                          \
    if (holds)                  \
      return;                   \
  } while (0)
#else
#define SYSTEM_RETURN_IF(holds) \
  if (holds)                    \
  return
#endif

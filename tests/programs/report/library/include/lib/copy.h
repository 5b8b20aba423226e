// No test includes this, and it has another header's guard.
#ifndef LIB_CONFIG_H // none
#define LIB_CONFIG_H // none

__device__ inline int copied(int value) { // device
  return value; // device
} // device

#endif

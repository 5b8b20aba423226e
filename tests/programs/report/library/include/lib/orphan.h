// No test includes this.
#include <lib/config.h>

LIB_DEVICE int orphan(int value) { // device
#ifdef LIB_NEVER_DEFINED
  value = 0; // none
#endif
  return value; // device
}

class UNKNOWN_MACRO widget {
  int size; // none
  int twice() { return 2 * size; } // host
};

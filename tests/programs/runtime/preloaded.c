// Libraries that a program may have beside the runtime, chosen by a macro.
#include <stdlib.h>

#ifdef ROCPROFILER
// What marks a tool of rocprofiler-sdk.
void *rocprofiler_configure(void) { return NULL; }
#endif

#ifdef ABORTS
// It dies with the dynamic loader's lock.
__attribute__((constructor)) static void start(void) { abort(); }
#endif

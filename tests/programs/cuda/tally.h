// A kernel whose one counter is the number of threads that were launched.
#pragma once

enum class Manner : unsigned { Quick, Slow, Faulty, Endless };

// Its mangled name, for the driver API.
#define TALLY "_Z5tallyILi0EEv6Manner"

#ifdef __CUDA__
// The branches are in assembly, so that they have no counters. A slow launch takes 200 ms.
template <int> __attribute__((global)) void tally(Manner manner) {
  asm volatile("{\n.reg .pred p;\n.reg .u64 now, end;\n" // counted
               "setp.eq.u32 p, %0, 2;\n@p trap;\n"
               "mov.u64 end, %%globaltimer;\nmad.wide.u32 end, %0, 200000000, end;\n"
               "again:\nmov.u64 now, %%globaltimer;\nsetp.lt.u64 p, now, end;\n@p bra again;\n}"
               :
               : "r"(manner));
}
#endif

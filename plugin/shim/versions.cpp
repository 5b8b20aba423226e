// What versions.h cannot hold: functions of the C API that an older LLVM lacks.

#include "versions.h"

#include "llvm/IR/Instructions.h"

using namespace llvm;

// They came during 20. Where the compiler has its own, those are found first.
#if LLVM_VERSION_MAJOR <= 20
extern "C" unsigned LLVMGetSyncScopeID(LLVMContextRef Context, const char *Name, size_t Length) {
  return unwrap(Context)->getOrInsertSyncScopeID({Name, Length});
}

extern "C" void LLVMSetAtomicSyncScopeID(LLVMValueRef Update, unsigned Scope) {
  unwrap<AtomicRMWInst>(Update)->setSyncScopeID(Scope);
}
#endif

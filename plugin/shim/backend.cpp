// Puts our passes into the AMDGPU back end.

#include "backend.h"
#include "versions.h"

#if CAN_GUARD_BACK_END

#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/InitializePasses.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

static void addGuards(TargetMachine &Machine, legacy::PassManagerBase &, TargetPassConfig *Config) {
  if (!Machine.getTargetTriple().isAMDGCN())
    return;
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeUnifyLoopExitsLegacyPassPass(Registry);
  auto InsertAfter = [&](StringRef Previous, Pass *Ours) {
    Config->insertPass(Registry.getPassInfo(Previous)->getTypeInfo(), Ours);
  };
  if (HoistsWrongly)
    InsertAfter("unify-loop-exits", createKeepInPlace());
  InsertAfter("si-lower-sgpr-spills", createHoistSpillLanes());
}

bool hasTable(const Module &M) {
  return any_of(M.globals(), [](const GlobalVariable &Global) {
    return Global.getName().starts_with("__llvm_offload_prf_");
  });
}

void guardBackEnd() {
  // Never destroyed, since LLVM's list of these may go first.
  [[maybe_unused]] static auto *Registered = new RegisterTargetPassConfigCallback(addGuards);
}

#else

void guardBackEnd() {}

#endif

// Puts our passes into the GPUs' back ends.

#include "backend.h"
#include "versions.h"

#include "llvm/InitializePasses.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

extern "C" bool gpupgo_is_table(const char *Name, size_t Length);

static void addPasses(TargetPassConfig &Config) {
  const Triple &Target = Config.getTM<TargetMachine>().getTargetTriple();
  if (!Target.isAMDGCN() && !Target.isNVPTX())
    return;
  PassRegistry &Registry = *PassRegistry::getPassRegistry();
  initializeScalarizeMaskedMemIntrinLegacyPassPass(Registry);
  initializeStructurizeCFGLegacyPassPass(Registry);
  initializeUnifyLoopExitsLegacyPassPass(Registry);
  // The previous pass must be one that runs only once.
  auto InsertAfter = [&](StringRef Previous, Pass *Ours) {
    Config.insertPass(Registry.getPassInfo(Previous)->getTypeInfo(), Ours);
  };
  InsertAfter("scalarize-masked-mem-intrin", createTrimProfile());
  if (!Target.isAMDGCN())
    return;
  if (HoistsWrongly)
    InsertAfter("unify-loop-exits", createKeepInPlace());
  if (BreaksWrongly)
    InsertAfter("structurizecfg", createTestInOwnLoop());
#if LOSES_SPILLS
  InsertAfter("si-lower-sgpr-spills", createHoistSpillLanes());
#endif
}

bool needsGuards(const Module &M) {
  return M.getProfileSummary(false) || any_of(M.globals(), [](const GlobalVariable &Global) {
           StringRef Name = Global.getName();
           return !Name.empty() && gpupgo_is_table(Name.data(), Name.size());
         });
}

void guardBackEnd() { whenBuildingCodeGenerator(addPasses); }

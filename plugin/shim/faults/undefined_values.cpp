// Keeps the AMDGPU back end from losing values where it joins the entries or exits of loops.
//
// It leaves values undefined on the paths that do not need them. Lanes that do need them then get
// garbage, from the structurizer or a later pass that has not been singled out.

#include "../pipeline/backend.h"
#include "faults.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

static bool defineOnAllPaths(Function &F, Pass &) {
  // 19 needs only conditions defined, and has been seen to go wrong with more.
  constexpr bool DefinesAllTypes = LLVM_VERSION_MAJOR >= 20;
  bool Changed = false;
  for (BasicBlock &Block : F)
    for (PHINode &Phi : Block.phis())
      for (Use &Incoming : Phi.incoming_values())
        if (isa<UndefValue>(Incoming) && (DefinesAllTypes || Phi.getType()->isIntegerTy(1))) {
          Incoming.set(Constant::getNullValue(Phi.getType()));
          Changed = true;
        }
  return Changed;
}

void workAroundUndefinedValues(BackEnd &Passes) {
  if (mayHaveFault(19, 21))
    Passes.insertAfter("unify-loop-exits", "gpupgo: define values on all paths", defineOnAllPaths);
}

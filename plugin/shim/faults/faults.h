// What gpupgo does about the faults of LLVM and ptxas. Each has a file here, with the versions that
// have it, and a test of the same name in lit/faults.

#pragma once

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

constexpr unsigned NoRelease = 1000;

// Whether this LLVM may have a fault that releases have from `First` on, and from `Mended` on no
// longer. A snapshot N.0 lies anywhere before release N, so it may have what that brought or mended.
constexpr bool mayHaveFault(unsigned First, unsigned Mended) {
  constexpr unsigned Major = LLVM_VERSION_MAJOR;
  return Major >= First && (Major < Mended || (Major == Mended && LLVM_VERSION_MINOR == 0));
}

// Each of these adds a pass to AMDGPU's code generator, if that needs it.
class BackEnd;
void workAroundCycleEntries(BackEnd &);
void workAroundHoisting(BackEnd &);
void workAroundUndefinedValues(BackEnd &);
void workAroundLoopEnds(BackEnd &);
void workAroundLateUses(BackEnd &);
void workAroundSpills(BackEnd &);

// Whether one of the optimiser's passes must be skipped.
bool wouldPartLanes(llvm::StringRef Pass, const llvm::Function &F);
bool wouldBreakLink(llvm::StringRef Pass, const llvm::Module &M);

// These follow the last of our passes.
void eraseDeadFunctions(llvm::Module &M, llvm::ModuleAnalysisManager &AM);
void giveCyclesOneEntry(llvm::Module &M, llvm::ModuleAnalysisManager &AM);

// Whether it has a cycle with more than one entry.
bool isIrreducible(llvm::Function &F);

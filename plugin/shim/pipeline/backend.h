// Passes for the GPUs' back ends, for code that counts or uses a profile.

#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Pass.h"

// Adds them to the code generators that this process makes from now on.
void guardBackEnd();

llvm::Pass *createHoistSpillLanes();

// Each says whether it changed the function. `Self` holds the analysis that it needs.
bool keepInPlace(llvm::Function &F, llvm::Pass &Self);
bool copyInLoop(llvm::Function &F, llvm::Pass &Self);
bool trimProfile(llvm::Function &F);
bool testInOwnLoop(llvm::Function &F);
bool defineOnAllWays(llvm::Function &F);
bool partEdgesIntoCycles(llvm::Function &F);

// Whether it has a cycle with more than one entry.
bool isIrreducible(llvm::Function &F);

// Whether it counts or has a profile. Any other is compiled as it would be without the plugin.
bool needsGuards(const llvm::Module &M);

// What a GPU's profile changes beyond LLVM's own use of it.

#pragma once

#include "llvm/Passes/PassBuilder.h"

// Belongs before our other callbacks.
void addProfileUse(llvm::PassBuilder &PB);

void addValueSites(llvm::PassInstrumentationCallbacks &Callbacks);

// Says whether the function is a kernel that got a copy for its usual arguments, which it simplifies.
bool specialise(llvm::Function &F, llvm::FunctionAnalysisManager &AM, llvm::FunctionPassManager &Simplify);

// Keeps or drops such a copy for good.
extern "C" void gpupgo_settle_copy(llvm::Function *Kernel, bool Keeps);

// What a GPU's profile changes beyond LLVM's own use of it.

#pragma once

#include "llvm/Passes/PassBuilder.h"

// Belongs before our other callbacks.
void addProfileUse(llvm::PassBuilder &PB);

void addValueSites(llvm::PassInstrumentationCallbacks &Callbacks);

void keepScalar(llvm::Loop &L);

// Belongs before the vectorisers.
void restrainLoops(llvm::Function &F, llvm::FunctionAnalysisManager &Analyses);

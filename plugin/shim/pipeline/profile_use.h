// What a GPU's profile changes beyond LLVM's own use of it.

#pragma once

#include "llvm/Passes/PassBuilder.h"

// Belongs before our other callbacks.
void addProfileUse(llvm::PassBuilder &PB);

void addValueSites(llvm::PassInstrumentationCallbacks &Callbacks);

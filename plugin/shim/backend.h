// Passes for the GPUs' back ends, for code that counts or uses a profile.

#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Pass.h"

// Adds them to the code generators that this process makes from now on.
void guardBackEnd();

llvm::Pass *createTrimProfile();
llvm::Pass *createKeepInPlace();
llvm::Pass *createTestInOwnLoop();
llvm::Pass *createHoistSpillLanes();

// Whether it counts or has a profile. Any other is compiled as it would be without the plugin.
bool needsGuards(const llvm::Module &M);

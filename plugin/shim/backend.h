// Passes that keep the AMDGPU back end from miscompiling code that counts.

#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Pass.h"

// Adds them to the code generators that this process makes from now on, where LLVM allows that.
void guardBackEnd();

llvm::Pass *createKeepInPlace();
llvm::Pass *createHoistSpillLanes();

// A module that does not count is compiled as it would be without the plugin.
bool hasTable(const llvm::Module &M);

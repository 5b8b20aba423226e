// What a GPU's profile changes beyond LLVM's own use of it.

#pragma once

#include "llvm/Passes/PassBuilder.h"

void addProfileUse(llvm::PassBuilder &PB);

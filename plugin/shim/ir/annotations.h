#pragma once

#include "llvm/IR/Function.h"

// A pass is about to run on the function, and may have NVPTX's back end remember its address.
void noteAddress(const llvm::Function &F);

#pragma once

#include "llvm/Transforms/Utils/LoopUtils.h"

// The loop passes for having been peeled as often as LLVM ever would.
inline void forbidPeeling(llvm::Loop &L) { llvm::addStringMetadataToLoop(&L, "llvm.loop.peeled.count", 1 << 16); }

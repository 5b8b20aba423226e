// Inlining around LLVM's IR profile passes.

#pragma once

#include "llvm/Passes/PassBuilder.h"

// Belongs before our other callbacks, whose passes would show in the pipeline that it asks for.
void inlineAsPlain(llvm::PassBuilder &PB);

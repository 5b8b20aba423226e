// Inlining around LLVM's IR profile passes.

#pragma once

#include "llvm/Passes/PassBuilder.h"

// Belongs before our other callbacks, whose passes would show in the pipeline that it asks for.
void inlineAsPlain(llvm::PassBuilder &PB);

// Has the inliner of a GPU's module decide as it would with no profile.
void hideCountsFromInliner(llvm::PassInstrumentationCallbacks &Callbacks);

// Belongs after that inliner. It runs `Simplify` on each function that it changes.
void inlineHotCalls(llvm::Module &M, llvm::ModuleAnalysisManager &AM, llvm::FunctionPassManager &Simplify);

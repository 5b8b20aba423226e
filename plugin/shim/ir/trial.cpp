// Compiles a copy of some kernels, to see what the back end makes of them.

#include "../versions.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/DIBuilder.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace {

// The real compile will say whatever there is to say.
struct Silence : DiagnosticHandler {
  bool &Failed;

  explicit Silence(bool &Failed) : Failed(Failed) {}

  bool handleDiagnostics(const DiagnosticInfo &Said) override {
    Failed |= Said.getSeverity() == DS_Error;
    return true;
  }
};

// The unroller leaves a loop of a constant trip count the weights that it had before.
void weighCountedLoops(Function &F, FunctionAnalysisManager &Analyses) {
  auto &Evolution = Analyses.getResult<ScalarEvolutionAnalysis>(F);
  for (Loop *L : Analyses.getResult<LoopAnalysis>(F).getLoopsInPreorder()) {
    BasicBlock *Exiting = L->getExitingBlock();
    Instruction *Branch = Exiting ? conditionalBranch(*Exiting) : nullptr;
    if (unsigned Trips = Branch ? Evolution.getSmallConstantTripCount(L) : 0) {
      bool StaysIfTrue = L->contains(Branch->getSuccessor(0));
      uint32_t Weights[] = {StaysIfTrue ? Trips - 1 : 1, StaysIfTrue ? 1 : Trips - 1};
      Branch->setMetadata(LLVMContext::MD_prof, MDBuilder(F.getContext()).createBranchWeights(Weights));
    }
  }
}

// How often each block runs. A callee's entry count would include the calls that were inlined.
struct BlockRuns {
  FunctionAnalysisManager &Analyses;
  DenseMap<Function *, double> Entries = {};

  double ofEntry(Function &F) {
    if (auto [Known, IsNew] = Entries.try_emplace(&F, 0.0); !IsNew)
      return Known->second;
    double Sum = 0;
    if (isGpuKernel(F) || F.hasAddressTaken())
      Sum = Analyses.getResult<BlockFrequencyAnalysis>(F).getBlockProfileCount(&F.getEntryBlock()).value_or(0);
    else
      for (User *Caller : F.users())
        if (auto *Call = dyn_cast<CallBase>(Caller))
          Sum += of(*Call->getParent());
    return Entries[&F] = Sum;
  }

  double of(BasicBlock &Block) {
    double Calls = ofEntry(*Block.getParent());
    auto &Frequencies = Analyses.getResult<BlockFrequencyAnalysis>(*Block.getParent());
    return Calls * Frequencies.getBlockFreq(&Block).getFrequency() / Frequencies.getEntryFreq().getFrequency();
  }
};

std::unique_ptr<Module> copyFor(Module &M, ArrayRef<Function *> Kernels) {
  SmallVector<Function *> Work(Kernels);
  for (Function &F : M)
    if (!isGpuKernel(F) && F.hasAddressTaken())
      Work.push_back(&F);
  SmallPtrSet<const GlobalValue *, 32> Needed;
  while (!Work.empty())
    if (Function *F = Work.pop_back_val(); Needed.insert(F).second)
      for (Instruction &I : instructions(*F))
        if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->getCalledFunction())
          Work.push_back(Call->getCalledFunction());
  ValueToValueMapTy Copies;
  return CloneModule(M, Copies, [&](const GlobalValue *It) { return !isa<Function>(It) || Needed.contains(It); });
}

// Puts each block on a line of its own, and returns how often each line runs.
std::vector<double> numberBlocks(Module &M) {
  StripDebugInfo(M);
  if (!M.getModuleFlag("Debug Info Version"))
    M.addModuleFlag(Module::Warning, "Debug Info Version", DEBUG_METADATA_VERSION);
  // DWARF 5 has an index of names, and LLVM crashes on writing one for a unit that has only directives.
  M.setModuleFlag(Module::Max, "Dwarf Version",
                  ConstantAsMetadata::get(ConstantInt::get(IntegerType::getInt32Ty(M.getContext()), 2)));
  FunctionAnalysisManager Analyses;
  makePassBuilder(M.getContext()).registerFunctionAnalyses(Analyses);
  // The back end is to see the weights that the real compile will give it.
  SmallVector<std::pair<Instruction *, MDNode *>> Weights;
  for (Function &F : M)
    if (!F.isDeclaration()) {
      for (BasicBlock &Block : F)
        Weights.push_back({Block.getTerminator(), Block.getTerminator()->getMetadata(LLVMContext::MD_prof)});
      weighCountedLoops(F, Analyses);
    }
  BlockRuns Runs{Analyses};
  DIBuilder Debug(M);
  DIFile *File = Debug.createFile("blocks", "");
  Debug.createCompileUnit(dwarf::DW_LANG_C, File, "", true, "", 0, "", DICompileUnit::DebugDirectivesOnly);
  DISubroutineType *Type = Debug.createSubroutineType(Debug.getOrCreateTypeArray({}));
  std::vector<double> OfLine(1);
  for (Function &F : M) {
    if (F.isDeclaration())
      continue;
    unsigned First = OfLine.size();
    F.setSubprogram(Debug.createFunction(File, F.getName(), "", File, First, Type, First, DINode::FlagZero,
                                         DISubprogram::SPFlagDefinition | DISubprogram::SPFlagOptimized));
    for (BasicBlock &Block : F) {
      for (Instruction &I : Block)
        I.setDebugLoc(DILocation::get(M.getContext(), OfLine.size(), 0, F.getSubprogram()));
      OfLine.push_back(Runs.of(Block));
    }
  }
  Debug.finalize();
  for (auto [Branch, Old] : Weights)
    Branch->setMetadata(LLVMContext::MD_prof, Old);
  return OfLine;
}

} // namespace

extern "C" void gpupgo_trial_assembly(Module *M, Function **Kernels, size_t Count,
                                      void (*Take)(void *, const char *, size_t, const double *, size_t),
                                      void *Into) {
  TargetOptions Options;
  Options.MCOptions.AsmVerbose = true;
  auto Machine = machineFor(*Kernels[0], Options);
  if (!Machine || !Machine->isCompatibleDataLayout(M->getDataLayout()))
    return;
  auto Copy = copyFor(*M, {Kernels, Count});
  std::vector<double> Runs = numberBlocks(*Copy);
  SmallString<0> Text;
  raw_svector_ostream Stream(Text);
  bool Failed = false;
  LLVMContext &Context = M->getContext();
  auto Usual = Context.getDiagnosticHandler();
  Context.setDiagnosticHandler(std::make_unique<Silence>(Failed));
  {
    legacy::PassManager Passes;
    Passes.add(new TargetLibraryInfoWrapperPass(tripleOf(*M)));
    Passes.add(createTargetTransformInfoWrapperPass(Machine->getTargetIRAnalysis()));
    if (Machine->addPassesToEmitFile(Passes, Stream, nullptr, CodeGenFileType::AssemblyFile))
      Failed = true;
    else
      Passes.run(*Copy);
  }
  Context.setDiagnosticHandler(std::move(Usual));
  if (!Failed)
    Take(Into, Text.data(), Text.size(), Runs.data(), Runs.size());
}

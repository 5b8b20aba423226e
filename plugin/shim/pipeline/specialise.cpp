// Gives a kernel a second body, in which what had one value in every launch of the training is constant.
//
// A test at the entry chooses between the two. All lanes of a launch agree on it, so barriers and
// cross-lane operations keep their lanes. The test also asks an intrinsic that nothing folds, so that
// the copy can be dropped once trial builds have shown what it gains.

#include "profile_use.h"
#include "../versions.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace {

// As in src/passes/profile_use/usual_launch.rs. An argument's number or an intrinsic's name follows.
constexpr StringLiteral UsualPrefix = "gpupgo-usual-";

// As in src/passes/profile_use/occupancy/copies.rs. It says what the copy is for.
constexpr StringLiteral Specialised = "gpupgo-specialised";

// Instructions. A larger kernel gains too small a part for its second copy.
constexpr unsigned LargestSpecialised = 3000;

// A larger bound of a loop is the size of the problem: it changes with the input, and unrolls nothing.
constexpr uint64_t LargestBound = 1024;

// A longer loop already makes light of its tests, and would only be unrolled differently, as often for
// the worse as for the better.
constexpr unsigned MostIterations = 64;

// The test takes about three instructions for each value and three more. Other input should lose no
// more than 1% to it, so a lane must run so many for each of those.
constexpr double RunForEachTest = 300;

// An argument, or an intrinsic that stands for its calls.
using Source = Value *;

// A value that follows from usual ones alone.
struct Derived {
  ConstantInt *Usual = nullptr;
  SmallSetVector<Source, 2> Sources;
};

// A label or a declaration that no braces enclose would clash with its copy.
bool hasOwnNames(const CallBase &Call) {
  auto *Assembly = dyn_cast<InlineAsm>(Call.getCalledOperand());
  StringRef Text = Assembly ? StringRef(Assembly->getAsmString()).trim() : "";
  if (Text.starts_with("{") && Text.ends_with("}") && Text.count('{') == 1)
    return false;
  return Text.count(':') > 2 * Text.count("::") || Text.starts_with(".") || Text.contains(" .") ||
         Text.contains("\t.") || Text.contains("\n.") || Text.contains(";.");
}

struct Specialiser {
  Function &Kernel;
  DenseMap<Value *, Derived> Known = {};
  DenseMap<Source, ConstantInt *> Usual = {};
  SmallMapVector<Source, StringRef, 4> Chosen = {};

  static Source sourceOf(Instruction &I) {
    return isa<IntrinsicInst>(I) && I.getNumOperands() == 1 ? I.getOperand(0) : nullptr;
  }

  // Two copies of an array would double the stack.
  bool canBeCopied() {
    auto Forbids = [](Instruction &I) {
      auto *Call = dyn_cast<CallBase>(&I);
      return isa<AllocaInst>(I) || I.getParent()->hasAddressTaken() ||
             (Call && (Call->cannotDuplicate() || hasOwnNames(*Call)));
    };
    return Kernel.getInstructionCount() <= LargestSpecialised && none_of(instructions(Kernel), Forbids);
  }

  void note(Value &V, Source From, const Twine &Name) {
    uint64_t Number;
    auto *Type = dyn_cast<IntegerType>(V.getType());
    if (!Type || Kernel.getFnAttribute((UsualPrefix + Name).str()).getValueAsString().getAsInteger(10, Number) ||
        !isUIntN(Type->getBitWidth(), Number))
      return;
    Known[&V].Usual = Usual[From] = ConstantInt::get(Type, Number);
    Known[&V].Sources.insert(From);
  }

  void derive(Instruction &I) {
    Derived Result;
    SmallVector<Constant *, 3> Operands;
    for (Value *Operand : I.operands()) {
      Derived Part = Known.lookup(Operand);
      Result.Sources.set_union(Part.Sources);
      Operands.push_back(Part.Usual ? Part.Usual : dyn_cast<Constant>(Operand));
    }
    if (Result.Sources.empty() || is_contained(Operands, nullptr))
      return;
    Result.Usual = dyn_cast_or_null<ConstantInt>(ConstantFoldInstOperands(&I, Operands, Kernel.getDataLayout()));
    if (Result.Usual)
      Known[&I] = Result;
  }

  void propagate() {
    for (Argument &Given : Kernel.args())
      note(Given, &Given, Twine(Given.getArgNo()));
    for (BasicBlock *Block : ReversePostOrderTraversal<Function *>(&Kernel))
      for (Instruction &I : *Block)
        if (Source Intrinsic = sourceOf(I))
          note(I, Intrinsic, Intrinsic->getName());
        else if (isa<BinaryOperator, CastInst, FreezeInst, MinMaxIntrinsic>(I))
          derive(I);
  }

  // Says whether it will be a constant.
  bool choose(Value *V, StringRef Role, uint64_t Largest) {
    Derived Found = Known.lookup(V);
    if (!Found.Usual || Found.Usual->getValue().abs().ugt(Largest))
      return isa<ConstantInt>(V);
    for (Source From : Found.Sources)
      Chosen.insert({From, Role});
    return true;
  }

  void chooseForExit(const Loop &L, BasicBlock &Exiting) {
    Instruction *Branch = conditionalBranch(Exiting);
    auto *Test = Branch ? dyn_cast<ICmpInst>(Branch->getOperand(0)) : nullptr;
    for (unsigned Side = 0; Test && Side < 2; ++Side) {
      auto *Next = dyn_cast<BinaryOperator>(Test->getOperand(1 - Side));
      // A stride helps only where the bound is known too.
      if (choose(Test->getOperand(Side), "a trip count", LargestBound) && Next && L.contains(Next))
        for (Value *Stride : Next->operands())
          choose(Stride, "a trip count", LargestBound);
    }
  }

  static bool isShort(const Loop &L, const BlockFrequencyInfo &Frequencies) {
    auto Of = [&](BasicBlock *Block) { return double(Frequencies.getBlockFreq(Block).getFrequency()); };
    return L.getLoopPredecessor() && Of(L.getHeader()) <= MostIterations * Of(L.getLoopPredecessor());
  }

  // Only what most lanes run at least once repays the test.
  void chooseAll(const BlockFrequencyInfo &Frequencies, const LoopInfo &Loops) {
    for (BasicBlock &Block : Kernel) {
      if (Frequencies.getBlockFreq(&Block).getFrequency() < Frequencies.getEntryFreq().getFrequency() / 2)
        continue;
      for (Instruction &I : Block)
        if (I.isIntDivRem())
          choose(I.getOperand(1), "a divisor", UINT64_MAX);
      if (Loop *L = Loops.getLoopFor(&Block); L && L->isLoopExiting(&Block) && isShort(*L, Frequencies))
        chooseForExit(*L, Block);
    }
  }

  bool dwarfsTest(const BlockFrequencyInfo &Frequencies) {
    double Run = 0;
    for (BasicBlock &Block : Kernel)
      Run += double(Frequencies.getBlockFreq(&Block).getFrequency()) * Block.size();
    return Run >= RunForEachTest * (Chosen.size() + 1) * Frequencies.getEntryFreq().getFrequency();
  }

  // Returns a function that holds a copy of the body, out of the optimiser's sight.
  Function *setBodyAside() {
    Function *Aside = Function::Create(Kernel.getFunctionType(), Function::InternalLinkage, "", Kernel.getParent());
    ValueToValueMapTy Map;
    for (auto [Own, Other] : zip(Kernel.args(), Aside->args()))
      Map[&Own] = &Other;
    SmallVector<BasicBlock *> Copies;
    for (BasicBlock &Block : Kernel)
      Map[&Block] = Copies.emplace_back(CloneBasicBlock(&Block, Map, "", Aside));
    remapInstructionsInBlocks(Copies, Map);
    return Aside;
  }

  void assumeUsual() {
    for (auto &[V, _] : Known)
      if (Source From = isa<Instruction>(V) ? sourceOf(*cast<Instruction>(V)) : V; Chosen.count(From))
        V->replaceAllUsesWith(Usual[From]);
  }

  void bringBack(Function *Aside) {
    BasicBlock *Copy = &Kernel.getEntryBlock(), *Original = &Aside->getEntryBlock();
    Kernel.splice(Kernel.begin(), Aside);
    for (auto [Own, Other] : zip(Kernel.args(), Aside->args()))
      Other.replaceAllUsesWith(&Own);
    Aside->eraseFromParent();
    IRBuilder<> B(BasicBlock::Create(Kernel.getContext(), "", &Kernel, Original));
    LLVMContext &Context = Kernel.getContext();
    Value *Label = MetadataAsValue::get(Context, MDString::get(Context, Specialised));
    Value *Holds = B.CreateIntrinsic(B.getInt1Ty(), Intrinsic::allow_runtime_check, {Label});
    SmallVector<std::string> Conditions;
    for (auto [From, Role] : Chosen) {
      auto *Intrinsic = dyn_cast<Function>(From);
      Value *Given = Intrinsic ? B.CreateCall(Intrinsic) : From;
      // An argument that a launch does not need may be undefined.
      Holds = B.CreateAnd(B.CreateICmpEQ(B.CreateFreeze(Given), Usual[From]), Holds);
      std::string Name = Intrinsic ? ("the block's size in " + Intrinsic->getName().take_back()).str()
                                   : "argument " + std::to_string(cast<Argument>(From)->getArgNo() + 1);
      Conditions.push_back((Name + " (" + Role + ") = " + Twine(Usual[From]->getZExtValue())).str());
    }
    Kernel.addFnAttr(Specialised, join(Conditions, ", "));
    B.CreateCondBr(Holds, Copy, Original, MDBuilder(Context).createBranchWeights(127, 1));
  }
};

} // namespace

bool specialise(Function &F, FunctionAnalysisManager &AM, FunctionPassManager &Simplify) {
  Specialiser Work{F};
  if (F.isDeclaration() || !isGpuKernel(F) || F.hasOptNone() || F.hasOptSize() || !Work.canBeCopied())
    return false;
  Work.propagate();
  if (!Work.Usual.empty())
    Work.chooseAll(AM.getResult<BlockFrequencyAnalysis>(F), AM.getResult<LoopAnalysis>(F));
  if (Work.Chosen.empty() || !Work.dwarfsTest(AM.getResult<BlockFrequencyAnalysis>(F)))
    return false;
  // Simplifying the original once more would change its code even where the copy is dropped.
  Function *Aside = Work.setBodyAside();
  Work.assumeUsual();
  AM.invalidate(F, PreservedAnalyses::none());
  Simplify.run(F, AM);
  Work.bringBack(Aside);
  AM.invalidate(F, PreservedAnalyses::none());
  // The linker's optimiser comes here again.
  for (Attribute Note : F.getAttributes().getFnAttrs())
    if (Note.isStringAttribute() && Note.getKindAsString().starts_with(UsualPrefix))
      F.removeFnAttr(Note.getKindAsString());
  return true;
}

extern "C" void gpupgo_settle_copy(Function *Kernel, bool Keeps) {
  auto IsQuestion = [](Instruction &I) {
    auto *Call = dyn_cast<IntrinsicInst>(&I);
    auto *Label = Call && Call->getIntrinsicID() == Intrinsic::allow_runtime_check
                      ? dyn_cast<MDString>(cast<MetadataAsValue>(Call->getArgOperand(0))->getMetadata())
                      : nullptr;
    return Label && Label->getString() == Specialised;
  };
  for (Instruction *Question : to_vector(make_pointer_range(make_filter_range(instructions(*Kernel), IsQuestion)))) {
    replaceAndRecursivelySimplify(Question, ConstantInt::getBool(Kernel->getContext(), Keeps));
    Question->eraseFromParent();
  }
  removeUnreachableBlocks(*Kernel);
  Kernel->removeFnAttr(Specialised);
}

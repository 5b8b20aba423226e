// A function's loads, stores and atomics. src/llvm/accesses.rs says what the fields mean.

#include "../pipeline/analyses.h"
#include "../versions.h"
#include "uniformity.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

struct GpuPgoAccess {
  enum : uint32_t { Load, Store, Atomic };
  // These are the address spaces of both targets.
  enum : uint32_t { Flat = 0, Global = 1, Shared = 3, ReadOnly = 4, Private = 5, Other = 99 };

  Instruction *At;
  Value *Pointer, *Object, *LaneOffset;
  uint32_t Bytes, Alignment, Kind, Space;
  int32_t Start = 0;
  bool IsIncrement = false, IsNarrow = false;
  Instruction *Located = nullptr;
};

namespace {

// A longer copy becomes a loop in the back end.
constexpr uint64_t LongestCopy = 1024;
// The most bytes that one instruction moves for a lane.
constexpr uint32_t Widest = 16;

bool isKernelArgument(const Value *V) {
  const auto *Parameter = dyn_cast<Argument>(V);
  if (!Parameter)
    return false;
  CallingConv::ID Convention = Parameter->getParent()->getCallingConv();
  return Convention == CallingConv::AMDGPU_KERNEL || Convention == CallingConv::PTX_Kernel;
}

// Whether it is a structure among a kernel's arguments, or the hidden ones.
bool holdsArguments(const Value *Object) {
  if (const auto *Call = dyn_cast<IntrinsicInst>(Object))
    return Call->getType()->getPointerAddressSpace() == GpuPgoAccess::ReadOnly;
  return isKernelArgument(Object) && cast<Argument>(Object)->hasPointeeInMemoryValueAttr();
}

uint32_t spaceOfObject(const Value *Object, bool IsAmd) {
  if (holdsArguments(Object))
    return GpuPgoAccess::Other;
  // PTX passes a structure to a function in a space of its own.
  if (const auto *Parameter = dyn_cast<Argument>(Object); Parameter && Parameter->hasByValAttr() && !IsAmd)
    return GpuPgoAccess::Other;
  if (isa<AllocaInst>(Object))
    return GpuPgoAccess::Private;
  // The host can point to nothing else.
  const auto *Loaded = dyn_cast<LoadInst>(Object);
  uint32_t Space = Object->getType()->getPointerAddressSpace();
  if (Space == GpuPgoAccess::Flat &&
      (isKernelArgument(Object) || (Loaded && holdsArguments(getUnderlyingObject(Loaded->getPointerOperand(), 0)))))
    return GpuPgoAccess::Global;
  // NVIDIA's constant memory has a cache of its own.
  if (Space == GpuPgoAccess::ReadOnly)
    return IsAmd ? GpuPgoAccess::Global : GpuPgoAccess::Other;
  return Space > GpuPgoAccess::Private || Space == 2 ? GpuPgoAccess::Other : Space;
}

uint32_t spaceOf(Value *Pointer, bool IsAmd) {
  SmallVector<const Value *, 4> Objects;
  getUnderlyingObjects(Pointer, Objects, nullptr, 0);
  uint32_t First = Objects.empty() ? GpuPgoAccess::Flat : spaceOfObject(Objects[0], IsAmd);
  if (First != GpuPgoAccess::Flat && all_of(Objects, [&](auto *It) { return spaceOfObject(It, IsAmd) == First; }))
    return First;
  return spaceOfObject(UndefValue::get(Pointer->getType()), IsAmd);
}

SmallVector<GpuPgoAccess> accessesOf(Function &F) {
  SmallVector<GpuPgoAccess> All;
  const Module &M = *F.getParent();
  for (Instruction &I : instructions(F)) {
    auto Add = [&](Value *Pointer, uint64_t Bytes, MaybeAlign Alignment, uint32_t Kind) {
      uint32_t Space = spaceOf(Pointer, tripleOf(M).isAMDGPU());
      uint32_t Aligned = std::min<uint64_t>(Alignment.valueOrOne().value(), LongestCopy);
      if (Space != GpuPgoAccess::Other && Bytes > 0 && Bytes <= LongestCopy)
        All.push_back({&I, Pointer, getUnderlyingObject(Pointer, 0), nullptr, uint32_t(Bytes), Aligned, Kind, Space});
    };
    auto Size = [&](Value *V) { return M.getDataLayout().getTypeStoreSize(V->getType()).getFixedValue(); };
    if (auto *It = dyn_cast<LoadInst>(&I))
      Add(It->getPointerOperand(), Size(It), It->getAlign(), GpuPgoAccess::Load);
    else if (auto *It = dyn_cast<StoreInst>(&I))
      Add(It->getPointerOperand(), Size(It->getValueOperand()), It->getAlign(), GpuPgoAccess::Store);
    else if (auto *It = dyn_cast<AtomicRMWInst>(&I))
      Add(It->getPointerOperand(), Size(It), It->getAlign(), GpuPgoAccess::Atomic);
    else if (auto *It = dyn_cast<AtomicCmpXchgInst>(&I))
      Add(It->getPointerOperand(), Size(It->getNewValOperand()), It->getAlign(), GpuPgoAccess::Atomic);
    else if (auto *It = dyn_cast<MemIntrinsic>(&I); It && isa<ConstantInt>(It->getLength())) {
      uint64_t Bytes = cast<ConstantInt>(It->getLength())->getLimitedValue();
      if (auto *Copy = dyn_cast<MemTransferInst>(It))
        Add(Copy->getRawSource(), Bytes, Copy->getSourceAlign(), GpuPgoAccess::Load);
      Add(It->getRawDest(), Bytes, It->getDestAlign(), GpuPgoAccess::Store);
    }
  }
  return All;
}

// Both back ends lay out shared memory so that wide accesses can be used, whatever was declared.
uint32_t alignmentInShared(Value *Pointer, ScalarEvolution &Evolution, const DataLayout &Layout) {
  const SCEV *Address = Evolution.getSCEV(Pointer);
  const auto *Base = dyn_cast<SCEVUnknown>(Evolution.getPointerBase(Address));
  APInt Offset(Layout.getIndexTypeSizeInBits(Pointer->getType()), 0);
  const auto *Variable = dyn_cast_or_null<GlobalVariable>(
      Base ? Base->getValue()->stripAndAccumulateConstantOffsets(Layout, Offset, true) : nullptr);
  if (!Variable || Layout.getTypeAllocSize(Variable->getValueType()) <= Widest / 2)
    return 1;
  uint32_t Zeros = Evolution.getMinTrailingZeros(Evolution.removePointerBase(Address));
  return MinAlign(1 << std::min(Zeros, Log2_32(Widest)), Offset.getZExtValue());
}

bool isIncrement(const Instruction *I) {
  const auto *Atomic = dyn_cast<AtomicRMWInst>(I);
  const auto *Step = Atomic ? dyn_cast<ConstantInt>(Atomic->getValOperand()) : nullptr;
  return Step && Step->isOne() && Step->getBitWidth() == 32 && Atomic->getOperation() == AtomicRMWInst::Add &&
         Atomic->use_empty();
}

// An access that was hoisted or merged has lost its line, but its uses or its address seldom have.
Instruction *located(const GpuPgoAccess &Access) {
  SmallVector<Value *> Related{Access.At};
  for (size_t Next = 0; Next < Related.size() && Related.size() < 16; ++Next)
    append_range(Related, Related[Next]->users());
  append_range(Related, Access.At->operand_values());
  for (Value *It : Related)
    if (auto *I = dyn_cast<Instruction>(It); I && I->getDebugLoc() && I->getDebugLoc().getLine())
      return I;
  return Access.At;
}

// Takes neighbouring loads or stores for the one wide access that the back end will make of them. Running
// its vectoriser now would do that too, but LLVM 22's merges unrelated loads if it runs this early.
class Joiner {
  // Each access with its distance from the others of its chain.
  using Chain = SmallVector<std::pair<int64_t, GpuPgoAccess *>>;
  static constexpr unsigned Farthest = 256;

  ScalarEvolution &Evolution;
  AAResults &Aliases;
  bool IsAmd;

  std::pair<const SCEV *, int64_t> split(Value *Pointer) {
    const SCEV *Address = Evolution.getSCEV(Pointer), *Part = Address;
    while (isa<SCEVAddRecExpr, SCEVAddExpr>(Part))
      Part = cast<SCEVNAryExpr>(Part)->getOperand(0);
    const auto *Fixed = dyn_cast<SCEVConstant>(Part);
    if (!Fixed || Fixed->getType() != Evolution.getEffectiveSCEVType(Pointer->getType()))
      return {Address, 0};
    return {Evolution.getMinusSCEV(Address, Fixed), Fixed->getAPInt().getSExtValue()};
  }

  // Loads move up to the first, and stores down to the last.
  bool canMove(Instruction *Access, Instruction *To) {
    bool IsLoad = isa<LoadInst>(Access);
    unsigned Steps = 0;
    for (Instruction *I = Access; (I = IsLoad ? I->getPrevNode() : I->getNextNode()) && Access != To && I != To;) {
      ModRefInfo Effect = I->mayReadOrWriteMemory() ? Aliases.getModRefInfo(I, MemoryLocation::get(Access)) : ModRefInfo::NoModRef;
      if (++Steps > Farthest || (IsLoad ? isModSet(Effect) : isModOrRefSet(Effect)))
        return false;
    }
    return true;
  }

  bool tryJoin(ArrayRef<Chain::value_type> Run, uint32_t Alignment) {
    int64_t Start = Run[0].first, End = Start;
    GpuPgoAccess *Kept = Run[0].second;
    for (auto [Offset, Access] : Run) {
      if (Offset != End)
        return false;
      End += Access->Bytes;
      if (Access->At->comesBefore(Kept->At) == (Access->Kind == GpuPgoAccess::Load))
        Kept = Access;
    }
    int64_t Bytes = End - Start;
    // Three words of shared memory are loaded like four.
    if (Bytes == 12 && Kept->Space == GpuPgoAccess::Shared && Kept->Kind == GpuPgoAccess::Load)
      Bytes = Widest;
    bool TakesAny = IsAmd && Kept->Space != GpuPgoAccess::Shared && (Bytes == 12 || isPowerOf2_64(Bytes));
    if (Bytes > Widest || !(TakesAny || (isPowerOf2_64(Bytes) && Alignment >= Bytes)) ||
        !all_of(Run, [&](auto &It) { return canMove(It.second->At, Kept->At); }))
      return false;
    for (auto [Offset, Access] : Run) {
      Access->Bytes = Access == Kept ? Bytes : 0;
      Access->Start = Start - Offset;
      Access->Alignment = Alignment;
    }
    return true;
  }

  // The optimiser looks only so far back for an earlier load of the same bytes. The back end finds it.
  void dropRepeats(Chain &Accesses) {
    for (size_t Index = Accesses.size(); --Index;) {
      auto [Offset, Access] = Accesses[Index];
      auto [EarlierOffset, Earlier] = Accesses[Index - 1];
      if (Access->Kind == GpuPgoAccess::Load && Offset == EarlierOffset && Access->Bytes == Earlier->Bytes &&
          canMove(Access->At, Earlier->At))
        Access->Bytes = 0;
    }
    erase_if(Accesses, [](auto &It) { return It.second->Bytes == 0; });
  }

  void join(Chain &Accesses) {
    llvm::stable_sort(Accesses, less_first());
    dropRepeats(Accesses);
    auto [Known, Best] = *std::max_element(Accesses.begin(), Accesses.end(), [](auto &A, auto &B) {
      return A.second->Alignment < B.second->Alignment;
    });
    uint32_t AtKnown = Best->Alignment;
    for (ArrayRef<Chain::value_type> Rest = Accesses; !Rest.empty();) {
      uint32_t Alignment = std::max<uint32_t>(Rest[0].second->Alignment, MinAlign(AtKnown, Rest[0].first - Known));
      size_t Count = std::min<size_t>(Rest.size(), Widest);
      while (Count > 1 && !tryJoin(Rest.take_front(Count), Alignment))
        --Count;
      Rest = Rest.drop_front(Count);
    }
  }

public:
  Joiner(Function &F, FunctionAnalysisManager &Analyses)
      : Evolution(Analyses.getResult<ScalarEvolutionAnalysis>(F)), Aliases(Analyses.getResult<AAManager>(F)),
        IsAmd(tripleOf(*F.getParent()).isAMDGPU()) {}

  void run(SmallVector<GpuPgoAccess> &All) {
    MapVector<std::tuple<BasicBlock *, const SCEV *, uint32_t>, Chain> Chains;
    for (GpuPgoAccess &Access : All)
      if (isa<LoadInst, StoreInst>(Access.At) && !Access.At->isVolatile() && !Access.At->isAtomic()) {
        auto [Base, Offset] = split(Access.Pointer);
        Chains[{Access.At->getParent(), Base, Access.Kind}].push_back({Offset, &Access});
      }
    for (auto &Entry : Chains)
      join(Entry.second);
    erase_if(All, [](const GpuPgoAccess &It) { return It.Bytes == 0; });
  }
};

// Takes out of an address all that is the same in the lanes of one access.
struct LanePart {
  ScalarEvolution &Evolution;
  const LoopInfo &Loops;
  const Uniformity &Lanes;
  const GpuPgoAccess &Access;

  bool isUniform(const SCEV *S) const {
    // Lanes may have left a loop in different iterations.
    auto HasEnded = [&](const Loop *L) { return L && !L->contains(Access.At); };
    return !SCEVExprContains(S, [&](const SCEV *Part) {
      if (const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Part))
        return HasEnded(Recurrence->getLoop());
      const auto *Leaf = dyn_cast<SCEVUnknown>(Part);
      if (!Leaf || isa<Constant>(Leaf->getValue()))
        return false;
      const auto *I = dyn_cast<Instruction>(Leaf->getValue());
      return !Lanes.holdsAtDefinition(Leaf->getValue()) || (I && HasEnded(Loops.getLoopFor(I->getParent())));
    });
  }

  // Outside global memory it matters which bytes share a word.
  bool keepsWords() const { return Access.Space != GpuPgoAccess::Global && Access.Alignment < 4; }

  bool canDrop(const SCEV *S) const {
    return isUniform(S) && (!keepsWords() || Evolution.getMinTrailingZeros(S) >= 2);
  }

  const SCEV *of(const SCEV *S) const {
    const SCEV *Result = Evolution.getZero(S->getType());
    if (canDrop(S))
      return Result;
    if (const auto *Sum = dyn_cast<SCEVAddExpr>(S)) {
      for (const SCEV *Term : Sum->operands())
        Result = Evolution.getAddExpr(Result, of(Term));
      return Result;
    }
    if (const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(S))
      if (Recurrence->getLoop()->contains(Access.At) && canDrop(Recurrence->getStepRecurrence(Evolution)))
        return of(Recurrence->getStart());
    // An index may wrap, which keeps scalar evolution from splitting it. But neighbours part there only
    // if their wave touches both ends of an array of 2^32 elements, or if the lanes' own part passes
    // 2^31. In a signed index, that would be an overflow.
    if (isa<SCEVZeroExtendExpr, SCEVSignExtendExpr>(S)) {
      const SCEV *Index = cast<SCEVCastExpr>(S)->getOperand();
      const SCEV *Own = Index->getType()->isIntegerTy(32) ? of(Index) : nullptr;
      if (Own && (isa<SCEVSignExtendExpr>(S) || Evolution.getSignedRange(Own).getMinSignedBits() <= 30))
        return Evolution.getSignExtendExpr(Own, S->getType());
    }
    const auto *Product = dyn_cast<SCEVMulExpr>(S);
    auto Differs = [&](const SCEV *Factor) { return !isUniform(Factor); };
    if (!Product || keepsWords() || count_if(Product->operands(), Differs) != 1)
      return S;
    Result = Evolution.getOne(S->getType());
    for (const SCEV *Factor : Product->operands())
      Result = Evolution.getMulExpr(Result, Differs(Factor) ? of(Factor) : Factor);
    return Result;
  }
};

// The sum of an expression and, if lanes may differ in that too, a pointer.
using LaneOffset = std::pair<const SCEV *, Value *>;

LaneOffset laneOffsetOf(const LanePart &Part) {
  ScalarEvolution &Evolution = Part.Evolution;
  const GpuPgoAccess &Access = Part.Access;
  const SCEV *Address = Evolution.getSCEV(Access.Pointer);
  const auto *Base = dyn_cast<SCEVUnknown>(Evolution.getPointerBase(Address));
  if (!Base)
    return {Evolution.getZero(Type::getInt64Ty(Access.At->getContext())), Access.Pointer};
  if (Part.isUniform(Address))
    return {Evolution.getZero(Type::getInt64Ty(Access.At->getContext())), nullptr};
  const SCEV *Rest = Evolution.removePointerBase(Address);
  Rest = Evolution.getAddExpr(Rest, Evolution.getConstant(Rest->getType(), Access.Start, true));
  // These spaces are small, and fewer bits let scalar evolution see through extensions.
  if (Access.Space == GpuPgoAccess::Shared || Access.Space == GpuPgoAccess::Private)
    Rest = Evolution.getTruncateOrNoop(Rest, Type::getInt32Ty(Access.At->getContext()));
  // Taking a private array's address would keep it out of registers.
  bool IsArray = isa<AllocaInst>(Base->getValue()->stripPointerCasts());
  if (IsArray && Part.isUniform(Rest))
    Rest = Evolution.getZero(Rest->getType());
  return {Part.of(Rest), IsArray || Part.canDrop(Base) ? nullptr : Base->getValue()};
}

// The first place before the access at which all that the offset needs is known.
Instruction *earliest(LaneOffset Offset, Instruction *Access, const DominatorTree &Dominators) {
  Instruction *Place = &*Access->getFunction()->getEntryBlock().getFirstInsertionPt();
  while (isa<AllocaInst>(Place))
    Place = Place->getNextNode();
  auto Follow = [&](Instruction *Next) {
    if (Next->getParent() == Place->getParent() ? Place->comesBefore(Next)
                                                : Dominators.dominates(Place->getParent(), Next->getParent()))
      Place = Next;
  };
  auto FollowValue = [&](Value *V) {
    if (auto *I = dyn_cast_or_null<Instruction>(V))
      Follow(I->isTerminator() ? Access : isa<PHINode>(I) ? &*I->getParent()->getFirstInsertionPt() : I->getNextNode());
  };
  FollowValue(Offset.second);
  SCEVExprContains(Offset.first, [&](const SCEV *Part) {
    if (const auto *Recurrence = dyn_cast<SCEVAddRecExpr>(Part))
      Follow(&*Recurrence->getLoop()->getHeader()->getFirstInsertionPt());
    else if (const auto *Leaf = dyn_cast<SCEVUnknown>(Part))
      FollowValue(Leaf->getValue());
    return false;
  });
  return Place;
}

} // namespace

extern "C" void gpupgo_each_access(Function *F, void (*Take)(void *, const GpuPgoAccess *), void *Into) {
  SmallVector<GpuPgoAccess> All = accessesOf(*F);
  if (All.empty())
    return;
  FunctionAnalysisManager &Analyses = *CurrentAnalyses;
  Analyses.invalidate(*F, PreservedAnalyses::none());
  auto &Evolution = Analyses.getResult<ScalarEvolutionAnalysis>(*F);
  auto &Dominators = Analyses.getResult<DominatorTreeAnalysis>(*F);
  erase_if(All, [&](const GpuPgoAccess &It) { return !Dominators.isReachableFromEntry(It.At->getParent()); });
  for (GpuPgoAccess &Access : All) {
    Access.Located = located(Access);
    Access.IsIncrement = isIncrement(Access.At);
    if (Access.Space == GpuPgoAccess::Shared && !F->hasOptNone())
      Access.Alignment =
          std::max(Access.Alignment, alignmentInShared(Access.Pointer, Evolution, F->getParent()->getDataLayout()));
  }
  if (!F->hasOptNone())
    Joiner(*F, Analyses).run(All);
  // Uniformity knows nothing of the values that expansion adds, so it is asked first.
  SmallVector<LaneOffset> Offsets;
  {
    Uniformity Lanes(*F, Analyses);
    for (const GpuPgoAccess &Access : All)
      Offsets.push_back(laneOffsetOf({Evolution, Analyses.getResult<LoopAnalysis>(*F), Lanes, Access}));
  }
  {
    SCEVExpander Expander = makeExpander(Evolution);
    DenseMap<LaneOffset, Value *> Computed;
    for (auto [Access, Offset] : zip(All, Offsets)) {
      // `isSafeToExpandAt` would refuse every place in the block of one of the expression's values.
      if (!Expander.isSafeToExpand(Offset.first))
        Offset = {Evolution.getZero(Offset.first->getType()), Access.Pointer};
      Instruction *Place = earliest(Offset, Access.At, Dominators);
      Value *&Result = Computed[Offset];
      if (!Result) {
        Value *Part = Expander.expandCodeFor(Offset.first, Offset.first->getType(), Place);
        IRBuilder<> B(Place);
        Result = B.CreateSExt(Part, B.getInt64Ty());
        if (Offset.second)
          Result = B.CreateAdd(Result, B.CreatePtrToInt(Offset.second, B.getInt64Ty()));
        // It may be used where the access is skipped, and its value never was.
        if (isa<Instruction>(Result))
          Result = B.CreateFreeze(Result);
      }
      Access.LaneOffset = Result;
      Access.IsNarrow = !Offset.second && Evolution.getUnsignedRange(Offset.first).getActiveBits() < 32;
      Take(Into, &Access);
    }
  }
  Analyses.invalidate(*F, PreservedAnalyses::none());
}

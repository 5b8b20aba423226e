// Gives a function more results. src/llvm/shim.rs says how.

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"

using namespace llvm;

// The counts come first among both the parameters and the results, so that each stays in its
// register. What was said of the old result is not true of a structure.
static AttributeList shift(AttributeList Old, const Function &F, size_t Counts) {
  LLVMContext &Context = F.getContext();
  SmallVector<AttributeSet> Parameters(Counts);
  for (unsigned Index = 0; Index < F.arg_size() - Counts; ++Index)
    Parameters.push_back(Old.getParamAttrs(Index).removeAttribute(Context, Attribute::Returned));
  AttributeSet Own = Old.getFnAttrs()
                         .removeAttribute(Context, Attribute::AllocSize)
                         .removeAttribute(Context, Attribute::AllocKind);
  return AttributeList::get(Context, Own, {}, Parameters);
}

static Function *moveBody(Function &Old, ArrayRef<Type *> Counts) {
  SmallVector<Type *> Results(Counts), Parameters(Counts);
  if (!Old.getReturnType()->isVoidTy())
    Results.push_back(Old.getReturnType());
  append_range(Parameters, Old.getFunctionType()->params());
  auto *Signature = FunctionType::get(StructType::get(Old.getContext(), Results), Parameters, false);
  Function *New = Function::Create(Signature, Old.getLinkage(), Old.getAddressSpace());
  Old.getParent()->getFunctionList().insert(Old.getIterator(), New);
  New->copyAttributesFrom(&Old);
  New->setLinkage(GlobalValue::InternalLinkage);
  New->setAttributes(shift(Old.getAttributes(), *New, Counts.size()));
  New->copyMetadata(&Old, 0);
  Old.clearMetadata();
  New->splice(New->begin(), &Old);
  for (auto [From, To] : zip(Old.args(), drop_begin(New->args(), Counts.size()))) {
    From.replaceAllUsesWith(&To);
    To.takeName(&From);
  }
  return New;
}

// A body that calls the function itself, which is then redirected like any other call.
static void callItself(Function &F) {
  IRBuilder<> Builder(BasicBlock::Create(F.getContext(), "", &F));
  CallInst *Call = Builder.CreateCall(&F, SmallVector<Value *>(make_pointer_range(F.args())));
  Call->setCallingConv(F.getCallingConv());
  Call->setAttributes(F.getAttributes().removeFnAttributes(F.getContext()));
  Call->getType()->isVoidTy() ? Builder.CreateRetVoid() : Builder.CreateRet(Call);
}

static void redirect(CallInst &Old, Function &Callee, unsigned Counts) {
  IRBuilder<> Builder(&Old);
  SmallVector<OperandBundleDef> Bundles;
  Old.getOperandBundlesAsDefs(Bundles);
  SmallVector<Value *> Arguments;
  for (Type *Count : Callee.getFunctionType()->params().take_front(Counts))
    Arguments.push_back(Constant::getNullValue(Count));
  append_range(Arguments, Old.args());
  CallInst *New = Builder.CreateCall(&Callee, Arguments, Bundles);
  New->setCallingConv(Old.getCallingConv());
  New->setAttributes(shift(Old.getAttributes(), Callee, Counts));
  if (!Old.getType()->isVoidTy())
    Old.replaceAllUsesWith(Builder.CreateExtractValue(New, Counts));
  Old.eraseFromParent();
}

extern "C" {

bool gpupgo_can_add_results(Function *F, uint64_t MostBytes) {
  Type *Result = F->getReturnType();
  auto IsPlainCall = [](User *U) { return isa<CallInst>(U); };
  return !F->isVarArg() && !F->hasStructRetAttr() && !F->hasAddressTaken() &&
         !F->hasFnAttribute(Attribute::Naked) && all_of(F->users(), IsPlainCall) &&
         (Result->isVoidTy() || F->getDataLayout().getTypeAllocSize(Result) <= MostBytes);
}

Function *gpupgo_add_results(ReturnInst *Return, Instruction *const *Initial, Value *const *Last,
                             size_t Count) {
  Function &Old = *Return->getFunction();
  SmallVector<Value *> Results(Last, Last + Count);
  auto Types = map_to_vector(Results, [](Value *Result) { return Result->getType(); });
  Function *New = moveBody(Old, Types);
  // Only now, since it may be an argument.
  if (Value *Own = Return->getReturnValue())
    Results.push_back(Own);
  IRBuilder<> Builder(Return);
  Value *All = PoisonValue::get(New->getReturnType());
  for (unsigned Index = 0; Index < Results.size(); ++Index)
    All = Builder.CreateInsertValue(All, Results[Index], Index, "mrv");
  Builder.CreateRet(All);
  Return->eraseFromParent();

  for (size_t Index = 0; Index < Count; ++Index) {
    Initial[Index]->replaceAllUsesWith(New->getArg(Index));
    Initial[Index]->eraseFromParent();
  }

  callItself(Old);
  for (User *Call : make_early_inc_range(Old.users()))
    redirect(*cast<CallInst>(Call), *New, Count);
  return New;
}

void gpupgo_add_in_callee(ExtractValueInst *Result) {
  auto *Call = cast<CallInst>(Result->getAggregateOperand());
  Value *Count = Result;
  while (Count->hasOneUse() && isa<CastInst>(Count->user_back()))
    Count = Count->user_back();
  auto *Sum = Count->hasOneUse() ? dyn_cast<BinaryOperator>(Count->user_back()) : nullptr;
  if (!Sum || Sum->getOpcode() != Instruction::Add || Sum->getOperand(1) != Count ||
      Sum->getType() != Result->getType() || Sum->getParent() != Call->getParent())
    return;
  auto *Earlier = dyn_cast<Instruction>(Sum->getOperand(0));
  if (Earlier && Earlier->getParent() == Call->getParent() && !Earlier->comesBefore(Call))
    return;
  Call->setArgOperand(Result->getIndices()[0], Sum->getOperand(0));
  Sum->replaceAllUsesWith(Result);
  Sum->eraseFromParent();
}
}

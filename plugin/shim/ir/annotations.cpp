// Up to 20, NVPTX has a kernel's launch bounds in `nvvm.annotations`, and not in its attributes.

#include "annotations.h"

#include "../pipeline/analyses.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

#include <map>

using namespace llvm;

constexpr bool HasAnnotations = LLVM_VERSION_MAJOR <= 20;
constexpr const char *AnnotationsName = "nvvm.annotations";

// The back end reads a function's annotations once, early in the optimiser, and keeps them by its
// address, even after it is deleted. So a new one shows only at an address that is new too.
static thread_local DenseSet<const Function *> SeenAddresses;

void noteAddress(const Function &F) {
  if (HasAnnotations)
    SeenAddresses.insert(&F);
}

// The old function is never freed, or another would get its address and pass for a kernel.
static Function *moveElsewhere(Function &Old) {
  if (CurrentAnalyses)
    CurrentAnalyses->clear(Old, Old.getName());
  Function *New = Function::Create(Old.getFunctionType(), Old.getLinkage(), Old.getAddressSpace());
  Old.getParent()->getFunctionList().insert(Old.getIterator(), New);
  New->copyAttributesFrom(&Old);
  New->copyMetadata(&Old, 0);
  New->setComdat(Old.getComdat());
  New->takeName(&Old);
  New->splice(New->begin(), &Old);
  for (auto [From, To] : zip(Old.args(), New->args())) {
    From.replaceAllUsesWith(&To);
    To.takeName(&From);
  }
  Old.replaceAllUsesWith(New);
  Old.setComdat(nullptr);
  Old.dropAllReferences();
  Old.removeFromParent();
  return New;
}

extern "C" {

void gpupgo_read_annotations(Module *M) {
  NamedMDNode *Annotations = M->getNamedMetadata(AnnotationsName);
  if (!HasAnnotations || !Annotations)
    return;
  std::map<std::pair<Function *, StringRef>, uint64_t> Bounds;
  for (MDNode *Node : Annotations->operands())
    for (unsigned At = 1; At + 1 < Node->getNumOperands(); At += 2) {
      auto *F = mdconst::dyn_extract_or_null<Function>(Node->getOperand(0));
      auto *Key = dyn_cast_or_null<MDString>(Node->getOperand(At));
      auto *Number = mdconst::dyn_extract_or_null<ConstantInt>(Node->getOperand(At + 1));
      if (!F || !Key || !Number)
        continue;
      if (Key->getString() == "kernel" && Number->isOne())
        F->setCallingConv(CallingConv::PTX_Kernel);
      // Those with axes end in x, y and z.
      for (StringRef Bound : {"maxntid", "reqntid", "minctasm", "maxnreg"})
        if (Key->getString().starts_with(Bound))
          Bounds.try_emplace({F, Bound}, 1).first->second *= Number->getZExtValue();
    }
  for (auto [Key, Product] : Bounds)
    Key.first->addFnAttr(("nvvm." + Key.second).str(), std::to_string(Product));
}

void gpupgo_annotate(Function *Kernel, const char *Key, uint32_t Number) {
  if (!HasAnnotations)
    return;
  do
    Kernel = moveElsewhere(*Kernel);
  while (SeenAddresses.contains(Kernel));
  LLVMContext &Context = Kernel->getContext();
  Constant *Value = ConstantInt::get(Type::getInt32Ty(Context), Number);
  Metadata *Fields[] = {ValueAsMetadata::get(Kernel), MDString::get(Context, Key),
                        ValueAsMetadata::get(Value)};
  Kernel->getParent()->getOrInsertNamedMetadata(AnnotationsName)->addOperand(MDNode::get(Context, Fields));
}
}

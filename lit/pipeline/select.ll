; A side of a branch that could become a select counts the condition, before the branch.
; RUN: %opt %gfx942 -passes='default<O2>' %s | FileCheck %s

@__profn_f = private constant [1 x i8] c"f"

; CHECK-LABEL: @f(
; CHECK-NOT: br i1 %small
; CHECK: = select i1 %small
; CHECK: @llvm.amdgcn.ballot
define amdgpu_kernel void @f(ptr %out, float %x) {
entry:
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 2, i32 0)
  %small = fcmp olt float %x, 1.0
  br i1 %small, label %exit, label %halve
halve:
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 2, i32 1)
  %half = fmul float %x, 0.5
  br label %exit
exit:
  %result = phi float [ %x, %entry ], [ %half, %halve ]
  store float %result, ptr %out
  ret void
}

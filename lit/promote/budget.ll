; What does not fit the registers stays a call.
; RUN: %opt %gfx942 -passes='gpupgo-lower,gpupgo-promote<registers=4>' %s | FileCheck %s --check-prefix=BOTH
; RUN: %opt %gfx942 -passes='gpupgo-lower,gpupgo-promote<registers=2>' %s | FileCheck %s --check-prefix=ONE
; RUN: %opt %gfx942 -passes='gpupgo-lower,gpupgo-promote<no-promote>' %s | FileCheck %s --check-prefix=NONE

@__profn_f = private constant [1 x i8] c"f"

; BOTH-NOT: call void @__llvm_profile_instrument_gpu(
; ONE-NOT: call void @__llvm_profile_instrument_gpu({{.*}} %a)
; ONE: call void @__llvm_profile_instrument_gpu({{.*}} %b)
; NONE: call void @__llvm_profile_instrument_gpu({{.*}} %a)
; NONE: call void @__llvm_profile_instrument_gpu({{.*}} %b)
define amdgpu_kernel void @f(i64 %a, i64 %b) {
  call void @llvm.instrprof.increment.step(ptr @__profn_f, i64 7, i32 2, i32 0, i64 %a)
  call void @llvm.instrprof.increment.step(ptr @__profn_f, i64 7, i32 2, i32 1, i64 %b)
  ret void
}

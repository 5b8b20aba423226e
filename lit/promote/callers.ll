; A callee shares its kernel's registers, so a heavy caller leaves its counts fewer.
; RUN: sed s/WORDS/1/ %s | env GPUPGO_LOG=debug %opt %sm_90 -passes=gpupgo-lower,gpupgo-promote \
; RUN:   -disable-output 2>&1 | FileCheck %s --check-prefix=LIGHT
; RUN: sed s/WORDS/46/ %s | env GPUPGO_LOG=debug %opt %sm_90 -passes=gpupgo-lower,gpupgo-promote \
; RUN:   -disable-output 2>&1 | FileCheck %s --check-prefix=HEAVY

@__profn_callee = private constant [6 x i8] c"callee"

; A block of 1,024 threads has 64 registers for each, and ptxas takes 12 for itself.
; LIGHT: callee: with {{[0-9]}} live words and {{1[0-9]|20}} to {{4[3-9]|5[0-2]}} registers
; HEAVY: callee: with {{4[6-9]|5[0-9]}} live words and 6 to 32 registers
define internal void @callee() noinline {
  call void @llvm.instrprof.increment(ptr @__profn_callee, i64 7, i32 1, i32 0)
  ret void
}

define internal void @between() noinline {
  call void @callee()
  ret void
}

define ptx_kernel void @kernel(ptr addrspace(1) %data) {
  %held = load volatile <WORDS x i32>, ptr addrspace(1) %data
  call void @between()
  store volatile <WORDS x i32> %held, ptr addrspace(1) %data
  ret void
}

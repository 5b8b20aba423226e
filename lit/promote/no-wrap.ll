; A 32-bit count is proved to fit, or is checked for overflow. Otherwise it has 64 bits.
; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-promote %s | FileCheck %s

@__profn_endless = private constant [7 x i8] c"endless"
@__profn_steps = private constant [5 x i8] c"steps"
@__profn_nest = private constant [4 x i8] c"nest"

; CHECK-LABEL: @endless(
; CHECK: loop:
; CHECK-NEXT: phi i64
define amdgpu_kernel void @endless(ptr %data) {
entry:
  br label %loop
loop:
  call void @llvm.instrprof.increment(ptr @__profn_endless, i64 7, i32 1, i32 0)
  %again = load volatile i1, ptr %data
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @steps(
; CHECK: add i64 {{.*}}, %step
define amdgpu_kernel void @steps(i64 %step) {
  call void @llvm.instrprof.increment(ptr @__profn_steps, i64 7, i32 2, i32 0)
  call void @llvm.instrprof.increment.step(ptr @__profn_steps, i64 7, i32 2, i32 1, i64 %step)
  ret void
}

; The inner loop adds less than 2^16, so a check in the outer one is soon enough.
; CHECK-LABEL: @nest(
; CHECK: outer:
; CHECK-NEXT: [[COUNT:%.*]] = phi i32 [ 0,
; CHECK-NEXT: icmp uge i32 [[COUNT]], 67108864
; CHECK: gpupgo.overflow:
; CHECK-NEXT: call void @__gpupgo_flush{{.*}}, i32 [[COUNT]])
; CHECK: inner:
; CHECK-NOT: icmp uge
; CHECK: exit:
define amdgpu_kernel void @nest(ptr %data) {
entry:
  br label %outer
outer:
  br label %inner
inner:
  %i = phi i16 [ 0, %outer ], [ %next, %inner ]
  %bit = load volatile i1, ptr %data
  %step = zext i1 %bit to i64
  call void @llvm.instrprof.increment.step(ptr @__profn_nest, i64 7, i32 1, i32 0, i64 %step)
  %next = add nuw i16 %i, 1
  %done = icmp eq i16 %next, 60000
  br i1 %done, label %latch, label %inner
latch:
  %again = load volatile i1, ptr %data
  br i1 %again, label %outer, label %exit
exit:
  ret void
}

; Counts wait in registers. The loop's own count comes from its trip count, and costs it nothing.
; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-promote %s | FileCheck %s --implicit-check-not=alloca --implicit-check-not="call void @__llvm_profile_instrument_gpu"

@__profn_f = private constant [1 x i8] c"f"

; CHECK-LABEL: @f(
; CHECK: entry:
; CHECK: [[TRIPS:%.*]] = call i32 @llvm.smax.i32(i32 %n, i32 1)
; CHECK: [[BACKEDGES:%.*]] = add nsw i32 [[TRIPS]], -1
; CHECK: loop:
; CHECK-NEXT: [[COUNT:%gpupgo.*]] = phi i32 [ 0, %entry ]
; CHECK-NOT: call
; CHECK: then:
; CHECK-NEXT: add i32 [[COUNT]], 1
; CHECK-NOT: call
; CHECK: exit:
; CHECK-NEXT: zext i32 [[BACKEDGES]] to i64
; CHECK: call void @[[FLUSH:__gpupgo_flush[.0-9]*]](
; CHECK-NEXT: ret void

; CHECK: define internal void @[[FLUSH]](
; Counts too large to sum in 32 bits go to memory lane by lane.
; CHECK: icmp uge i32 {{.*}}, 67108864
; CHECK: gpupgo.per_lane:
; CHECK-COUNT-3: atomicrmw add
; CHECK: @llvm.amdgcn.update.dpp.i32
; CHECK: gpupgo.flush:
; CHECK: atomicrmw add
; CHECK-NOT: atomicrmw
; CHECK: ret void
define amdgpu_kernel void @f(ptr %data, i32 %n) {
entry:
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 3, i32 0)
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 3, i32 1)
  %taken = load volatile i1, ptr %data
  br i1 %taken, label %then, label %latch
then:
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 3, i32 2)
  store volatile i8 0, ptr %data
  br label %latch
latch:
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

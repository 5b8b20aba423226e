; A count with no bound is flushed between strips of its loop, whose test then ends each strip.
; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-promote %s | FileCheck %s

@__profn_f = private constant [1 x i8] c"f"
@__profn_g = private constant [1 x i8] c"g"

; CHECK-LABEL: @f(
; CHECK: gpupgo.strip:
; CHECK: call i64 @llvm.umin.i64(i64 {{.*}}, i64 65533)
; CHECK: [[STOP:%.*]] = freeze i64
; CHECK: loop:
; CHECK-NEXT: phi i32
; CHECK: [[MORE:%[0-9]+]] = icmp ne i64 %next, [[STOP]]
; CHECK-NEXT: br i1 [[MORE]], label %loop, label %gpupgo.check
; CHECK: gpupgo.check:
; CHECK-NEXT: icmp ult i64 %next, %n
; CHECK: gpupgo.between:
; CHECK-NEXT: call void @__gpupgo_flush
; CHECK-NEXT: br label %gpupgo.strip
define amdgpu_kernel void @f(ptr %data, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %bit = load volatile i1, ptr %data
  %step = zext i1 %bit to i64
  call void @llvm.instrprof.increment.step(ptr @__profn_f, i64 7, i32 1, i32 0, i64 %step)
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; A lane that stepped over its limit would fall out of step with the others.
; CHECK-LABEL: @g(
; CHECK-NOT: gpupgo.strip
; CHECK: ret void
define amdgpu_kernel void @g(ptr %data, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %bit = load volatile i1, ptr %data
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 %bit)
  store volatile i64 %lanes, ptr %data
  %step = zext i1 %bit to i64
  call void @llvm.instrprof.increment.step(ptr @__profn_g, i64 7, i32 1, i32 0, i64 %step)
  %next = add i64 %i, 2
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

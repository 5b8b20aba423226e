; A bounded innermost loop holds its counts, unless it calls something that may not return.
; RUN: %opt -passes=gpupgo-promote %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

@__profc_f = private global [2 x i64] zeroinitializer

declare void @unknown()

; CHECK-LABEL: @bounded(
; CHECK-NOT: atomicrmw
; CHECK: [[SUM:%.*]] = add i64 %held{{.*}}, 1
; CHECK-NOT: atomicrmw
; CHECK: icmp ne i64 [[SUM]], 0
; CHECK: atomicrmw add ptr @__profc_f, i64 [[SUM]] monotonic
; CHECK-NOT: atomicrmw
define void @bounded(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %old = atomicrmw add ptr @__profc_f, i64 1 monotonic
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @calling(
; CHECK: atomicrmw add ptr @__profc_f, i64 1
define void @calling(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %old = atomicrmw add ptr @__profc_f, i64 1 monotonic
  call void @unknown()
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

; CHECK-LABEL: @spinning(
; CHECK: atomicrmw add ptr @__profc_f, i64 1
define void @spinning(ptr %flag) {
entry:
  br label %loop
loop:
  %old = atomicrmw add ptr @__profc_f, i64 1 monotonic
  %more = load volatile i1, ptr %flag
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

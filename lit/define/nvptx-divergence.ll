; What independent thread scheduling and ptxas ask of code that is not promoted.
; RUN: %opt -passes=gpupgo-lower,gpupgo-define %s | FileCheck %s

target triple = "nvptx64-nvidia-cuda"

@__profn_f = private constant [1 x i8] c"f"

; Threads from different call sites can meet in a callee, so there each adds for itself.
; CHECK-LABEL: define void @unoptimised(
; CHECK-NEXT: call i32 @__gpupgo_slot()
; CHECK-NOT: call {{.*}}@
; CHECK: red.global.add.u64 {{.*}}, i64 1)
; CHECK-NEXT: ret void
define void @unoptimised() noinline optnone {
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 0, i32 2, i32 0)
  ret void
}

; CHECK-LABEL: define ptx_kernel void @two_entries(
; CHECK: irr.guard:
define ptx_kernel void @two_entries(i1 %skip, ptr %again) {
  br i1 %skip, label %second, label %first
first:
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 0, i32 2, i32 1)
  br label %second
second:
  %more = load volatile i1, ptr %again
  br i1 %more, label %first, label %exit
exit:
  ret void
}

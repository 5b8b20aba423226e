; A callee returns its counts, and its callers count for it.
; RUN: %opt %gfx942 -passes=gpupgo-lower,gpupgo-promote %s | FileCheck %s

@__profn_local = private constant [5 x i8] c"local"
@__profn_visible = private constant [7 x i8] c"visible"
@__profn_pointed_to = private constant [10 x i8] c"pointed_to"

; CHECK-LABEL: define internal { i32, i32 } @local(i32 %0, i32 noundef %x)
; CHECK-NOT: call
; CHECK: ret { i32, i32 }
define internal noundef i32 @local(i32 noundef returned %x) noinline {
entry:
  call void @llvm.instrprof.increment(ptr @__profn_local, i64 7, i32 2, i32 0)
  %negative = icmp slt i32 %x, 0
  br i1 %negative, label %then, label %exit
then:
  call void @llvm.instrprof.increment(ptr @__profn_local, i64 7, i32 2, i32 1)
  br label %exit
exit:
  ret i32 %x
}

; Other modules still find the symbol, and it still counts.
; CHECK-LABEL: define internal {} @visible__gpupgo()
; CHECK-LABEL: define void @visible()
; CHECK-NEXT: call {} @visible__gpupgo()
; CHECK-NEXT: call void @__llvm_profile_instrument_gpu(
define void @visible() noinline {
  call void @llvm.instrprof.increment(ptr @__profn_visible, i64 7, i32 1, i32 0)
  ret void
}

; A caller through the pointer could not be told.
; CHECK-LABEL: define internal void @pointed_to()
; CHECK-NEXT: call void @__llvm_profile_instrument_gpu(
define internal void @pointed_to() noinline {
  call void @llvm.instrprof.increment(ptr @__profn_pointed_to, i64 7, i32 1, i32 0)
  ret void
}

; CHECK-LABEL: define amdgpu_kernel void @kernel(
; CHECK: loop:
; CHECK: call { i32, i32 } @local(i32 0, i32 %x)
; CHECK: call {} @visible__gpupgo()
; CHECK-NOT: call void @__
; CHECK: exit:
; CHECK: call void @__gpupgo_flush
define amdgpu_kernel void @kernel(ptr %data) {
entry:
  store ptr @pointed_to, ptr %data
  br label %loop
loop:
  %x = load volatile i32, ptr %data
  %y = call noundef i32 @local(i32 %x)
  call void @visible()
  call void @pointed_to()
  %again = icmp ne i32 %y, 0
  br i1 %again, label %loop, label %exit
exit:
  ret void
}

; The runtime is told of a module that uses cudart, with or without -fgpu-rdc.
; RUN: sed s/CALLEE/__cudaRegisterFatBinary/ %s | %opt -passes=gpupgo | FileCheck %s
; RUN: sed s/CALLEE/__cudaPopCallConfiguration/ %s | %opt -passes=gpupgo | FileCheck %s
; RUN: sed s/CALLEE/__hipPopCallConfiguration/ %s | %opt -passes=gpupgo | FileCheck %s --check-prefix=HIP

target triple = "x86_64-unknown-linux-gnu"

@.offloading.entry.kernel = weak constant i8 0

declare void @CALLEE()

define void @caller() {
  call void @CALLEE()
  ret void
}

; CHECK-LABEL: define internal void @__gpupgo_register(
; CHECK: call i32 @__gpupgo_host_event(i32 1, ptr null)
; CHECK-NEXT: call i32 @__gpupgo_host_event(i32 7, ptr null)

; HIP: call i32 @__gpupgo_host_event(i32 1, ptr null)
; HIP-NEXT: call i32 @atexit(

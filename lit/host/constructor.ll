; One constructor, however often the pass runs, and after clang's own.
; RUN: %opt -passes=gpupgo,gpupgo %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

; CHECK: @llvm.global_ctors = appending global [2 x {{.*}} @__hip_module_ctor, {{.*}} { i32 65535, ptr @__gpupgo_register, ptr null }]
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @__hip_module_ctor, ptr null }]
@__llvm_profile_filename = constant [14 x i8] c"out/a.profraw\00"

declare ptr @__hipRegisterFatBinary(ptr)

define internal void @__hip_module_ctor() {
  call ptr @__hipRegisterFatBinary(ptr null)
  ret void
}

; CHECK: declare extern_weak i32 @__gpupgo_host_event(i32, ptr)
; CHECK-LABEL: define internal void @__gpupgo_unregister(
; CHECK: call i32 @__gpupgo_host_event(i32 2, ptr null)
; CHECK-LABEL: define internal void @__gpupgo_register(
; CHECK: icmp ne ptr @__gpupgo_host_event, null
; CHECK: call i32 @__gpupgo_host_event(i32 1, ptr @__llvm_profile_filename)
; CHECK-NEXT: call i32 @atexit(ptr @__gpupgo_unregister)

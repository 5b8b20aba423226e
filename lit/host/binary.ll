; A module with host counters leads the runtime to LLVM's profile functions, around all its code.
; RUN: %opt -passes=gpupgo,gpupgo %s | FileCheck %s

target triple = "x86_64-unknown-linux-gnu"

@__profc_f = private global [1 x i64] zeroinitializer
; The program starts LLVM's runtime by itself.
@__llvm_profile_runtime = global i32 0

; CHECK: @__gpupgo_manual_profile = weak hidden global i8 0
; CHECK: @__gpupgo_binary = linkonce_odr hidden global [21 x ptr] [ptr null, ptr @__dso_handle, ptr @__gpupgo_manual_profile, {{.*}}], comdat
; CHECK: @llvm.global_ctors = appending global [1 x {{.*}} { i32 100, ptr @__gpupgo_starts, ptr null }]
; CHECK: internal global ptr @__gpupgo_ends, section ".fini_array.00100"

; CHECK-LABEL: define internal void @__gpupgo_starts(
; CHECK: call i32 @__gpupgo_host_event(i32 8, ptr @__gpupgo_binary)
; CHECK-LABEL: define internal void @__gpupgo_ends(
; CHECK: call i32 @__gpupgo_host_event(i32 9, ptr @__gpupgo_binary)
; CHECK: declare extern_weak hidden void @lprofWriteData()

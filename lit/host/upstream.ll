; From 23 on, clang has the host register the GPU's profile sections, of which ours has none.
; RUN: %opt -passes=gpupgo-lower %s | FileCheck %s --implicit-check-not=@__llvm_profile_s --implicit-check-not=entry.__llvm

target triple = "x86_64-unknown-linux-gnu"

@mine = global i32 0
@__llvm_profile_sections_1f = global ptr null
@__llvm_profile_shadow_cnts_1f_1 = global ptr null

; CHECK: @.offloading.entry.mine =
@.offloading.entry.mine = weak constant { i64, ptr } { i64 0, ptr @mine }
@.offloading.entry.__llvm_profile_sections_1f = weak constant { i64, ptr } { i64 0, ptr @__llvm_profile_sections_1f }

; CHECK: @llvm.compiler.used = appending global [1 x ptr] [ptr @mine]
@llvm.compiler.used = appending global [3 x ptr] [ptr @__llvm_profile_sections_1f, ptr @mine,
                                                  ptr @__llvm_profile_shadow_cnts_1f_1], section "llvm.metadata"

; Under rdc it also takes the name of the program's own list of constructors.
; CHECK-NOT: @llvm.global_ctors.
; CHECK: @llvm.global_ctors = {{.*}} ptr @initialise,
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @register, ptr null }]
@llvm.global_ctors.7 = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @initialise, ptr null }]

declare void @initialise()
declare void @__hipRegisterVar(ptr, ptr)
declare void @__llvm_profile_offload_register_shadow_variable(ptr)

; CHECK: define void @register(
; CHECK-NEXT: call void @__hipRegisterVar(ptr %handle, ptr @mine)
; CHECK-NEXT: ret void
define void @register(ptr %handle) {
  call void @__hipRegisterVar(ptr %handle, ptr @__llvm_profile_sections_1f)
  call void @__llvm_profile_offload_register_shadow_variable(ptr @__llvm_profile_sections_1f)
  call void @__hipRegisterVar(ptr %handle, ptr @mine)
  call void @__hipRegisterVar(ptr %handle, ptr @__llvm_profile_shadow_cnts_1f_1)
  ret void
}

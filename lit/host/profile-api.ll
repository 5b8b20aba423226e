; LLVM's profile functions reach the device too, even from a file with no GPU code.
; RUN: %opt -passes=gpupgo %s | FileCheck %s --implicit-check-not=__gpupgo_register

target triple = "x86_64-unknown-linux-gnu"

declare i32 @__llvm_profile_write_file()
declare void @__llvm_profile_set_filename(ptr)
declare extern_weak void @__llvm_profile_reset_counters()

; CHECK-LABEL: @user(
; CHECK-NEXT: call void @__gpupgo_profile_set_filename(ptr %path)
; CHECK-NEXT: store ptr @__gpupgo_profile_write_file,
; A weak function's address stays its own, since the program tests it.
; CHECK-NEXT: store ptr @__llvm_profile_reset_counters,
; CHECK-NEXT: call void @__gpupgo_profile_reset_counters()
define void @user(ptr %path, ptr %out) {
  call void @__llvm_profile_set_filename(ptr %path)
  store ptr @__llvm_profile_write_file, ptr %out
  store ptr @__llvm_profile_reset_counters, ptr %out
  call void @__llvm_profile_reset_counters()
  ret void
}

; CHECK-LABEL: define internal i32 @__gpupgo_profile_write_file(
; CHECK: call i32 @__gpupgo_host_event(i32 3, ptr null)
; CHECK: call i32 @__gpupgo_host_event(i32 10, ptr @__gpupgo_binary)
; CHECK: icmp ne i32 %answer.0, 1
; CHECK: [[STATUS:%.*]] = call i32 @__llvm_profile_write_file()
; CHECK: [[RESULT:%.*]] = phi i32 [ [[STATUS]], {{.*}} [ 0,
; CHECK-NEXT: ret i32 [[RESULT]]
; CHECK-LABEL: define internal void @__gpupgo_profile_reset_counters(
; CHECK: call i32 @__gpupgo_host_event(i32 5, ptr null)
; CHECK: call void @__llvm_profile_reset_counters()
; CHECK: call i32 @__gpupgo_host_event(i32 11, ptr @__gpupgo_binary)
; CHECK-LABEL: define internal void @__gpupgo_profile_set_filename(
; CHECK: call i32 @__gpupgo_host_event(i32 6, ptr %0)
; CHECK: call void @__llvm_profile_set_filename(ptr %0)
; CHECK: call i32 @__gpupgo_host_event(i32 12, ptr @__gpupgo_binary)

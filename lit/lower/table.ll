; RUN: %opt %gfx942 -passes=gpupgo-lower %s | FileCheck %s -DWAVE=64
; RUN: %opt %gfx1100 -passes=gpupgo-lower %s | FileCheck %s -DWAVE=32
; RUN: %opt %gfx1100 -mattr=+wavefrontsize64 -passes=gpupgo-lower %s | FileCheck %s -DWAVE=64

@__profn_f = private constant [1 x i8] c"f"
@__profn_unused = private constant [6 x i8] c"unused"
@__llvm_coverage_names = internal constant [1 x ptr] [ptr @__profn_unused]
; Raw version 10, with the flag of IR instrumentation: 2^56 + 10.
@__llvm_profile_raw_version = constant i64 72057594037927946

; CHECK-NOT: __llvm_coverage_names
; CHECK: @__llvm_offload_prf_[[ID:[0-9a-f]+]] = protected addrspace(1) constant {{.*}} } {
; The magic, the format version, LLVM's version word and the wave size.
; CHECK-SAME: i64 31357455119181823, i64 2, i64 72057594037927946, i64 [[WAVE]],
; One slot of one line, whose three cells are the three counters; and no terms.
; CHECK-SAME: i64 1, i64 128, ptr addrspace(1) @__gpupgo_cells_[[ID]], i64 3, i64 3, i64 3, ptr addrspace(1) null, i64 0,
; CHECK-SAME: ptr addrspace(1) @__gpupgo_records_[[ID]], i64 1,
; CHECK-SAME: ptr addrspace(1) @__gpupgo_names_[[ID]], i64 10, ptr addrspace(1) null, i64 0, ptr addrspace(1) null, i64 0,
; CHECK-SAME: ptr addrspace(1) null, i64 0 }
; CHECK: @llvm.used = {{.*}} @__llvm_offload_prf_[[ID]]
; MD5("f") starts 8fa14cdd754f91cc. Then the hash, 3 counters, no bitmap, and value sites 3, 1 and 0.
; CHECK: @__gpupgo_records_[[ID]] = {{.*}} c"\8F\A1L\DDuO\91\CC\07\00\00\00\00\00\00\00\03\00\00\00\00\00\00\00\03\00\01\00\00\00\00\00"
; CHECK: @__gpupgo_names_[[ID]] = {{.*}} c"\08\00f\01unused", section "__llvm_prf_names", align 1

; CHECK-LABEL: @f(
; CHECK-NOT: value.profile
define amdgpu_kernel void @f(i64 %value) {
  call void @llvm.instrprof.value.profile(ptr @__profn_f, i64 7, i64 %value, i32 0, i32 2)
  call void @llvm.instrprof.increment(ptr @__profn_f, i64 7, i32 3, i32 0)
  call void @llvm.instrprof.value.profile(ptr @__profn_f, i64 7, i64 %value, i32 0, i32 0)
  call void @llvm.instrprof.value.profile(ptr @__profn_f, i64 7, i64 %value, i32 1, i32 0)
  ret void
}

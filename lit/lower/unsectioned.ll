; ptxas keeps no sections, so each part of the coverage mapping is named after the module's table.
; RUN: %opt -passes=gpupgo-lower %s | FileCheck %s

target triple = "nvptx64-nvidia-cuda"

; CHECK: @__llvm_profile_raw_version = weak hidden constant
; CHECK: @__gpupgo_covfun_[[ID:[0-9a-f]{16}]]_1 = linkonce_odr hidden constant [2 x i8] c"fn"
; CHECK: @__gpupgo_covmap_[[ID]] = private constant [5 x i8] c"files"
; CHECK: @__gpupgo_processor_[[ID]] = addrspace(1) constant [6 x i8] c"sm_90a"
; CHECK: @__gpupgo_directory_[[ID]] = addrspace(1) constant [{{[0-9]+}} x i8] c"/
; CHECK: @__llvm_offload_prf_[[ID]] =
@__llvm_profile_raw_version = hidden constant i64 10
@__covrec_1u = linkonce_odr hidden constant [2 x i8] c"fn", section "__llvm_covfun"
@__llvm_coverage_mapping = private constant [5 x i8] c"files", section "__llvm_covmap"
@__profn_kernel = private constant [6 x i8] c"kernel"

define ptx_kernel void @kernel() "target-cpu"="sm_90a" {
  call void @llvm.instrprof.increment(ptr @__profn_kernel, i64 0, i32 1, i32 0)
  ret void
}

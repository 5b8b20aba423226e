; llvm-cov needs the names even where no function has code.
; RUN: %opt %gfx942 -passes=gpupgo %s | FileCheck %s --implicit-check-not=__gpupgo_cells --implicit-check-not=__llvm_profile_instrument_gpu

@__profn_unused = private constant [6 x i8] c"unused"
@__llvm_coverage_names = internal constant [1 x ptr] [ptr @__profn_unused]

; CHECK: @__llvm_offload_prf_
; CHECK: c"\06\00unused", section "__llvm_prf_names"

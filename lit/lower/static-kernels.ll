; With a coverage mapping, a kernel that is local to its file gets the file's name before its own.
; A second record keeps the plain name.
; RUN: %opt %gfx942 -passes=gpupgo-lower %s | FileCheck %s

source_filename = "dir/a.hip"

@__profn__ZL1kv = private constant [6 x i8] c"_ZL1kv"
@__profn__ZN2nsL1kEv = private constant [11 x i8] c"_ZN2nsL1kEv"
@__profn__ZN12_GLOBAL__N_11kEv = private constant [21 x i8] c"_ZN12_GLOBAL__N_11kEv"
@__profn__Z1kv = private constant [5 x i8] c"_Z1kv"
@__profn__ZN2ns1kEv = private constant [10 x i8] c"_ZN2ns1kEv"
@__profn__ZL8unmappedv = private constant [13 x i8] c"_ZL8unmappedv"

; A mapping starts with the low half of its name's MD5.
; CHECK: @mapping0 = {{.*}} <{ i64 -8962968508998674773, i32 9 }>
@mapping0 = constant <{ i64, i32 }> <{ i64 8729810660720153807, i32 9 }>, section "__llvm_covfun"
; CHECK: @mapping1 = {{.*}} <{ i64 2342797827600616412, i32 9 }>
@mapping1 = constant <{ i64, i32 }> <{ i64 5936400289218901556, i32 9 }>, section "__llvm_covfun"
; CHECK: @mapping2 = {{.*}} <{ i64 -6845345419688953310, i32 9 }>
@mapping2 = constant <{ i64, i32 }> <{ i64 645149734511454786, i32 9 }>, section "__llvm_covfun"
; CHECK: @mapping3 = {{.*}} <{ i64 -7129627549935922045, i32 9 }>
@mapping3 = constant <{ i64, i32 }> <{ i64 -7129627549935922045, i32 9 }>, section "__llvm_covfun"
; CHECK: @mapping4 = {{.*}} <{ i64 -1986727897143938500, i32 9 }>
@mapping4 = constant <{ i64, i32 }> <{ i64 -1986727897143938500, i32 9 }>, section "__llvm_covfun"

; CHECK: @__gpupgo_names_{{.*}}a.hip:_ZL1kv\01a.hip:_ZN2nsL1kEv\01a.hip:_ZN12_GLOBAL__N_11kEv\01_Z1kv\01_ZN2ns1kEv\01_ZL8unmappedv\01_ZL1kv\01_ZN2nsL1kEv\01_ZN12_GLOBAL__N_11kEv"
define amdgpu_kernel void @all() {
  call void @llvm.instrprof.increment(ptr @__profn__ZL1kv, i64 7, i32 1, i32 0)
  call void @llvm.instrprof.increment(ptr @__profn__ZN2nsL1kEv, i64 7, i32 1, i32 0)
  call void @llvm.instrprof.increment(ptr @__profn__ZN12_GLOBAL__N_11kEv, i64 7, i32 1, i32 0)
  call void @llvm.instrprof.increment(ptr @__profn__Z1kv, i64 7, i32 1, i32 0)
  call void @llvm.instrprof.increment(ptr @__profn__ZN2ns1kEv, i64 7, i32 1, i32 0)
  call void @llvm.instrprof.increment(ptr @__profn__ZL8unmappedv, i64 7, i32 1, i32 0)
  ret void
}

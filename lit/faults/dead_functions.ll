; At -O0 nothing else removes the helper once it is inlined.
; DEFINE: %{clang} = clang --target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -Wno-override-module -O0 -c -o %t.o
; RUN: %{clang} -fpass-plugin=%front-door %s
; RUN: %if llvm19 %{ grep -v instrprof %s | not %{clang} -xir - %}

@__profn_k = private constant [1 x i8] c"k"

declare void @llvm.instrprof.increment(ptr, i64, i32, i32)

define internal void @dead() {
  ret void
}

define amdgpu_kernel void @k() {
  call void @llvm.instrprof.increment(ptr @__profn_k, i64 1, i32 1, i32 0)
  ret void
}

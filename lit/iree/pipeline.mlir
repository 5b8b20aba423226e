// IREE's own pipeline loads the plugin, places the counters, and keeps what the passes make of them.
// The dialects that the pipeline starts from change between releases, so each lowers this to them.

// RUN: rm -rf %t
// RUN: %iree-3.5/iree-compile %s --compile-to=stream --iree-hal-target-device=hip --iree-hip-target=gfx942 \
// RUN:   | %iree-3.5/iree-opt --iree-hal-transformation-pipeline --iree-hip-pass-plugin-path=%front-door \
// RUN:     --iree-hal-dump-executable-intermediates-to=%t/old -o /dev/null
// RUN: cat %t/old/*.optimized.ll | FileCheck %s --implicit-check-not='call void @llvm.instrprof'

// RUN: %iree-3.14/iree-compile %s --compile-to=stream --iree-hal-target-device=hip --iree-rocm-target=gfx942 \
// RUN:   | env GPUPGO_OPTIONS=slots=8 %iree-3.14/iree-opt --iree-hal-transformation-pipeline --load=%front-door \
// RUN:     --iree-hal-dump-executable-intermediates-to=%t/new -o /dev/null
// RUN: cat %t/new/*.optimized.ll | FileCheck %s --check-prefixes=CHECK,SLOTS \
// RUN:   --implicit-check-not='call void @llvm.instrprof'

// CHECK-DAG: @__llvm_offload_prf_{{[0-9a-f]+}} = protected addrspace(1) constant
// CHECK-DAG: square_dispatch_0_{{[a-z0-9_]+}}", section "__llvm_prf_names"
// CHECK-DAG: @__gpupgo_block_map = {{.*}} section "__gpupgo_blocks"
// Eight slots of 128 bytes.
// SLOTS-DAG: @__gpupgo_cells_{{[0-9a-f]+}} = internal addrspace(1) global [128 x i64] zeroinitializer
// CHECK: define amdgpu_kernel void @square_dispatch_0
// CHECK-DAG: fmul
// CHECK-DAG: call i32 @llvm.amdgcn.workgroup.id.y()
// CHECK-DAG: atomicrmw add ptr addrspace(1) {{.*}} syncscope("agent") monotonic

func.func @square(%values: tensor<1000xf32>) -> tensor<1000xf32> {
  %squares = arith.mulf %values, %values : tensor<1000xf32>
  return %squares : tensor<1000xf32>
}

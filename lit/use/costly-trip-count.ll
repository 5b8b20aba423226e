; With a profile, LLVM would divide to unroll the strided loop. On NVPTX that is left to `ptxas`.
; LLVM 24 unrolls it even in a plain build.
; UNSUPPORTED: llvm24
; DEFINE: %{nvptx} = -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90 -passes='default<O3>' -pass-remarks=loop-unroll %s
; RUN: %opt %{nvptx} 2>&1 | FileCheck %s --implicit-check-not='unrolled loop'
; RUN: opt -disable-output %{nvptx} 2>&1 | FileCheck %s --check-prefix=STOCK

; STOCK: unrolled loop by a factor of {{[0-9]+}} with run-time trip count

; CHECK: define {{.*}} @strided(
define ptx_kernel void @strided(ptr %out, i32 %end, i32 %stride) mustprogress !prof !0 {
entry:
  br label %test
test:
  %index = phi i32 [ 0, %entry ], [ %next, %body ]
  %again = icmp slt i32 %index, %end
  br i1 %again, label %body, label %done, !prof !1
body:
  %place = getelementptr i32, ptr %out, i32 %index
  store i32 %index, ptr %place
  %next = add nsw i32 %index, %stride
  br label %test
done:
  ret void
}

!llvm.module.flags = !{!2}
!0 = !{!"function_entry_count", i64 100}
!1 = !{!"branch_weights", i32 100000, i32 100}
!2 = !{i32 1, !"ProfileSummary", !{
  !{!"ProfileFormat", !"InstrProf"}, !{!"TotalCount", i64 100100}, !{!"MaxCount", i64 100000},
  !{!"MaxInternalCount", i64 100000}, !{!"MaxFunctionCount", i64 100}, !{!"NumCounts", i64 2},
  !{!"NumFunctions", i64 1}, !{!"DetailedSummary", !{!{i32 999999, i64 1, i32 2}}}}}

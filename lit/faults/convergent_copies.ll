; Control height reduction copies a region with biased branches, and must not do that on a GPU.
; RUN: %opt %gfx942 -passes='require<profile-summary>,function(chr)' -force-chr %s | FileCheck %s
; RUN: %if llvm19 || llvm20 || llvm21 || llvm22 %{ \
; RUN:   opt -S %gfx942 -passes='require<profile-summary>,function(chr)' -force-chr %s | not FileCheck %s %}

; CHECK-LABEL: @votes(
; CHECK: call i64 @llvm.amdgcn.ballot
; CHECK-NOT: call i64 @llvm.amdgcn.ballot
define void @votes(ptr %out, i32 noundef %x) !prof !0 {
entry:
  %a = icmp ugt i32 %x, 2
  %b = icmp ult i32 %x, 900
  br i1 %a, label %first, label %between, !prof !1
first:
  store volatile i64 1, ptr %out
  br label %between
between:
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  br i1 %b, label %second, label %done, !prof !1
second:
  store volatile i64 %lanes, ptr %out
  br label %done
done:
  ret void
}

; The same without the vote, which every version would copy.
; RUN: opt -S %gfx942 -passes='require<profile-summary>,function(chr)' -force-chr %s | FileCheck %s --check-prefix=STOCK
; STOCK-LABEL: @silent(
; STOCK: nonchr
; CHECK-LABEL: @silent(
; CHECK-NOT: nonchr
define void @silent(ptr %out, i32 noundef %x) !prof !0 {
entry:
  %a = icmp ugt i32 %x, 2
  %b = icmp ult i32 %x, 900
  br i1 %a, label %first, label %between, !prof !1
first:
  store volatile i64 1, ptr %out
  br label %between
between:
  br i1 %b, label %second, label %done, !prof !1
second:
  store volatile i64 2, ptr %out
  br label %done
done:
  ret void
}

declare i64 @llvm.amdgcn.ballot.i64(i1)

!llvm.module.flags = !{!2}
!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 999, i32 1}
!2 = !{i32 1, !"ProfileSummary", !3}
!3 = !{!4, !5, !6, !7, !8, !9, !10, !11}
!4 = !{!"ProfileFormat", !"InstrProf"}
!5 = !{!"TotalCount", i64 6000}
!6 = !{!"MaxCount", i64 1000}
!7 = !{!"MaxInternalCount", i64 999}
!8 = !{!"MaxFunctionCount", i64 1000}
!9 = !{!"NumCounts", i64 6}
!10 = !{!"NumFunctions", i64 2}
!11 = !{!"DetailedSummary", !12}
!12 = !{!13}
!13 = !{i32 999999, i64 999, i32 6}

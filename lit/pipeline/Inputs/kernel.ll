define amdgpu_kernel void @kernel(ptr addrspace(1) %data, i32 %n) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %data, i32 %lane
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %value = load volatile i32, ptr addrspace(1) %own
  %small = icmp ult i32 %value, %i
  br i1 %small, label %then, label %latch
then:
  store volatile i32 %i, ptr addrspace(1) %own
  br label %latch
latch:
  %next = add nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}

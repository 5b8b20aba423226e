// The device library's pow and log1p have many selects among products and sums. Its tanh branches.
// In the loop, a product is fused with the next trip's sum where LLVM has unrolled the two.

#same = affine_map<(index) -> (index)>

func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %result = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel"]}
      ins(%a, %b : tensor<?xf32>, tensor<?xf32>) outs(%a : tensor<?xf32>) {
  ^element(%x: f32, %y: f32, %unused: f32):
    %power = math.powf %x, %y : f32
    %logarithm = math.log1p %power : f32
    %tangent = math.tanh %y : f32
    %sum = arith.addf %logarithm, %tangent : f32

    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %trips = arith.constant 150 : index
    %factor = arith.constant 0.993 : f32
    %series = scf.for %trip = %c0 to %trips step %c1 iter_args(%so_far = %sum) -> f32 {
      %more = arith.addf %so_far, %x : f32
      %damped = arith.mulf %more, %factor : f32
      scf.yield %damped : f32
    }
    linalg.yield %series : f32
  } -> tensor<?xf32>
  return %result : tensor<?xf32>
}

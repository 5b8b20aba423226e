func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %product = arith.mulf %a, %b : tensor<?xf32>
  %sum = arith.addf %product, %a : tensor<?xf32>
  return %sum : tensor<?xf32>
}

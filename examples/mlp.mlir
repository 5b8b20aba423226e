// A network of two layers: relu(x * w1) * w2, for a batch of 32.

#same = affine_map<(row, column) -> (row, column)>

func.func @main(%x: tensor<32x256xf16>, %w1: tensor<256x64xf16>, %w2: tensor<64x16xf16>)
    -> tensor<32x16xf32> {
  %zero = arith.constant 0.0 : f32

  %wide = tensor.empty() : tensor<32x64xf32>
  %wide_zeros = linalg.fill ins(%zero : f32) outs(%wide : tensor<32x64xf32>) -> tensor<32x64xf32>
  %sums = linalg.matmul ins(%x, %w1 : tensor<32x256xf16>, tensor<256x64xf16>)
                        outs(%wide_zeros : tensor<32x64xf32>) -> tensor<32x64xf32>

  %halves = tensor.empty() : tensor<32x64xf16>
  %hidden = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<32x64xf32>) outs(%halves : tensor<32x64xf16>) {
  ^element(%sum: f32, %unused: f16):
    %positive = arith.maximumf %sum, %zero : f32
    %half = arith.truncf %positive : f32 to f16
    linalg.yield %half : f16
  } -> tensor<32x64xf16>

  %narrow = tensor.empty() : tensor<32x16xf32>
  %narrow_zeros = linalg.fill ins(%zero : f32) outs(%narrow : tensor<32x16xf32>) -> tensor<32x16xf32>
  %scores = linalg.matmul ins(%hidden, %w2 : tensor<32x64xf16>, tensor<64x16xf16>)
                          outs(%narrow_zeros : tensor<32x16xf32>) -> tensor<32x16xf32>
  return %scores : tensor<32x16xf32>
// With no location of the function's, IREE gives each dispatch that of its operation.
} loc(unknown)

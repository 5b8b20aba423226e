// Where the largest element is. IREE has a microkernel for this, which calls into a device library.
#each = affine_map<(row, column) -> (row, column)>
#whole = affine_map<(row, column) -> (row)>

func.func @main(%values: tensor<1x?xf32>) -> tensor<1xi32> {
  %zero = arith.constant 0 : i32
  %lowest = arith.constant 0xFF800000 : f32
  %no_value = tensor.empty() : tensor<1xf32>
  %no_index = tensor.empty() : tensor<1xi32>
  %first_value = linalg.fill ins(%lowest : f32) outs(%no_value : tensor<1xf32>) -> tensor<1xf32>
  %first_index = linalg.fill ins(%zero : i32) outs(%no_index : tensor<1xi32>) -> tensor<1xi32>
  %found:2 = linalg.generic {indexing_maps = [#each, #whole, #whole], iterator_types = ["parallel", "reduction"]}
      ins(%values : tensor<1x?xf32>) outs(%first_value, %first_index : tensor<1xf32>, tensor<1xi32>) {
  ^bb0(%value: f32, %largest: f32, %where: i32):
    %column = linalg.index 1 : index
    %here = arith.index_cast %column : index to i32
    %larger = arith.maximumf %value, %largest : f32
    %exceeds = arith.cmpf ogt, %value, %largest : f32
    %index = arith.select %exceeds, %here, %where : i32
    linalg.yield %larger, %index : f32, i32
  } -> (tensor<1xf32>, tensor<1xi32>)
  return %found#1 : tensor<1xi32>
}

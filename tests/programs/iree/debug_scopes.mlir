// elementwise.mlir, in a scope for DWARF. Only then do locations reach LLVM.

#file = #llvm.di_file<"debug_scopes.mlir" in "">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file,
                              isOptimized = true, emissionKind = LineTablesOnly>
#scope = #llvm.di_subprogram<id = distinct[1]<>, compileUnit = #unit, scope = #file, name = "main",
                             file = #file, line = 9, subprogramFlags = Definition,
                             type = #llvm.di_subroutine_type<>>
func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
  %product = arith.mulf %a, %b : tensor<?xf32> loc(fused<#scope>["debug_scopes.mlir":10:3])
  %sum = arith.addf %product, %a : tensor<?xf32>
  return %sum : tensor<?xf32>
} loc(fused<#scope>["debug_scopes.mlir":9:1])

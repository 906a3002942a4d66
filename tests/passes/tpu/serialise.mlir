// outputs: y
// scratch: s
// cores: 2
module attributes {stable_mosaic.version = 11 : i64} {
  "stable_mosaic.func.func"() ({
  ^bb0(%arg0: i32, %arg1: memref<8x128xf32, #tpu.memory_space<any>>, %arg2: memref<1xi32, #tpu.memory_space<smem>>):
    %0 = "stable_mosaic.arith.constant"() {value = 0 : index} : () -> index
    "stable_mosaic.memref.store"(%arg0, %arg2, %0) : (i32, memref<1xi32, #tpu.memory_space<smem>>, index) -> ()
    "stable_mosaic.func.return"() : () -> ()
  }) {dimension_semantics = [#tpu.dimension_semantics<parallel>], function_type = (i32, memref<8x128xf32, #tpu.memory_space<any>>, memref<1xi32, #tpu.memory_space<smem>>) -> (), iteration_bounds = array<i64: 2>, scalar_prefetch = 0 : i64, scratch_operands = 1 : i64, sym_name = "k", tpu.core_type = #tpu.core_type<tc>, window_params = [{}]} : () -> ()
}

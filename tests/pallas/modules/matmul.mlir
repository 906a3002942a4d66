"builtin.module"() ({
  "func.func"() <{function_type = (i32, i32, i32, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<128x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<vmem>>, memref<8x128xf32, #tpu.memory_space<vmem>>) -> (), sym_name = "kernel"}> ({
  ^bb0(%arg9: i32, %arg10: i32, %arg11: i32, %arg12: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg13: memref<128x128xf32, #tpu.memory_space<vmem>>, %arg14: memref<8x128xf32, #tpu.memory_space<vmem>>, %arg15: memref<8x128xf32, #tpu.memory_space<vmem>>):
    %3 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %4 = "arith.cmpi"(%arg11, %3) <{predicate = 0 : i64}> : (i32, i32) -> i1
    %5 = "arith.extui"(%4) : (i1) -> i32
    %6 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %7 = "arith.cmpi"(%5, %6) <{predicate = 1 : i64}> : (i32, i32) -> i1
    "scf.if"(%7) ({
      %36 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
      %37 = "vector.broadcast"(%36) : (f32) -> vector<8x128xf32>
      %38 = "arith.constant"() <{value = 0 : index}> : () -> index
      %39 = "arith.constant"() <{value = 0 : index}> : () -> index
      %40 = "vector.load"(%arg15, %38, %39) : (memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<8x128xf32>
      %41 = "vector.shape_cast"(%40) : (vector<8x128xf32>) -> vector<8x128xf32>
      %42 = "vector.shape_cast"(%37) : (vector<8x128xf32>) -> vector<8x128xf32>
      "tpu.vector_store"(%42, %arg15, %38, %39) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
      "scf.yield"() : () -> ()
    }, {
      "scf.yield"() : () -> ()
    }) : (i1) -> ()
    %8 = "arith.constant"() <{value = 0 : index}> : () -> index
    %9 = "arith.constant"() <{value = 0 : index}> : () -> index
    %10 = "vector.load"(%arg15, %8, %9) : (memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<8x128xf32>
    %11 = "arith.constant"() <{value = 0 : index}> : () -> index
    %12 = "arith.constant"() <{value = 0 : index}> : () -> index
    %13 = "vector.load"(%arg12, %11, %12) : (memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<8x128xf32>
    %14 = "arith.constant"() <{value = 0 : index}> : () -> index
    %15 = "arith.constant"() <{value = 0 : index}> : () -> index
    %16 = "vector.load"(%arg13, %14, %15) : (memref<128x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<128x128xf32>
    %17 = "arith.constant"() <{value = dense<0.000000e+00> : vector<8x128xf32>}> : () -> vector<8x128xf32>
    %18 = "tpu.matmul"(%13, %16, %17) {dimension_numbers = #tpu.dot_dimension_numbers<[1], [0], [0], [1], [0, 0, 1, 1], [], []>, transpose_lhs = false, transpose_rhs = false} : (vector<8x128xf32>, vector<128x128xf32>, vector<8x128xf32>) -> vector<8x128xf32>
    %19 = "arith.addf"(%10, %18) <{fastmath = #arith.fastmath<none>}> : (vector<8x128xf32>, vector<8x128xf32>) -> vector<8x128xf32>
    %20 = "arith.constant"() <{value = 0 : index}> : () -> index
    %21 = "arith.constant"() <{value = 0 : index}> : () -> index
    %22 = "vector.load"(%arg15, %20, %21) : (memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<8x128xf32>
    %23 = "vector.shape_cast"(%22) : (vector<8x128xf32>) -> vector<8x128xf32>
    %24 = "vector.shape_cast"(%19) : (vector<8x128xf32>) -> vector<8x128xf32>
    "tpu.vector_store"(%24, %arg15, %20, %21) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
    %25 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %26 = "arith.cmpi"(%arg11, %25) <{predicate = 0 : i64}> : (i32, i32) -> i1
    %27 = "arith.extui"(%26) : (i1) -> i32
    %28 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %29 = "arith.cmpi"(%27, %28) <{predicate = 1 : i64}> : (i32, i32) -> i1
    "scf.if"(%29) ({
      %30 = "arith.constant"() <{value = 0 : index}> : () -> index
      %31 = "arith.constant"() <{value = 0 : index}> : () -> index
      %32 = "vector.load"(%arg15, %30, %31) : (memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<8x128xf32>
      %33 = "arith.constant"() <{value = 0 : index}> : () -> index
      %34 = "arith.constant"() <{value = 0 : index}> : () -> index
      %35 = "vector.load"(%arg14, %33, %34) : (memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> vector<8x128xf32>
      "tpu.vector_store"(%32, %arg14, %33, %34) {add = false, operandSegmentSizes = array<i32: 1, 1, 2, 0>, strides = array<i32>} : (vector<8x128xf32>, memref<8x128xf32, #tpu.memory_space<vmem>>, index, index) -> ()
      "scf.yield"() : () -> ()
    }, {
      "scf.yield"() : () -> ()
    }) : (i1) -> ()
    "func.return"() : () -> ()
  }) {dimension_semantics = [#tpu.dimension_semantics<parallel>, #tpu.dimension_semantics<parallel>, #tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2, 2, 2>, scalar_prefetch = 0 : i64, scratch_operands = 1 : i64, tpu.core_type = #tpu.core_type<tc>, window_params = [{transform_indices = @transform_0, window_bounds = array<i64: 8, 128>}, {transform_indices = @transform_1, window_bounds = array<i64: 128, 128>}, {transform_indices = @transform_2, window_bounds = array<i64: 8, 128>}]} : () -> ()
  "func.func"() <{function_type = (i32, i32, i32) -> (i32, i32), sym_name = "transform_0"}> ({
  ^bb0(%arg6: i32, %arg7: i32, %arg8: i32):
    %2 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    "func.return"(%arg6, %arg8) : (i32, i32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i32, i32, i32) -> (i32, i32), sym_name = "transform_1"}> ({
  ^bb0(%arg3: i32, %arg4: i32, %arg5: i32):
    %1 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    "func.return"(%arg5, %arg4) : (i32, i32) -> ()
  }) : () -> ()
  "func.func"() <{function_type = (i32, i32, i32) -> (i32, i32), sym_name = "transform_2"}> ({
  ^bb0(%arg0: i32, %arg1: i32, %arg2: i32):
    %0 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    "func.return"(%arg0, %arg1) : (i32, i32) -> ()
  }) : () -> ()
}) : () -> ()

// inputs: x
// outputs: y (aliases x)
// scratch: a
module {
  func.func @k(%arg0: memref<128xf32, 1>, %arg1: memref<128xf32, 1>, %arg2: memref<128xf32, 3>) {
    %true = arith.constant true
    %c4_i32 = arith.constant 4 : i32
    %false = arith.constant false
    %c0_i32 = arith.constant 0 : i32
    %c1_i32 = arith.constant 1 : i32
    %0 = scf.for %arg3 = %c0_i32 to %c4_i32 step %c1_i32 iter_args(%arg4 = %false) -> (i1)  : i32 {
      %1 = arith.xori %arg4, %true : i1
      scf.if %1 {
        %5 = "tes.slice"(%arg1, %c0_i32) {tes.name = "a", tes.stages = 2 : i32} : (memref<128xf32, 1>, i32) -> memref<128xf32, 1>
        %6 = "tes.load"(%5) : (memref<128xf32, 1>) -> vector<128xf32>
        "tes.store"(%6, %arg2) : (vector<128xf32>, memref<128xf32, 3>) -> ()
      }
      %2 = "tes.load"(%arg1) : (memref<128xf32, 1>) -> vector<128xf32>
      %3 = "tes.load"(%arg2) : (memref<128xf32, 3>) -> vector<128xf32>
      %4 = arith.addf %2, %3 : vector<128xf32>
      "tes.store"(%4, %arg1) : (vector<128xf32>, memref<128xf32, 1>) -> ()
      scf.yield %true : i1
    }
    return
  }
}

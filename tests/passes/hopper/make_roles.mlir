// inputs: a, b
// outputs: c
// scratch: a.tiles, b.tiles, c.tiles, a.tiles.full, a.tiles.empty
module {
  func.func @k(%arg0: memref<64x16xf16, 1>, %arg1: memref<16x8xf16, 1>, %arg2: memref<64x8xf32, 1>, %arg3: memref<1x64x16xf16, 3>, %arg4: memref<1x16x8xf16, 3>, %arg5: memref<1x1x64x8xf32, 3> {hopper.swizzle = 32 : i32}, %arg6: memref<1x!hopper.barrier, 3>, %arg7: memref<1x!hopper.barrier, 3> {hopper.arrivals = 1 : i32}) attributes {hopper.grid = array<i64: 1, 1, 1>, hopper.warpgroups = 2 : i32} {
    %c0_i32 = arith.constant 0 : i32
    %c1_i32 = arith.constant 1 : i32
    "hopper.role"() ({
      %c0_i32_0 = arith.constant 0 : i32
      %0 = "tes.slice"(%arg6, %c0_i32) : (memref<1x!hopper.barrier, 3>, i32) -> memref<1x!hopper.barrier, 3>
      %1 = "tes.squeeze"(%0) : (memref<1x!hopper.barrier, 3>) -> memref<!hopper.barrier, 3>
      %2 = "tes.slice"(%arg7, %c0_i32) : (memref<1x!hopper.barrier, 3>, i32) -> memref<1x!hopper.barrier, 3>
      %3 = "tes.squeeze"(%2) : (memref<1x!hopper.barrier, 3>) -> memref<!hopper.barrier, 3>
      "hopper.wait"(%3, %c1_i32) : (memref<!hopper.barrier, 3>, i32) -> ()
      "hopper.arrive"(%1) {bytes = 2304 : i32} : (memref<!hopper.barrier, 3>) -> ()
      %4 = "tes.slice"(%arg3, %c0_i32, %c0_i32_0, %c0_i32_0) : (memref<1x64x16xf16, 3>, i32, i32, i32) -> memref<1x64x16xf16, 3>
      %5 = "tes.squeeze"(%4) : (memref<1x64x16xf16, 3>) -> memref<64x16xf16, 3>
      "hopper.tma_load"(%arg0, %5, %1, %c0_i32_0, %c0_i32_0) {box = array<i64: 64, 16>} : (memref<64x16xf16, 1>, memref<64x16xf16, 3>, memref<!hopper.barrier, 3>, i32, i32) -> ()
      %6 = "tes.slice"(%arg4, %c0_i32, %c0_i32_0, %c0_i32_0) : (memref<1x16x8xf16, 3>, i32, i32, i32) -> memref<1x16x8xf16, 3>
      %7 = "tes.squeeze"(%6) : (memref<1x16x8xf16, 3>) -> memref<16x8xf16, 3>
      "hopper.tma_load"(%arg1, %7, %1, %c0_i32_0, %c0_i32_0) {box = array<i64: 16, 8>} : (memref<16x8xf16, 1>, memref<16x8xf16, 3>, memref<!hopper.barrier, 3>, i32, i32) -> ()
      "tes.yield"() : () -> ()
    }) {count = 1 : i32, first = 1 : i32} : () -> ()
    "hopper.role"() ({
      %cst = arith.constant dense<0.000000e+00> : vector<64x8xf32>
      %c0_i32_0 = arith.constant 0 : i32
      %0 = "tes.slice"(%arg6, %c0_i32) : (memref<1x!hopper.barrier, 3>, i32) -> memref<1x!hopper.barrier, 3>
      %1 = "tes.squeeze"(%0) : (memref<1x!hopper.barrier, 3>) -> memref<!hopper.barrier, 3>
      "hopper.wait"(%1, %c0_i32) : (memref<!hopper.barrier, 3>, i32) -> ()
      %2 = "tes.slice"(%arg3, %c0_i32, %c0_i32_0, %c0_i32_0) : (memref<1x64x16xf16, 3>, i32, i32, i32) -> memref<1x64x16xf16, 3>
      %3 = "tes.squeeze"(%2) : (memref<1x64x16xf16, 3>) -> memref<64x16xf16, 3>
      %4 = "tes.slice"(%arg4, %c0_i32, %c0_i32_0, %c0_i32_0) : (memref<1x16x8xf16, 3>, i32, i32, i32) -> memref<1x16x8xf16, 3>
      %5 = "tes.squeeze"(%4) : (memref<1x16x8xf16, 3>) -> memref<16x8xf16, 3>
      %6 = "hopper.wgmma"(%3, %5, %cst) : (memref<64x16xf16, 3>, memref<16x8xf16, 3>, vector<64x8xf32>) -> vector<64x8xf32>
      "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
      %7 = "tes.slice"(%arg7, %c0_i32) : (memref<1x!hopper.barrier, 3>, i32) -> memref<1x!hopper.barrier, 3>
      %8 = "tes.squeeze"(%7) : (memref<1x!hopper.barrier, 3>) -> memref<!hopper.barrier, 3>
      "hopper.arrive"(%8) : (memref<!hopper.barrier, 3>) -> ()
      %9 = "hopper.warpgroup_id"() : () -> i32
      %10 = "tes.slice"(%arg5, %9, %c0_i32_0, %c0_i32_0, %c0_i32_0) : (memref<1x1x64x8xf32, 3>, i32, i32, i32, i32) -> memref<1x1x64x8xf32, 3>
      %11 = "tes.squeeze"(%10) : (memref<1x1x64x8xf32, 3>) -> memref<1x64x8xf32, 3>
      "hopper.tma_store_wait"() {pending = 0 : i32} : () -> ()
      %12 = "tes.slice"(%11, %c0_i32_0, %c0_i32_0, %c0_i32_0) : (memref<1x64x8xf32, 3>, i32, i32, i32) -> memref<1x64x8xf32, 3>
      %13 = "tes.squeeze"(%12) : (memref<1x64x8xf32, 3>) -> memref<64x8xf32, 3>
      "tes.store"(%6, %13) : (vector<64x8xf32>, memref<64x8xf32, 3>) -> ()
      "hopper.tma_store"(%arg2, %13, %c0_i32_0, %c0_i32_0) {box = array<i64: 64, 8>} : (memref<64x8xf32, 1>, memref<64x8xf32, 3>, i32, i32) -> ()
      "hopper.tma_store_wait"() {pending = 0 : i32, read_only} : () -> ()
      "tes.yield"() : () -> ()
    }) {count = 1 : i32, first = 0 : i32} : () -> ()
    return
  }
}

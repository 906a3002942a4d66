// inputs: a, b
// outputs: c
// scratch: a.tiles, b.tiles, c.tiles
module {
  func.func @k(%arg0: memref<256x16xf16, 1>, %arg1: memref<16x8xf16, 1>, %arg2: memref<256x8xf32, 1>, %arg3: memref<1x64x16xf16, 3>, %arg4: memref<1x16x8xf16, 3>, %arg5: memref<1x1x64x8xf32, 3> {hopper.swizzle = 32 : i32}) attributes {hopper.cluster = 2 : i32} {
    %c2_i32 = arith.constant 2 : i32
    %0 = "hopper.block_id"() {axis = 0 : i32} : () -> i32
    %1 = arith.remui %0, %c2_i32 : i32
    "tes.parallel"(%c2_i32) ({
    ^bb0(%arg6: i32):
      %cst = arith.constant dense<0.000000e+00> : vector<64x8xf32>
      %c64_i32 = arith.constant 64 : i32
      %c0_i32 = arith.constant 0 : i32
      %2 = arith.muli %arg6, %c2_i32 : i32
      %3 = arith.addi %2, %1 : i32
      %4 = arith.muli %3, %c64_i32 : i32
      "hopper.check_index"(%4) {array = "a", dimension = 0 : i32, limit = 256 : i32} : (i32) -> ()
      %5 = "hopper.fetch"(%arg0, %4, %c0_i32) {box = array<i64: 64, 16>, buffer = 3 : i32, ring = 0 : i32} : (memref<256x16xf16, 1>, i32, i32) -> memref<64x16xf16, 3>
      %6 = "hopper.fetch"(%arg1, %c0_i32, %c0_i32) {box = array<i64: 16, 8>, buffer = 4 : i32, multicast, ring = 0 : i32} : (memref<16x8xf16, 1>, i32, i32) -> memref<16x8xf16, 3>
      %7 = "hopper.wgmma"(%5, %6, %cst) : (memref<64x16xf16, 3>, memref<16x8xf16, 3>, vector<64x8xf32>) -> vector<64x8xf32>
      "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
      "hopper.release"() {ring = 0 : i32} : () -> ()
      "hopper.check_index"(%4) {array = "c", dimension = 0 : i32, limit = 256 : i32} : (i32) -> ()
      %8 = "hopper.warpgroup_id"() : () -> i32
      %9 = "tes.slice"(%arg5, %8, %c0_i32, %c0_i32, %c0_i32) : (memref<1x1x64x8xf32, 3>, i32, i32, i32, i32) -> memref<1x1x64x8xf32, 3>
      %10 = "tes.squeeze"(%9) : (memref<1x1x64x8xf32, 3>) -> memref<1x64x8xf32, 3>
      "hopper.tma_store_wait"() {pending = 0 : i32} : () -> ()
      %11 = "tes.slice"(%10, %c0_i32, %c0_i32, %c0_i32) : (memref<1x64x8xf32, 3>, i32, i32, i32) -> memref<1x64x8xf32, 3>
      %12 = "tes.squeeze"(%11) : (memref<1x64x8xf32, 3>) -> memref<64x8xf32, 3>
      "tes.store"(%7, %12) : (vector<64x8xf32>, memref<64x8xf32, 3>) -> ()
      "hopper.tma_store"(%arg2, %12, %4, %c0_i32) {box = array<i64: 64, 8>} : (memref<256x8xf32, 1>, memref<64x8xf32, 3>, i32, i32) -> ()
      "tes.yield"() : () -> ()
    }) {names = ["i"]} : (i32) -> ()
    "hopper.tma_store_wait"() {pending = 0 : i32, read_only} : () -> ()
    return
  }
}

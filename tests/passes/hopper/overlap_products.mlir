// inputs: q, a, b
// outputs: c
// scratch: q.tiles, a.tiles, b.tiles, c.tiles
module {
  func.func @k(%arg0: memref<128x16xf16, 1>, %arg1: memref<64x16xf16, 1>, %arg2: memref<64x8xf16, 1>, %arg3: memref<128x8xf32, 1>, %arg4: memref<1x128x16xf16, 3>, %arg5: memref<2x16x16xf16, 3>, %arg6: memref<2x16x8xf16, 3>, %arg7: memref<2x1x64x8xf32, 3> {hopper.swizzle = 32 : i32}) attributes {hopper.overlap = 1 : i32} {
    %c48_i32 = arith.constant 48 : i32
    %c-1_i32 = arith.constant -1 : i32
    %c1_i32 = arith.constant 1 : i32
    %cst = arith.constant dense<0.000000e+00> : vector<64x16xf32>
    %c64_i32 = arith.constant 64 : i32
    %cst_0 = arith.constant dense<0.000000e+00> : vector<64x8xf32>
    %c0_i32 = arith.constant 0 : i32
    %c4_i32 = arith.constant 4 : i32
    %c16_i32 = arith.constant 16 : i32
    %0 = "hopper.warpgroup_id"() : () -> i32
    %1 = "hopper.fetch"(%arg0, %c0_i32, %c0_i32) {box = array<i64: 128, 16>, buffer = 4 : i32, ring = 0 : i32} : (memref<128x16xf16, 1>, i32, i32) -> memref<128x16xf16, 3>
    "hopper.check_index"(%c0_i32) {array = "a", dimension = 0 : i32, limit = 64 : i32} : (i32) -> ()
    %2 = "hopper.fetch"(%arg1, %c0_i32, %c0_i32) {box = array<i64: 16, 16>, buffer = 5 : i32, ring = 1 : i32} : (memref<64x16xf16, 1>, i32, i32) -> memref<16x16xf16, 3>
    %3 = arith.muli %0, %c64_i32 : i32
    %4 = "tes.slice"(%1, %3, %c0_i32) : (memref<128x16xf16, 3>, i32, i32) -> memref<64x16xf16, 3>
    %5 = "hopper.wgmma"(%4, %2, %cst) : (memref<64x16xf16, 3>, memref<16x16xf16, 3>, vector<64x16xf32>) -> vector<64x16xf32>
    "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
    "hopper.release"() {ring = 1 : i32} : () -> ()
    %6 = math.exp %5 : vector<64x16xf32>
    "hopper.check_index"(%c0_i32) {array = "b", dimension = 0 : i32, limit = 64 : i32} : (i32) -> ()
    %7 = arith.truncf %6 : vector<64x16xf32> to vector<64x16xf16>
    %8:2 = scf.for %arg8 = %c1_i32 to %c4_i32 step %c1_i32 iter_args(%arg9 = %cst_0, %arg10 = %7) -> (vector<64x8xf32>, vector<64x16xf16>)  : i32 {
      %15 = arith.muli %arg8, %c16_i32 : i32
      "hopper.check_index"(%15) {array = "a", dimension = 0 : i32, limit = 64 : i32} : (i32) -> ()
      %16 = "hopper.fetch"(%arg1, %15, %c0_i32) {box = array<i64: 16, 16>, buffer = 5 : i32, ring = 1 : i32} : (memref<64x16xf16, 1>, i32, i32) -> memref<16x16xf16, 3>
      "hopper.take_turn"() : () -> ()
      %17 = "hopper.wgmma"(%4, %16, %cst) : (memref<64x16xf16, 3>, memref<16x16xf16, 3>, vector<64x16xf32>) -> vector<64x16xf32>
      %18 = arith.addi %arg8, %c-1_i32 : i32
      %19 = arith.muli %18, %c16_i32 : i32
      %20 = "hopper.fetch"(%arg2, %19, %c0_i32) {box = array<i64: 16, 8>, buffer = 6 : i32, ring = 2 : i32} : (memref<64x8xf16, 1>, i32, i32) -> memref<16x8xf16, 3>
      %21 = "hopper.wgmma"(%arg10, %20, %arg9) : (vector<64x16xf16>, memref<16x8xf16, 3>, vector<64x8xf32>) -> vector<64x8xf32>
      "hopper.pass_turn"() : () -> ()
      "hopper.wgmma_wait"() {pending = 1 : i32} : () -> ()
      "hopper.release"() {ring = 1 : i32} : () -> ()
      %22 = math.exp %17 : vector<64x16xf32>
      "hopper.check_index"(%15) {array = "b", dimension = 0 : i32, limit = 64 : i32} : (i32) -> ()
      "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
      "hopper.release"() {ring = 2 : i32} : () -> ()
      %23 = arith.truncf %22 : vector<64x16xf32> to vector<64x16xf16>
      scf.yield %21, %23 : vector<64x8xf32>, vector<64x16xf16>
    }
    %9 = "hopper.fetch"(%arg2, %c48_i32, %c0_i32) {box = array<i64: 16, 8>, buffer = 6 : i32, ring = 2 : i32} : (memref<64x8xf16, 1>, i32, i32) -> memref<16x8xf16, 3>
    %10 = "hopper.wgmma"(%8#1, %9, %8#0) : (vector<64x16xf16>, memref<16x8xf16, 3>, vector<64x8xf32>) -> vector<64x8xf32>
    "hopper.wgmma_wait"() {pending = 0 : i32} : () -> ()
    "hopper.release"() {ring = 2 : i32} : () -> ()
    "hopper.release"() {ring = 0 : i32} : () -> ()
    %11 = "tes.slice"(%arg7, %0, %c0_i32, %c0_i32, %c0_i32) : (memref<2x1x64x8xf32, 3>, i32, i32, i32, i32) -> memref<1x1x64x8xf32, 3>
    %12 = "tes.squeeze"(%11) : (memref<1x1x64x8xf32, 3>) -> memref<1x64x8xf32, 3>
    "hopper.tma_store_wait"() {pending = 0 : i32} : () -> ()
    %13 = "tes.slice"(%12, %c0_i32, %c0_i32, %c0_i32) : (memref<1x64x8xf32, 3>, i32, i32, i32) -> memref<1x64x8xf32, 3>
    %14 = "tes.squeeze"(%13) : (memref<1x64x8xf32, 3>) -> memref<64x8xf32, 3>
    "tes.store"(%10, %14) : (vector<64x8xf32>, memref<64x8xf32, 3>) -> ()
    "hopper.tma_store"(%arg3, %14, %3, %c0_i32) {box = array<i64: 64, 8>} : (memref<128x8xf32, 1>, memref<64x8xf32, 3>, i32, i32) -> ()
    "hopper.tma_store_wait"() {pending = 0 : i32, read_only} : () -> ()
    return
  }
}

// outputs: y
module {
  llvm.mlir.global external @shared_memory() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>
  llvm.func @k_kernel(%arg0: !llvm.ptr<1>) {
    %0 = llvm.mlir.constant(127 : i32) : i32
    %1 = llvm.mlir.constant(0 : i32) : i32
    %2 = llvm.mlir.constant(1.000000e+00 : f32) : f32
    %3 = llvm.mlir.constant(96 : i32) : i32
    %4 = llvm.mlir.constant(31 : i32) : i32
    %5 = llvm.mlir.constant(4 : i32) : i32
    %6 = llvm.mlir.constant(4 : i64) : i64
    llvm.br ^bb1
  ^bb1:  // pred: ^bb0
    %7 = llvm.inline_asm "mov.u32 $0, %tid.x;", "=r"  : () -> i32
    %8 = llvm.and %7, %0 : i32
    %9 = llvm.mlir.addressof @shared_memory : !llvm.ptr<3>
    %10 = llvm.ptrtoint %9 : !llvm.ptr<3> to i32
    %11 = llvm.or %8, %1 : i32
    %12 = llvm.icmp "eq" %11, %1 : i32
    %13 = llvm.and %8, %3 : i32
    %14 = llvm.icmp "eq" %13, %1 : i32
    %15 = llvm.and %8, %4 : i32
    %16 = llvm.lshr %15, %1 : i32
    %17 = llvm.mul %16, %5 : i32
    %18 = llvm.ptrtoint %arg0 : !llvm.ptr<1> to i64
    %19 = llvm.sext %17 : i32 to i64
    %20 = llvm.mul %19, %6 : i64
    %21 = llvm.add %18, %20 : i64
    %22 = llvm.bitcast %2 : f32 to i32
    %23 = llvm.bitcast %2 : f32 to i32
    %24 = llvm.bitcast %2 : f32 to i32
    %25 = llvm.bitcast %2 : f32 to i32
    llvm.inline_asm has_side_effects "@$5 st.global.v4.b32 [$0+0], {$1, $2, $3, $4};", "l,r,r,r,r,b" %21, %22, %23, %24, %25, %14 : (i64, i32, i32, i32, i32, i1) -> ()
    llvm.return
  }
}

// Builds the entry function around the lowered body.

#include "src/hopper/lower/lower.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/Dialect/LLVM.h"
#include "src/hopper/lower/lowering.h"
#include "src/hopper/lower/translation.h"

enum { GLOBAL_SPACE = 1, SHARED_SPACE = 3 };

// Its alignment is that of the widest swizzle's pattern. A kernel's entry always ends in _kernel.
static const char empty_module[] =
    "llvm.mlir.global external @shared_memory() {addr_space = 3 : i32, alignment = 1024 : i64}"
    " : !llvm.array<0 x i8>";

static tes_codegen_usage_t* usage_of(tes_codegen_t* gen, MlirOperation op, int operand) {
  MlirValue root = tes_reference_root(tes_hopper_operand(op, operand));
  return &gen->usages[mlirBlockArgumentGetArgNumber(root)];
}

// A store's fences and a barrier's count depend on all that the kernel does with the argument.
static void note_usage(tes_codegen_t* gen, MlirOperation op) {
  if (tes_hopper_flag(op, "multicast")) {
    usage_of(gen, op, tes_op_is(op, TES_OP_HOPPER_TMA_LOAD) ? 2 : 0)->is_multicast = true;
  }
  bool is_asynchronous = tes_op_has_effect(op, TES_EFFECT_STARTS);
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    tes_use_t use = tes_op_use(op, i);
    if (use != TES_USE_READ && use != TES_USE_WRITTEN) continue;
    usage_of(gen, op, i)->asynchronous |= is_asynchronous;
    usage_of(gen, op, i)->loaded |= !is_asynchronous && use == TES_USE_READ;
  }
  if (tes_op_is(op, TES_OP_HOPPER_ARRIVE) && tes_hopper_int(op, "bytes", 0) != 0) {
    usage_of(gen, op, 0)->arrives_as_one = true;
  } else if (tes_op_is(op, TES_OP_HOPPER_ROLE) && tes_codegen_runs_alone(gen->ir, op)) {
    tes_ops_t arrivals = tes_op_collect(gen->ir, op, TES_OP_HOPPER_ARRIVE);
    for (size_t i = 0; i < arrivals.count; i++) {
      usage_of(gen, arrivals.items[i], 0)->arrives_as_one = true;
    }
  }
}

// The shuffle tells ptxas that the warpgroup's number is the same in a whole warp, so that
// addresses and descriptors that depend on it stay in uniform registers.
static void build_prologue(tes_codegen_t* gen) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue thread = tes_llvm_compute(ll, "mov.u32 $0, %tid.x;", ll->i32, TES_NO_VALUES);
  gen->thread = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, thread, TES_HOPPER_WARPGROUP - 1);
  gen->warpgroup = tes_llvm_i32(ll, 0);
  if (gen->block.warpgroups > 1) {
    MlirValue own = tes_llvm_binary_by(ll, TES_OP_LLVM_UDIV, thread, TES_HOPPER_WARPGROUP);
    gen->warpgroup = tes_codegen_shuffle(gen, "idx", own, gen->warpgroup);
  }
  MlirAttribute symbol = mlirFlatSymbolRefAttrGet(gen->ir->context, tes_ref("shared_memory"));
  MlirOperation base = tes_build(
      &ll->b,
      (tes_op_t){.kind = TES_OP_LLVM_MLIR_ADDRESSOF,
                 .results = TES_TYPES(mlirLLVMPointerTypeGet(gen->ir->context, SHARED_SPACE)),
                 .attributes = TES_ATTRIBUTES({"global_name", symbol})});
  gen->shared_base = tes_llvm_cast(ll, TES_OP_LLVM_PTRTOINT, ll->i32, tes_hopper_result(base));
  tes_codegen_initialize_barriers(gen);
  gen->converged = true;
}

static tes_status_t build_entry(tes_codegen_t* gen, MlirOperation source, MlirModule module) {
  tes_ir_t* ir = gen->ir;
  tes_builder_t b =
      tes_builder_at_end(ir, mlirModuleGetBody(module), mlirOperationGetLocation(source));
  MlirOperation function = tes_build(
      &b, (tes_op_t){.kind = TES_OP_LLVM_FUNC,
                     .attributes =
                         TES_ATTRIBUTES({"sym_name", tes_string_attribute(ir, gen->launch->entry)}),
                     .regions = 1});
  tes_llvm_init(&gen->ll, tes_builder_enter(&b, function, 0, TES_NO_TYPES));
  MlirBlock entry = gen->ll.entry.block;
  for (int i = 0; i < tes_kernel_buffer_count(gen->launch->kernel); i++) {
    mlirBlockAddArgument(entry, mlirLLVMPointerTypeGet(ir->context, GLOBAL_SPACE), b.loc);
  }
  MlirBlock body = tes_llvm_block(&gen->ll, TES_NO_TYPES);
  gen->ll.b.block = body;
  build_prologue(gen);
  TES_TRY(tes_codegen_block(gen, tes_op_block(source, 0)));
  tes_codegen_exit(gen);
  gen->ll.b.block = entry;
  tes_codegen_prefetch_maps(gen);
  tes_llvm_jump(&gen->ll, body, TES_NO_VALUES);

  tes_types_t parameters = tes_values_types(ir, tes_block_arguments(ir, entry));
  MlirType type = mlirLLVMFunctionTypeGet(mlirLLVMVoidTypeGet(ir->context),
                                          (intptr_t)parameters.count, parameters.items, false);
  mlirOperationSetAttributeByName(function, tes_ref("function_type"), mlirTypeAttrGet(type));
  return tes_ir_verify(ir, mlirModuleGetOperation(module));
}

tes_status_t tes_codegen_kernel(tes_job_t* job) {
  tes_ir_t* ir = job->ir;
  const tes_kernel_t* kernel = job->kernel;
  MlirOperation source = kernel->function;
  tes_codegen_entry_t* entry = job->state;
  tes_codegen_t gen = {.ir = ir, .launch = entry->launch};
  TES_TRY(tes_hopper_block_read(ir, kernel, &gen.block));
  TES_TRY(tes_hopper_registers_infer(ir, source, &gen.registers));
  TES_TRY(tes_hopper_shared_plan(ir, kernel, source, &gen.shared));
  gen.usages = TES_NEW_ARRAY(ir->arena, tes_codegen_usage_t, tes_kernel_argument_count(kernel));
  tes_ops_t ops = tes_op_collect_all(ir, source);
  for (size_t i = 0; i < ops.count; i++) note_usage(&gen, ops.items[i]);

  *gen.launch = (tes_hopper_launch_t){
      .kernel = kernel,
      .entry = tes_format(ir->arena, "%s_kernel", tes_hopper_identifier(ir->arena, kernel->name)),
      .grid = {gen.block.grid[0], gen.block.grid[1], gen.block.grid[2]},
      .fills_card = tes_hopper_flag(source, "hopper.fills_card"),
      .cluster = gen.block.cluster,
      .threads = gen.block.warpgroups * TES_HOPPER_WARPGROUP,
      .shared_bytes = gen.shared.bytes};
  tes_llvm_load_dialect(ir->context);
  tes_bytes_t start = {empty_module, sizeof empty_module - 1};
  TES_TRY(tes_ir_parse(ir, "entry", start, &job->module));
  entry->registers =
      gen.block.moves_registers ? tes_hopper_starting_registers(gen.block.warpgroups) : 0;
  return build_entry(&gen, source, job->module);
}

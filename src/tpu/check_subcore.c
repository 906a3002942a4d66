// What a `.tes` kernel cannot do on vector subcores. docs/tpu.md has each rule's source.

#include "src/tpu/view.h"

static tes_status_t check_argument(const tes_job_t* job, const tes_argument_t* argument) {
  if (argument->space == TES_SPACE_SEMAPHORE) {
    return tes_error(job->ir->diag, argument->loc,
                     "%s would outlive the kernel, and a vector subcore's semaphores cannot; "
                     "declare it as scratch in the kernel, and wait for it there",
                     argument->name);
  }
  if (!tes_space_is_per_core(argument->space) || job->kernel->subcores == 1) return TES_OK;
  return tes_error(job->ir->diag, argument->loc,
                   "%s is in %s, which each of the kernel's %d vector subcores has for itself; put "
                   "it in HBM or ANY, and copy it",
                   argument->name, tes_space_name(argument->space),
                   tes_kernel_core_count(job->kernel));
}

static tes_status_t check_access(const tes_job_t* job, MlirOperation op) {
  MlirValue ref = mlirOperationGetOperand(op, tes_op_is(op, TES_OP_TES_STORE) ? 1 : 0);
  if (tes_type_of(ref).space != TES_SPACE_VMEM_SHARED) return TES_OK;
  return tes_op_error(job->ir, op,
                      "%s is in VMEM_SHARED, which a subcore cannot load from or store to; copy it "
                      "to or from VMEM",
                      tes_tpu_name(job, ref));
}

static tes_status_t check_iota(const tes_job_t* job, MlirOperation op) {
  tes_shape_t shape = tes_type_of(mlirOperationGetResult(op, 0)).shape;
  if (shape.rank == 1 && shape.dims[0] == job->chip->sparse_lanes) return TES_OK;
  return tes_op_error(job->ir, op,
                      "an iota on a vector subcore of %s is i32[%d], not %s; write "
                      "i32[target.subcore_lanes]",
                      job->chip->name, job->chip->sparse_lanes,
                      tes_shape_format(job->ir->arena, &shape));
}

// Each index moves one row, which must therefore be whole words and whole tiles across.
static tes_status_t check_rows(const tes_job_t* job, MlirOperation op) {
  MlirValue source = mlirOperationGetOperand(op, 0);
  bool scatters = tes_type_of(source).space == TES_SPACE_VMEM;
  MlirValue array = scatters ? mlirOperationGetOperand(op, 1) : source;
  tes_shape_t shape = tes_type_of(array).shape;
  const char* what = scatters ? "scatter to" : "gather from";
  if (tes_dtype_bits(shape.dtype) != 32) {
    return tes_op_error(job->ir, op, "a %s %s moves elements of 32 bits, and these have %d", what,
                        tes_tpu_name(job, array), tes_dtype_bits(shape.dtype));
  }
  int64_t width = shape.dims[shape.rank - 1];
  if (shape.rank == 1 || width == TES_DYNAMIC || width % TES_TILE_COLUMNS == 0) return TES_OK;
  return tes_op_error(job->ir, op,
                      "a %s %s moves rows of a multiple of %d columns, and these have %lld", what,
                      tes_tpu_name(job, array), TES_TILE_COLUMNS, (long long)width);
}

static tes_status_t check_pipeline(const tes_job_t* job, MlirOperation op) {
  if (tes_attribute_int(tes_op_attribute(op, "prefetch_only"), 0) == 0) return TES_OK;
  return tes_op_error(job->ir, op,
                      "a vector subcore's memories hold nothing between kernels, so its windows "
                      "cannot be prefetched");
}

// An op has a check, or else is `lacking`, which names it as the language does.
static const struct {
  tes_op_kind_t kind;
  tes_status_t (*check)(const tes_job_t* job, MlirOperation op);
  const char* lacking;
} rules[] = {
    {TES_OP_TES_LOAD, .check = check_access},
    {TES_OP_TES_STORE, .check = check_access},
    {TES_OP_TES_IOTA, .check = check_iota},
    {TES_OP_TES_PIPELINE, .check = check_pipeline},
    {TES_OP_TPU_ENQUEUE_INDIRECT_DMA, .check = check_rows},
    {TES_OP_TES_DOT, .lacking = "dot"},
    {TES_OP_VECTOR_TRANSPOSE, .lacking = "transpose"},
    {TES_OP_VECTOR_MULTI_REDUCTION, .lacking = "a reduction"},
    {TES_OP_MATH_CEIL, .lacking = "ceil"},
    {TES_OP_MATH_COS, .lacking = "cos"},
    {TES_OP_MATH_ERF, .lacking = "erf"},
    {TES_OP_MATH_EXP2, .lacking = "exp2"},
    {TES_OP_MATH_FLOOR, .lacking = "floor"},
    {TES_OP_MATH_LOG1P, .lacking = "log1p"},
    {TES_OP_MATH_POWF, .lacking = "pow"},
    {TES_OP_MATH_SIN, .lacking = "sin"},
};

static tes_status_t check_op(const tes_job_t* job, MlirOperation op) {
  for (size_t i = 0; i < TES_COUNT(rules); i++) {
    if (!tes_op_is(op, rules[i].kind)) continue;
    if (rules[i].check) return rules[i].check(job, op);
    return tes_op_error(job->ir, op,
                        "%s cannot be compiled for a vector subcore; do it in a kernel on the "
                        "TensorCore",
                        rules[i].lacking);
  }
  return TES_OK;
}

tes_status_t tes_tpu_check_subcore(tes_job_t* job) {
  if (!tes_tpu_targets_subcores(job)) return TES_OK;
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) TES_TRY(check_op(job, ops.items[i]));
  for (int i = 0; i < tes_kernel_buffer_count(job->kernel); i++) {
    TES_TRY(check_argument(job, &job->kernel->arguments[i]));
  }
  return TES_OK;
}

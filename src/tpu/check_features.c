// What a chip, a kind of core or a memory space cannot do.

#include "src/expand/pipeline.h"
#include "src/tpu/view.h"

static tes_status_t check_cores(const tes_job_t* job) {
  const tes_kernel_t* kernel = job->kernel;
  const tes_chip_t* chip = job->chip;
  bool is_sparse = kernel->core_kind != TES_CORE_TENSOR;
  if (is_sparse && chip->sparse_cores == 0) {
    return tes_error(job->ir->diag, kernel->loc, "%s runs on a SparseCore, and %s has none",
                     kernel->name, chip->name);
  }
  int available = is_sparse ? chip->sparse_cores : chip->cores;
  if (kernel->subcores > chip->sparse_subcores) {
    return tes_error(job->ir->diag, kernel->loc,
                     "%s runs on %d vector subcores of each SparseCore, and one of %s has %d",
                     kernel->name, kernel->subcores, chip->name, chip->sparse_subcores);
  }
  if (kernel->cores <= available) return TES_OK;
  return tes_error(job->ir->diag, kernel->loc, "%s runs on %d %s, and a device of %s has %d",
                   kernel->name, kernel->cores, is_sparse ? "SparseCores" : "cores", chip->name,
                   available);
}

// Marks the arguments that hold a window's slots, of which each core has its own.
static tes_status_t find_slots(const tes_job_t* job, bool* out_is_slots) {
  tes_ops_t ops = tes_op_collect(job->ir, job->kernel->function, TES_OP_TES_PIPELINE);
  for (size_t i = 0; i < ops.count; i++) {
    tes_pipeline_t pipeline;
    TES_TRY(tes_pipeline_read(job->ir, ops.items[i], &pipeline));
    for (int j = 0; j < pipeline.window_count; j++) {
      if (pipeline.windows[j].slots_argument < 0) continue;
      MlirValue slots = tes_tpu_argument(job->kernel, pipeline.windows[j].slots_argument);
      out_is_slots[mlirBlockArgumentGetArgNumber(tes_tpu_storage(job, slots))] = true;
    }
  }
  return TES_OK;
}

tes_status_t tes_tpu_check_arguments(tes_job_t* job) {
  const tes_kernel_t* kernel = job->kernel;
  TES_TRY(check_cores(job));
  if (kernel->imported) return TES_OK;
  bool* is_slots = TES_NEW_ARRAY(job->ir->arena, bool, tes_kernel_argument_count(kernel));
  TES_TRY(find_slots(job, is_slots));
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
    const tes_argument_t* argument = &kernel->arguments[i];
    int storage = i >= kernel->input_count && argument->alias >= 0 ? argument->alias : i;
    if (argument->shape.dtype == TES_BOOL) {
      return tes_error(job->ir->diag, argument->loc,
                       "%s holds bool, which a TPU's memories do not; use i32", argument->name);
    }
    if (argument->space == TES_SPACE_VMEM && storage != i && !tes_tpu_keeps_vmem(job->chip)) {
      return tes_error(job->ir->diag, argument->loc,
                       "%s stays in VMEM from before the kernel, as prefetched windows do; %s "
                       "cannot keep it there, and v5 and later chips can",
                       argument->name, job->chip->name);
    }
    if (argument->space == TES_SPACE_VMEM && kernel->cores > 1 && !is_slots[storage]) {
      return tes_error(job->ir->diag, argument->loc,
                       "%s is in VMEM, which each of the kernel's %d cores has for itself; put it "
                       "in HBM or ANY, and copy it",
                       argument->name, kernel->cores);
    }
  }
  return TES_OK;
}

static tes_status_t check_access(const tes_job_t* job, MlirOperation op, MlirValue ref) {
  tes_type_t type;
  if (!tes_type_decode(mlirValueGetType(ref), &type)) return TES_OK;
  const char* name = tes_tpu_name(job, ref);
  const char* shape = tes_shape_format(job->ir->arena, &type.shape);
  if (tes_tpu_is_far(type.space)) {
    return tes_op_error(job->ir, op,
                        "%s is in %s, which a core cannot load from or store to; copy this %s to "
                        "or from %s, or make it a window of a pipeline",
                        name,
                        type.space == TES_SPACE_ANY ? "ANY (HBM)" : tes_space_name(type.space),
                        shape, type.shape.rank == 0 ? "SMEM" : "VMEM");
  }
  // Mosaic's own accesses name the whole buffer, not the part that they touch.
  if (!tes_op_in_dialect(op, TES_DIALECT_TES)) return TES_OK;
  if (type.space == TES_SPACE_SMEM && type.shape.rank > 0) {
    return tes_op_error(job->ir, op,
                        "%s is in SMEM, which is accessed one element at a time, not as %s; index "
                        "every dimension, or use VMEM",
                        name, shape);
  }
  if (type.shape.dtype == TES_BOOL) {
    return tes_op_error(job->ir, op, "%s holds bool, which a TPU's memories do not; use i32", name);
  }
  if (type.shape.rank == 0 && tes_dtype_bits(type.shape.dtype) != 32) {
    return tes_op_error(job->ir, op, "one element of %s has %d bits; a TPU accesses scalars of 32",
                        name, tes_dtype_bits(type.shape.dtype));
  }
  if (type.space == TES_SPACE_VMEM &&
      tes_type_of(tes_tpu_view_of(job->ir, ref).root).shape.rank == 0) {
    return tes_op_error(job->ir, op, "%s is a scalar in VMEM, which holds tiles; use SMEM", name);
  }
  return TES_OK;
}

static tes_status_t check_load(const tes_job_t* job, MlirOperation op) {
  return check_access(job, op, mlirOperationGetOperand(op, 0));
}

static tes_status_t check_store(const tes_job_t* job, MlirOperation op) {
  return check_access(job, op, mlirOperationGetOperand(op, 1));
}

// The first generation whose MXU takes each type.
static const struct {
  tes_dtype_t dtype;
  int generation;
} mxu_types[] = {{TES_F32, 4},    {TES_BF16, 4},     {TES_I8, 5},      {TES_I4, 5},
                 {TES_F8E5M2, 5}, {TES_F8E4M3FN, 5}, {TES_F4E2M1FN, 7}};

static tes_status_t check_dot_operand(const tes_job_t* job, MlirOperation op, int operand) {
  tes_dtype_t dtype = tes_type_of(mlirOperationGetOperand(op, operand)).shape.dtype;
  tes_text_t taken = {.arena = job->ir->arena};
  for (size_t i = 0; i < TES_COUNT(mxu_types); i++) {
    if (mxu_types[i].generation > job->chip->generation) continue;
    if (mxu_types[i].dtype == dtype) return TES_OK;
    tes_text_printf(&taken, "%s%s", taken.size ? ", " : "", tes_dtype_name(mxu_types[i].dtype));
  }
  return tes_op_error(job->ir, op, "%s cannot multiply matrices of %s; it takes %s",
                      job->chip->name, tes_dtype_name(dtype), tes_text_string(&taken));
}

static tes_status_t check_dot(const tes_job_t* job, MlirOperation op) {
  TES_TRY(check_dot_operand(job, op, 0));
  TES_TRY(check_dot_operand(job, op, 1));
  tes_dtype_t sum = tes_type_of(mlirOperationGetResult(op, 0)).shape.dtype;
  if (tes_dtype_bits(sum) == 32) return TES_OK;
  return tes_op_error(job->ir, op, "a TPU accumulates in f32 or i32, not in %s; convert afterwards",
                      tes_dtype_name(sum));
}

// A later kernel picks the copies up by position, so the pipeline has to run exactly once.
static tes_status_t check_prefetch(const tes_job_t* job, MlirOperation op) {
  if (tes_attribute_int(tes_op_attribute(op, "prefetch_only"), 0) == 0) return TES_OK;
  MlirOperation outer = mlirOperationGetParentOperation(op);
  while (tes_op_is(outer, TES_OP_TPU_REGION) || tes_op_is(outer, TES_OP_SCF_IF)) {
    outer = mlirOperationGetParentOperation(outer);
  }
  if (tes_op_is(outer, TES_OP_FUNC_FUNC)) return TES_OK;
  return tes_op_error(job->ir, op, "a pipeline with prefetched windows cannot be inside a loop");
}

static const struct {
  tes_op_kind_t kind;
  tes_status_t (*check)(const tes_job_t* job, MlirOperation op);
} op_checks[] = {
    {TES_OP_TES_LOAD, check_load},    {TES_OP_TES_STORE, check_store},
    {TES_OP_VECTOR_LOAD, check_load}, {TES_OP_TPU_VECTOR_STORE, check_store},
    {TES_OP_MEMREF_LOAD, check_load}, {TES_OP_MEMREF_STORE, check_store},
    {TES_OP_TES_DOT, check_dot},      {TES_OP_TES_PIPELINE, check_prefetch},
};

static tes_status_t check_result(const tes_job_t* job, MlirOperation op, MlirValue result) {
  tes_type_t type = tes_type_of(result);
  const char* shape = tes_shape_format(job->ir->arena, &type.shape);
  bool is_tile = type.kind == TES_TYPE_VECTOR;
  bool is_vmem = type.kind == TES_TYPE_MEMREF && type.space == TES_SPACE_VMEM;
  if (job->kernel->core_kind == TES_CORE_SPARSE_SCALAR && (is_tile || is_vmem)) {
    return tes_op_error(job->ir, op,
                        "a scalar subcore has no tiles and no VMEM, so no %s; use scalars in SMEM",
                        shape);
  }
  if (type.kind != TES_TYPE_MEMREF && type.shape.dtype == TES_F16) {
    return tes_op_error(job->ir, op, "%s cannot compute on f16; use bf16 or f32", job->chip->name);
  }
  bool computes =
      tes_op_has_trait(op, TES_TRAIT_ELEMENTWISE) && !tes_op_is(op, TES_OP_ARITH_CONSTANT);
  if (type.kind != TES_TYPE_MEMREF && type.shape.dtype == TES_F4E2M1FN &&
      (!is_tile || (computes && job->chip->generation < 7))) {
    return tes_op_error(job->ir, op, "%s cannot compute %s; convert whole tiles of it to f32 first",
                        job->chip->name, shape);
  }
  return TES_OK;
}

tes_status_t tes_tpu_check_ops(tes_job_t* job) {
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    for (size_t j = 0; j < TES_COUNT(op_checks); j++) {
      if (tes_op_is(op, op_checks[j].kind)) TES_TRY(op_checks[j].check(job, op));
    }
    for (intptr_t j = 0; j < mlirOperationGetNumResults(op) && !job->kernel->imported; j++) {
      TES_TRY(check_result(job, op, mlirOperationGetResult(op, j)));
    }
  }
  return TES_OK;
}

// What a kernel's buffers take of VMEM and SMEM. Spills add to it, so it is a lower bound.

#include <stdlib.h>

#include "src/tpu/view.h"

enum { MAX_LISTED_BUFFERS = 12 };

typedef struct {
  const char* name;
  tes_loc_t loc;
  tes_shape_t shape;
  int64_t bytes;
  size_t order;
} buffer_t;

typedef struct {
  const tes_job_t* job;
  tes_space_t space;
  TES_VEC(buffer_t) live;
  int64_t bytes;
  TES_VEC(buffer_t) peak;
  int64_t peak_bytes;
} tally_t;

int64_t tes_tpu_padded_bytes(const tes_kernel_t* kernel, const tes_type_t* type) {
  double bits = tes_dtype_bits(type->shape.dtype);
  for (int i = 0; i < type->shape.rank; i++) {
    int64_t tile = kernel->core_kind == TES_CORE_TENSOR ? tes_tpu_tile(type, i) : 1;
    int64_t tiles = (TES_MAX(type->shape.dims[i], 0) + tile - 1) / tile;
    bits *= (double)tiles * (double)tile;
  }
  return ((int64_t)TES_MIN(bits, 0x1p48) + 7) / 8;
}

static void add(tally_t* tally, MlirValue ref, tes_loc_t loc) {
  tes_type_t type;
  if (!tes_type_decode(mlirValueGetType(ref), &type) || type.space != tally->space) return;
  buffer_t buffer = {tes_tpu_name(tally->job, ref), loc, type.shape,
                     tes_tpu_padded_bytes(tally->job->kernel, &type), tally->live.count};
  TES_PUSH(tally->job->ir->arena, &tally->live, buffer);
  tally->bytes += buffer.bytes;
}

static void note_peak(tally_t* tally) {
  if (tally->bytes <= tally->peak_bytes) return;
  tally->peak_bytes = tally->bytes;
  tally->peak.count = 0;
  for (size_t i = 0; i < tally->live.count; i++) {
    TES_PUSH(tally->job->ir->arena, &tally->peak, tally->live.items[i]);
  }
}

static void add_block(tally_t* tally, MlirBlock block) {
  size_t outer_count = tally->live.count;
  int64_t outer_bytes = tally->bytes;
  TES_FOR_EACH_OP(op, block) {
    if (tes_op_is(op, TES_OP_MEMREF_ALLOCA)) {
      add(tally, mlirOperationGetResult(op, 0), *tes_op_loc(tally->job->ir, op));
    }
    for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
      if (!mlirBlockIsNull(tes_op_block(op, i))) add_block(tally, tes_op_block(op, i));
    }
  }
  note_peak(tally);
  tally->live.count = outer_count;
  tally->bytes = outer_bytes;
}

static tally_t tally_of(const tes_job_t* job, tes_space_t space) {
  tally_t tally = {.job = job, .space = space};
  for (int i = 0; i < tes_kernel_argument_count(job->kernel); i++) {
    MlirValue argument = tes_tpu_argument(job->kernel, i);
    if (job->kernel->arguments[i].is_foreign) continue;
    if (mlirValueEqual(tes_tpu_storage(job, argument), argument)) {
      add(&tally, argument, job->kernel->arguments[i].loc);
    }
  }
  add_block(&tally, tes_op_block(job->kernel->function, 0));
  return tally;
}

int64_t tes_tpu_bytes_used(const tes_job_t* job, tes_space_t space) {
  return tally_of(job, space).peak_bytes;
}

static int largest_first(const void* left, const void* right) {
  const buffer_t* a = left;
  const buffer_t* b = right;
  if (a->bytes != b->bytes) return a->bytes > b->bytes ? -1 : 1;
  return a->order < b->order ? -1 : 1;
}

static tes_status_t check_space(const tes_job_t* job, tes_space_t space, int64_t limit,
                                const char* whose) {
  tes_diag_t* diag = job->ir->diag;
  tes_arena_t* arena = job->ir->arena;
  tally_t tally = tally_of(job, space);
  if (tally.peak_bytes <= limit) return TES_OK;
  tes_status_t status = tes_error(
      diag, job->kernel->loc,
      "%s needs %s of %s (%lld bytes), but %s %s (%lld bytes); use smaller or fewer buffers",
      job->kernel->name, tes_format_bytes(arena, tally.peak_bytes), tes_space_name(space),
      (long long)tally.peak_bytes, whose, tes_format_bytes(arena, limit), (long long)limit);
  if (tally.peak.count > 1) {
    qsort(tally.peak.items, tally.peak.count, sizeof(buffer_t), largest_first);
  }
  for (size_t i = 0; i < tally.peak.count && i < MAX_LISTED_BUFFERS; i++) {
    const buffer_t* buffer = &tally.peak.items[i];
    tes_note(diag, buffer->loc, "%s, %s, takes %s", buffer->name,
             tes_shape_format(arena, &buffer->shape), tes_format_bytes(arena, buffer->bytes));
  }
  if (tally.peak.count > MAX_LISTED_BUFFERS) {
    tes_note(diag, TES_NOWHERE, "and %zu smaller ones", tally.peak.count - MAX_LISTED_BUFFERS);
  }
  return status;
}

tes_status_t tes_tpu_check_capacity(tes_job_t* job) {
  // JAX gives no size for a vector subcore's SMEM, nor for VMEM_SHARED.
  if (job->kernel->core_kind == TES_CORE_SPARSE_VECTOR) {
    return check_space(job, TES_SPACE_VMEM, job->chip->sparse_vmem_bytes,
                       tes_format(job->ir->arena, "a vector subcore of %s has", job->chip->name));
  }
  const char* chip = tes_format(job->ir->arena, "a core of %s has", job->chip->name);
  TES_TRY(check_space(job, TES_SPACE_VMEM, job->chip->vmem_bytes, chip));
  if (job->kernel->vmem_limit_bytes > 0) {
    TES_TRY(check_space(job, TES_SPACE_VMEM, job->kernel->vmem_limit_bytes, "its VMEM limit is"));
  }
  return check_space(job, TES_SPACE_SMEM, job->chip->smem_bytes, chip);
}

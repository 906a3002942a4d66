#include "src/tpu/schedule.h"

#include "src/tpu/overlap.h"
#include "src/tpu/view.h"

// Later pipelines of a body that has this many drain in every iteration, which bounds both the
// analysis and the slots that live through the whole loop.
enum { MAX_OVERLAP_CANDIDATES = 32 };

// Whether running the kernel on more cores only spreads its one tes.parallel further.
static bool is_lone_parallel(const tes_tpu_unit_t* unit) {
  const tes_kernel_t* kernel = unit->kernel;
  if (kernel->imported || kernel->core_kind != TES_CORE_TENSOR) return false;
  for (int i = tes_kernel_buffer_count(kernel); i < tes_kernel_argument_count(kernel); i++) {
    if (tes_value_is_used(tes_tpu_argument(kernel, i))) return false;
  }
  for (int i = 0; i < kernel->input_count + kernel->output_count; i++) {
    tes_space_t space = kernel->arguments[i].space;
    if (!tes_tpu_is_far(space) && (space != TES_SPACE_SMEM || i >= kernel->input_count)) {
      return false;
    }
  }
  int parallels = 0;
  TES_FOR_EACH_OP(op, tes_op_block(kernel->function, 0)) {
    bool is_value = mlirOperationGetNumResults(op) > 0 && mlirOperationGetNumRegions(op) == 0;
    if (tes_op_is(op, TES_OP_TES_PARALLEL)) {
      parallels++;
    } else if (!is_value && !tes_op_is(op, TES_OP_FUNC_RETURN)) {
      return false;
    }
  }
  static const tes_op_kind_t explicit_ops[] = {TES_OP_TES_CORE_ID, TES_OP_TPU_SEM_BARRIER,
                                               TES_OP_TPU_SEM_SIGNAL, TES_OP_TPU_ENQUEUE_DMA};
  for (size_t i = 0; i < TES_COUNT(explicit_ops); i++) {
    if (tes_op_collect(unit->ir, kernel->function, explicit_ops[i]).count > 0) return false;
  }
  return parallels == 1;
}

void tes_tpu_choose_cores(const tes_tpu_unit_t* unit) {
  tes_kernel_t* kernel = unit->kernel;
  if (kernel->shipped) {
    kernel->cores = kernel->shipped->cores;
  } else if (is_lone_parallel(unit)) {
    kernel->cores = TES_MAX(kernel->cores, unit->chip->cores);
  }
}

// The pipelines at one location. There are several where a loop was unrolled.
typedef struct {
  size_t count;
  TES_VEC(bool) are_overlapped;
} siblings_t;

static siblings_t* siblings_in(const tes_tpu_overlaps_t* overlaps, MlirOperation op) {
  return overlaps ? tes_map_get_by_address(overlaps, mlirOperationGetLocation(op).ptr) : NULL;
}

static bool is_candidate(MlirOperation op) {
  if (!tes_op_is(mlirOperationGetParentOperation(op), TES_OP_TES_PARALLEL)) return false;
  int earlier = 0;
  TES_FOR_EACH_OP(other, mlirOperationGetBlock(op)) {
    if (mlirOperationEqual(other, op) || earlier == MAX_OVERLAP_CANDIDATES) break;
    earlier += tes_op_is(other, TES_OP_TES_PIPELINE);
  }
  return earlier < MAX_OVERLAP_CANDIDATES;
}

// If a control has changed how many there are, they can be matched only when all ship alike.
static bool find_shipped_choice(const siblings_t* own, const siblings_t* shipped,
                                bool* out_choice) {
  const bool* choices = shipped->are_overlapped.items;
  bool are_as_many = own->count == shipped->count;
  *out_choice = choices[are_as_many ? own->are_overlapped.count : 0];
  for (size_t i = 0; !are_as_many && i < shipped->count; i++) {
    if (choices[i] != *out_choice) return false;
  }
  return true;
}

static tes_status_t choose(const tes_tpu_unit_t* unit, MlirOperation op, siblings_t* own,
                           const siblings_t* shipped) {
  tes_pipeline_t pipeline;
  TES_TRY(tes_pipeline_read(unit->ir, op, &pipeline));
  MlirBlock body = mlirOperationGetBlock(op);
  bool is_overlapped = false;
  if (!shipped) {
    is_overlapped = is_candidate(op) && tes_tpu_can_overlap(unit, body, &pipeline);
  } else if (!find_shipped_choice(own, shipped, &is_overlapped) ||
             (is_overlapped &&
              !(tes_op_is(mlirOperationGetParentOperation(op), TES_OP_TES_PARALLEL) &&
                tes_tpu_can_look_ahead(unit, body, &pipeline)))) {
    return tes_fail(unit->ir->diag, TES_INCONCLUSIVE, *tes_op_loc(unit->ir, op),
                    "as it ships, this runs ahead into the next iteration of its parallel, and a "
                    "verifier control keeps that from being checked");
  }
  TES_PUSH(unit->ir->arena, &own->are_overlapped, is_overlapped);
  if (is_overlapped) {
    mlirOperationSetAttributeByName(op, tes_ref(TES_TPU_OVERLAPPED),
                                    tes_bool_attribute(unit->ir, true));
  }
  return TES_OK;
}

tes_status_t tes_tpu_choose_overlaps(const tes_tpu_unit_t* unit, const tes_tpu_overlaps_t* shipped,
                                     tes_tpu_overlaps_t* out_chosen) {
  tes_arena_t* arena = unit->ir->arena;
  *out_chosen = (tes_tpu_overlaps_t){0};
  tes_ops_t pipelines = tes_op_collect(unit->ir, unit->kernel->function, TES_OP_TES_PIPELINE);
  for (size_t i = 0; i < pipelines.count; i++) {
    MlirOperation op = pipelines.items[i];
    if (!siblings_in(out_chosen, op)) {
      tes_map_put_by_address(arena, out_chosen, mlirOperationGetLocation(op).ptr,
                             TES_NEW(arena, siblings_t));
    }
    siblings_in(out_chosen, op)->count++;
  }
  for (size_t i = 0; i < pipelines.count; i++) {
    MlirOperation op = pipelines.items[i];
    TES_TRY(choose(unit, op, siblings_in(out_chosen, op), siblings_in(shipped, op)));
  }
  return TES_OK;
}

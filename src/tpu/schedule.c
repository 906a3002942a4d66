// The two choices that expansion makes by looking at a kernel's whole body: how many cores run it,
// and which pipelines run across the iterations of their tes.parallel.
//
// Verifier controls add and remove ops, which could tip either choice. So both are made for the
// kernel that ships, and its copy for the verifier follows them.

#include "src/tpu/overlap.h"
#include "src/tpu/passes.h"
#include "src/tpu/view.h"

// Later pipelines of a body that has this many drain in every iteration, which bounds both the
// analysis and the slots that live through the whole loop.
enum { MAX_OVERLAP_CANDIDATES = 32 };

// Whether running the kernel on more cores only spreads its one tes.parallel further.
static bool is_lone_parallel(const tes_job_t* job) {
  const tes_kernel_t* kernel = job->kernel;
  if (kernel->imported || kernel->core_kind != TES_CORE_TENSOR) return false;
  for (int i = tes_kernel_buffer_count(kernel); i < tes_kernel_argument_count(kernel); i++) {
    if (tes_value_is_used(tes_tpu_argument(kernel, i))) return false;
  }
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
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
  // A kernel that tells its cores apart, or synchronises by itself, counts on their number.
  tes_ops_t ops = tes_op_collect_all(job->ir, kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    if (tes_op_is(ops.items[i], TES_OP_TES_CORE_ID) ||
        tes_op_is(ops.items[i], TES_OP_TPU_SEM_BARRIER) ||
        tes_op_has_effect(ops.items[i], TES_EFFECT_SIGNALS)) {
      return false;
    }
  }
  return parallels == 1;
}

tes_status_t tes_tpu_choose_cores(tes_job_t* job) {
  tes_kernel_t* kernel = job->kernel;
  if (kernel->shipped) {
    kernel->cores = kernel->shipped->cores;
  } else if (is_lone_parallel(job)) {
    kernel->cores = TES_MAX(kernel->cores, job->chip->cores);
  }
  return TES_OK;
}

// The pipelines at one location. There are several where a loop was unrolled.
typedef struct {
  size_t count;
  TES_VEC(bool) are_overlapped;
} siblings_t;

static siblings_t* siblings_in(const tes_map_t* choices, MlirOperation op) {
  return choices ? tes_map_get_by_address(choices, mlirOperationGetLocation(op).ptr) : NULL;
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

static tes_status_t choose(const tes_job_t* job, MlirOperation op, siblings_t* own,
                           const siblings_t* shipped) {
  tes_pipeline_t pipeline;
  TES_TRY(tes_pipeline_read(job->ir, op, &pipeline));
  MlirBlock body = mlirOperationGetBlock(op);
  bool is_overlapped = false;
  if (!shipped) {
    is_overlapped = is_candidate(op) && tes_tpu_can_overlap(job, body, &pipeline);
  } else if (!find_shipped_choice(own, shipped, &is_overlapped) ||
             (is_overlapped &&
              !(tes_op_is(mlirOperationGetParentOperation(op), TES_OP_TES_PARALLEL) &&
                tes_tpu_can_look_ahead(job, body, &pipeline)))) {
    return tes_fail(job->ir->diag, TES_INCONCLUSIVE, *tes_op_loc(job->ir, op),
                    "as it ships, this runs ahead into the next iteration of its parallel, and a "
                    "verifier control keeps that from being checked");
  }
  TES_PUSH(job->ir->arena, &own->are_overlapped, is_overlapped);
  if (is_overlapped) {
    mlirOperationSetAttributeByName(op, tes_ref(TES_TPU_OVERLAPPED),
                                    tes_bool_attribute(job->ir, true));
  }
  return TES_OK;
}

tes_status_t tes_tpu_choose_overlaps(tes_job_t* job) {
  tes_arena_t* arena = job->ir->arena;
  tes_tpu_overlaps_t* overlaps = job->state;
  tes_map_t* chosen = &overlaps->chosen;
  tes_ops_t pipelines = tes_op_collect(job->ir, job->kernel->function, TES_OP_TES_PIPELINE);
  for (size_t i = 0; i < pipelines.count; i++) {
    MlirOperation op = pipelines.items[i];
    if (!siblings_in(chosen, op)) {
      tes_map_put_by_address(arena, chosen, mlirOperationGetLocation(op).ptr,
                             TES_NEW(arena, siblings_t));
    }
    siblings_in(chosen, op)->count++;
  }
  for (size_t i = 0; i < pipelines.count; i++) {
    MlirOperation op = pipelines.items[i];
    TES_TRY(choose(job, op, siblings_in(chosen, op), siblings_in(overlaps->shipped, op)));
  }
  return TES_OK;
}

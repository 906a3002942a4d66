// The barrier at which the vector subcores of one SparseCore meet. To the verifier it is an
// mbarrier: each subcore arrives, and waits for the phase to end.

#include "src/machine/core/decode.h"
#include "src/machine/core/record.h"
#include "src/machine/tpu/tpu.h"

// `immediate` is the barrier's root.
static tes_memory_t* barrier_of(const tes_core_t* core, const tes_instr_t* in) {
  return core->memories[in->immediate];
}

static void arrive(tes_core_t* core, const tes_instr_t* in) {
  tes_memory_t* barrier = barrier_of(core, in);
  tes_semaphore_state_t* state = barrier->counters;
  tes_pod_core(core)->barrier_phase = state->phase;
  if (core->machine->trace) {
    tes_view_t view;
    tes_view_whole(&view, barrier, (int)in->immediate, &barrier->shape);
    tes_id_t id = tes_record_semaphore(core, &view);
    tes_record_event(core, in, (tes_event_t){TES_EVENT_ARRIVE, .semaphore = id});
    tes_record_event(
        core, in, (tes_event_t){TES_EVENT_PHASE_WAIT, .semaphore = id, .amount = state->phase & 1});
  }
  if (++state->arrived < barrier->arrivals) return;
  state->arrived = 0;
  state->phase++;
}

static tes_progress_t run_barrier(tes_core_t* core, const tes_instr_t* in) {
  if (!core->is_waiting) arrive(core, in);
  if (barrier_of(core, in)->counters->phase == tes_pod_core(core)->barrier_phase) {
    return TES_PROGRESS_BLOCK;
  }
  core->is_waiting = false;
  return tes_pod_end_wait(core);
}

const char* tes_pod_describe_barrier(tes_core_t* core) {
  const tes_memory_t* barrier = barrier_of(core, core->next);
  return tes_format(core->machine->arena, "waits at %s, which %d of %d subcores have reached",
                    barrier->name, barrier->counters->arrived, barrier->arrivals);
}

// All of a kernel's barriers are one, so subcores that are at different lines meet too.
static int find_root(tes_decoder_t* d) {
  static const tes_type_t type = {TES_TYPE_MEMREF, {.dtype = TES_BARRIER}, TES_SPACE_SEMAPHORE};
  tes_code_t* code = d->code;
  for (int i = 0; i < (int)code->roots.count; i++) {
    if (code->roots.items[i].shape.dtype == TES_BARRIER) return i;
  }
  int root = tes_decode_root(d, "the subcore barrier", &type, TES_SCOPE_LAUNCH);
  code->roots.items[root].arrivals = TES_MAX(code->kernel->subcores, 1);
  return root;
}

static tes_status_t decode_barrier(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(tes_pod_require_vector_subcore(d));
  int64_t id = 0;
  if (!tes_value_as_int(mlirOperationGetOperand(d->op, 0), &id) || id != 0) {
    return tes_decode_refuse(d, "only the barrier with the constant id 0 is modelled");
  }
  in->immediate = find_root(d);
  return TES_OK;
}

TES_TPU_OPCODE(TPU_BARRIER, .run = run_barrier, .decode = decode_barrier);

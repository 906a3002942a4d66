// The TPU's DMAs and semaphores. A DMA moves its data and raises its semaphores as it starts.

#include <inttypes.h>

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/tally.h"
#include "src/machine/ops/details.h"
#include "src/machine/tpu/dma.h"
#include "src/machine/tpu/dma_size.h"
#include "src/machine/tpu/peers.h"
#include "src/machine/tpu/tpu.h"

// Adds to a semaphore and gives its id. If it cannot, the core has to stop: with a signal missing,
// whatever came next would be found wrong too.
static bool add_to(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* semaphore,
                   tes_core_t* peer, int64_t amount, tes_id_t* out_id) {
  tes_view_t view;
  if (!tes_peer_view(core, in, semaphore, peer, &view) || !tes_check_semaphore(core, in, &view)) {
    return false;
  }
  view.memory->counters[view.offset].value += amount;
  if (core->machine->trace) *out_id = tes_record_semaphore(core, &view);
  return true;
}

static tes_progress_t run_signal(tes_core_t* core, const tes_instr_t* in) {
  tes_event_t event = {.kind = TES_EVENT_SIGNAL,
                       .amount = tes_scalar(core, &in->args[TES_SIGNAL_AMOUNT])};
  if (event.amount == 0 && !tes_poison_has(core, &in->args[TES_SIGNAL_AMOUNT])) {
    return TES_PROGRESS_GO;
  }
  tes_core_t* peer =
      tes_peer_find(core, in, &in->args[TES_SIGNAL_SEMAPHORE], &in->args[TES_SIGNAL_PEER]);
  if (!peer ||
      !add_to(core, in, &in->args[TES_SIGNAL_SEMAPHORE], peer, event.amount, &event.semaphore)) {
    return TES_PROGRESS_STOP;
  }
  if (core->machine->trace) tes_record_event(core, in, event);
  return tes_go_on(core);
}

static int64_t wait_amount(const tes_core_t* core, const tes_instr_t* in) {
  if (in->arg_count > TES_WAIT_TARGET) return tes_dma_size(core, &in->args[TES_WAIT_TARGET]);
  return tes_scalar(core, &in->args[TES_WAIT_AMOUNT]);
}

static tes_progress_t run_wait(tes_core_t* core, const tes_instr_t* in) {
  const tes_view_t* view = tes_view(core, &in->args[TES_WAIT_SEMAPHORE]);
  int64_t amount = wait_amount(core, in);
  if (!core->is_waiting) {
    if (!tes_poison_check_control(core, in, "how long this waits")) return TES_PROGRESS_STOP;
    if (amount == 0) return TES_PROGRESS_GO;
    if (!tes_check_semaphore(core, in, view)) return TES_PROGRESS_STOP;
    if (core->profile) tes_tally_wait(core, view);
    if (core->machine->trace) {
      tes_id_t id = tes_record_semaphore(core, view);
      tes_record_event(core, in, (tes_event_t){TES_EVENT_WAIT, .semaphore = id, .amount = amount});
      if (in->arg_count > TES_WAIT_TARGET) {
        tes_dma_size_tally(core, in, &in->args[TES_WAIT_TARGET], id, -1);
      }
    }
  }
  tes_semaphore_state_t* counter = &view->memory->counters[view->offset];
  if (counter->value < amount) return TES_PROGRESS_BLOCK;
  counter->value -= amount;
  core->is_waiting = false;
  return tes_pod_end_wait(core);
}

const char* tes_pod_describe_wait(tes_core_t* core) {
  if (core->next->opcode->kind == TES_OP_TPU_BARRIER) return tes_pod_describe_barrier(core);
  const tes_view_t* view = tes_view(core, &core->next->args[TES_WAIT_SEMAPHORE]);
  tes_arena_t* arena = core->machine->arena;
  return tes_format(arena, "waits for %" PRId64 "%s on %s, which has %" PRId64,
                    wait_amount(core, core->next), view->dtype == TES_DMA_SEMAPHORE ? " bytes" : "",
                    tes_memory_element_name(arena, view->memory, view->offset),
                    view->memory->counters[view->offset].value);
}

// A wait names no DMA: only its semaphore and the size of its target count.
static tes_progress_t run_wait_dma(tes_core_t* core, const tes_instr_t* in) {
  bool is_sound = tes_dma_size_is_sound(core, in, tes_view(core, &in->args[TES_WAIT_TARGET]));
  return is_sound ? run_wait(core, in) : TES_PROGRESS_STOP;
}

static tes_status_t decode_wait_dma(tes_decoder_t* d, tes_instr_t* in) {
  in->arg_count = TES_WAIT_TARGET + 1;
  return tes_operand_dtype(&in->args[TES_WAIT_SEMAPHORE]) == TES_DMA_SEMAPHORE
             ? TES_OK
             : tes_decode_refuse(d, "its semaphore must be a DMA semaphore");
}

// The size is that of the side in VMEM: a gather's target, or a scatter's source.
static tes_status_t decode_wait_indirect_dma(tes_decoder_t* d, tes_instr_t* in) {
  enum { SOURCE = 1, TARGET };
  bool is_gather;
  TES_TRY(tes_dma_decode_direction(d, &in->args[SOURCE], &in->args[TARGET], &is_gather));
  if (!is_gather) in->args[TES_WAIT_TARGET] = in->args[SOURCE];
  return decode_wait_dma(d, in);
}

// --- DMAs ----------------------------------------------------------------------------------------

// Compares sizes from the minor end, leaving out those of 1.
static bool have_same_shape(const tes_view_t* a, const tes_view_t* b) {
  int i = a->rank - 1;
  int j = b->rank - 1;
  for (;; i--, j--) {
    while (i >= 0 && a->dims[i].size == 1) i--;
    while (j >= 0 && b->dims[j].size == 1) j--;
    if (i < 0 || j < 0) return i == j && tes_dtype_bits(a->dtype) == tes_dtype_bits(b->dtype);
    if (a->dims[i].size != b->dims[j].size) return false;
  }
}

bool tes_dma_raise(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* semaphore,
                   tes_core_t* owner, int64_t amount, tes_id_t* out_id) {
  tes_pod(core->machine)->has_lasting_dmas |=
      core->team->code->roots.items[tes_view(core, semaphore)->root].scope == TES_SCOPE_PROGRAM;
  return add_to(core, in, semaphore, owner, amount, out_id);
}

// Raises the semaphore at one end of a DMA: by the DMA's size, or by 1 if it is a regular one.
static bool announce(tes_core_t* core, const tes_instr_t* in, int end, tes_core_t* owner,
                     int64_t size, tes_id_t* out_id) {
  const tes_operand_t* semaphore = &in->args[end];
  if (semaphore->reg == TES_NONE) return true;
  if (tes_operand_dtype(semaphore) != TES_DMA_SEMAPHORE) {
    return tes_dma_raise(core, in, semaphore, owner, 1, out_id);
  }
  if (!tes_dma_raise(core, in, semaphore, owner, size, out_id)) return false;
  if (core->machine->trace) tes_dma_size_tally(core, in, &in->args[TES_DMA_TARGET], *out_id, 1);
  return true;
}

static bool is_regular(const tes_operand_t* semaphore) {
  return semaphore->reg != TES_NONE && tes_operand_dtype(semaphore) != TES_DMA_SEMAPHORE;
}

static bool check_regular_semaphores(tes_core_t* core, const tes_instr_t* in, int64_t size) {
  if (!is_regular(&in->args[TES_DMA_OWN_SEMAPHORE]) &&
      !is_regular(&in->args[TES_DMA_SEND_SEMAPHORE])) {
    return true;
  }
  bool is_counted = core->machine->options.chip->generation >= TES_FIRST_GENERATION_TO_COUNT_DMAS;
  if (is_counted && size > 0) return true;
  tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
            "what %s adds to a regular semaphore is not known; use a DMA semaphore",
            is_counted ? "a DMA of no elements" : "a DMA before TPU v6");
  return false;
}

static bool is_in_hbm(const tes_operand_t* view) {
  return view->type->space == TES_SPACE_HBM || view->type->space == TES_SPACE_ANY;
}

static void tally_dma(tes_core_t* core, const tes_instr_t* in, const tes_core_t* peer,
                      int64_t bytes) {
  if (peer->device != core->device) {
    core->profile->remote_bytes += bytes;
    return;
  }
  int ends = is_in_hbm(&in->args[TES_DMA_SOURCE]) + is_in_hbm(&in->args[TES_DMA_TARGET]);
  tes_tally_local_dma(core, ends * bytes, tes_view(core, &in->args[TES_DMA_OWN_SEMAPHORE]));
}

static tes_progress_t run_dma(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t source;
  tes_view_assign(&source, tes_view(core, &in->args[TES_DMA_SOURCE]));
  const tes_view_t* own_target = tes_view(core, &in->args[TES_DMA_TARGET]);
  if (!tes_dma_size_is_sound(core, in, &source) || !tes_dma_size_is_sound(core, in, own_target)) {
    return TES_PROGRESS_STOP;
  }
  tes_event_t event = {.kind = TES_EVENT_DMA,
                       .amount = tes_dma_size(core, &in->args[TES_DMA_TARGET])};
  if (!check_regular_semaphores(core, in, event.amount)) return TES_PROGRESS_STOP;
  if (event.amount == 0 && tes_view_bytes(&source) == 0) return TES_PROGRESS_GO;
  if (!have_same_shape(&source, own_target)) {
    tes_shape_t shapes[] = {tes_view_shape(&source), tes_view_shape(own_target)};
    tes_fault(core, in, TES_VERDICT_BOUNDS, own_target->memory, "this DMA copies %s into %s",
              tes_shape_format(core->machine->arena, &shapes[0]),
              tes_shape_format(core->machine->arena, &shapes[1]));
    return TES_PROGRESS_STOP;
  }
  tes_core_t* peer =
      tes_peer_find(core, in, &in->args[TES_DMA_OWN_SEMAPHORE], &in->args[TES_DMA_PEER]);
  tes_view_t target;
  if (!peer || !tes_peer_check_implied(core, in, &source) ||
      !tes_peer_view(core, in, &in->args[TES_DMA_TARGET], peer, &target) ||
      !tes_dma_size_check_ends(core, in, &in->args[TES_DMA_TARGET], peer) ||
      !announce(core, in, TES_DMA_OWN_SEMAPHORE, peer, event.amount, &event.semaphore) ||
      !announce(core, in, TES_DMA_SEND_SEMAPHORE, core, event.amount, &event.send_semaphore)) {
    return TES_PROGRESS_STOP;
  }
  if (!target.memory->owner) {
    event.repeat = tes_pod_core(core)->repeat;  // the cores share no other memory
  }
  if (core->profile) tally_dma(core, in, peer, tes_view_bytes(&source));
  tes_dma_move(core, in, &source, &target, &event);
  if (core->machine->trace) tes_record_event(core, in, event);
  return tes_go_on(core);
}

// Its operands say whether this grid step will run again, and whether this is that second run.
static tes_progress_t run_repeat(tes_core_t* core, const tes_instr_t* in) {
  tes_pod_core(core)->repeat = tes_scalar(core, &in->args[0])   ? TES_RUNS_FIRST
                               : tes_scalar(core, &in->args[1]) ? TES_RUNS_AGAIN
                                                                : TES_RUNS_ONCE;
  return TES_PROGRESS_GO;
}

// In a trace the count is unknown, since it depends on the schedule. A simulation lets the other
// cores run, in case this one is polling.
static tes_progress_t run_read(tes_core_t* core, const tes_instr_t* in) {
  const tes_view_t* view = tes_view(core, &in->args[0]);
  if (!tes_check_semaphore(core, in, view)) return TES_PROGRESS_STOP;
  tes_words(core, &in->out)->i = (int32_t)view->memory->counters[view->offset].value;
  if (!core->machine->trace) return TES_PROGRESS_YIELD;
  const char* what = "the value of a semaphore, which differs from one schedule to another";
  tes_poison_set(core, in, tes_poison_create(core, in, TES_ORIGIN_UNKNOWN, NULL, what));
  return TES_PROGRESS_GO;
}

TES_TPU_OPCODE(TPU_ENQUEUE_DMA, .run = run_dma);
TES_TPU_OPCODE(TPU_WAIT_DMA2, .run = run_wait_dma, .decode = decode_wait_dma);
TES_TPU_OPCODE(TPU_WAIT_INDIRECT_DMA, .run = run_wait_dma, .decode = decode_wait_indirect_dma);
TES_TPU_OPCODE(TPU_SEM_SIGNAL, .run = run_signal);
TES_TPU_OPCODE(TPU_SEM_WAIT, .run = run_wait);
TES_TPU_OPCODE(TPU_SEM_READ, .run = run_read);
TES_TPU_OPCODE(TES_REPEAT, .run = run_repeat);

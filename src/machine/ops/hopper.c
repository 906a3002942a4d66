// Hopper's barriers and wgmma. A core is a warpgroup, and asynchronous work is done as it starts.

#include <inttypes.h>

#include "mlir-c/BuiltinTypes.h"
#include "src/machine/decode.h"
#include "src/machine/ops/matmul.h"
#include "src/machine/ops/ops.h"
#include "src/machine/ops/register_pool.h"
#include "src/machine/poison.h"
#include "src/machine/record.h"
#include "src/machine/transfer.h"

#define LANE_GROUP_BASE 16  // above any size of a cluster or a block, and any kind of TPU core
#define TF32_BITS 0xffffe000U

void tes_hopper_start_block(tes_core_t* core, int64_t block) {
  tes_machine_t* machine = core->machine;
  const tes_code_t* code = core->team->code;
  core->block[0] = block % code->grid[0];
  core->block[1] = block / code->grid[0] % code->grid[1];
  core->block[2] = block / code->grid[0] / code->grid[1];
  core->name = tes_format(machine->trace ? machine->trace->arena : machine->arena,
                          "warpgroup %d of block %" PRId64, core->index, block);
  if (machine->trace) {
    // The lanes of a cluster must be numbered in a row, so each shape of cluster has its own.
    int64_t group = (block * LANE_GROUP_BASE + code->cluster) * LANE_GROUP_BASE + code->warpgroups;
    core->lane = tes_record_lane(machine, core->device, group, core->index, core->name);
  }
  core->wgmmas_retired = core->wgmmas_started;
  core->syncs = 0;
  tes_register_pool_reset(core);
  core->executions[TES_SCOPE_KERNEL].last = 0;
  for (size_t i = 0; i < code->roots.count; i++) {
    const tes_memory_t* memory = core->memories[i];
    if (!memory->counters) continue;
    memset(memory->counters, 0, sizeof *memory->counters * (size_t)memory->shadow.elements);
  }
}

// --- Barriers ------------------------------------------------------------------------------------

void tes_hopper_update_barrier(tes_core_t* core, const tes_view_t* barrier, int arrivals,
                               int64_t bytes) {
  tes_semaphore_state_t* counter = &barrier->memory->counters[barrier->offset];
  counter->arrived += arrivals;
  counter->value += bytes;
  bool ends_phase = counter->arrived == barrier->memory->arrivals && counter->value == 0;
  tes_register_pool_signal(core, counter, ends_phase);
  if (!ends_phase) return;
  counter->arrived = 0;
  counter->phase++;
}

static void record_barrier(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                           const tes_view_t* barrier, int64_t amount) {
  if (!core->machine->trace) return;
  tes_id_t id = tes_record_semaphore(core, barrier);
  tes_record_event(core, in, (tes_event_t){.kind = kind, .semaphore = id, .amount = amount});
}

static void arrive(tes_core_t* core, const tes_instr_t* in, const tes_view_t* barrier,
                   int64_t bytes) {
  record_barrier(core, in, TES_EVENT_ARRIVE, barrier, bytes);
  tes_hopper_update_barrier(core, barrier, 1, -bytes);
}

static tes_progress_t wait_for_phase(tes_core_t* core, const tes_instr_t* in,
                                     const tes_view_t* barrier, int parity) {
  if (!core->is_waiting) record_barrier(core, in, TES_EVENT_PHASE_WAIT, barrier, parity);
  const tes_semaphore_state_t* counter = &barrier->memory->counters[barrier->offset];
  if ((counter->phase & 1) == parity) return TES_PROGRESS_BLOCK;
  tes_register_pool_pass(core, counter);
  core->is_waiting = false;
  return tes_go_on(core);
}

tes_blocks_t tes_hopper_targets(const tes_core_t* core, const tes_instr_t* in) {
  const tes_code_t* code = core->team->code;
  if (!in->is_multicast) return (tes_blocks_t){core->home, core->home + 1, 1};
  return (tes_blocks_t){core->leader, core->leader + core->team->cores_per_device,
                        code->warpgroups};
}

static tes_progress_t run_arrive(tes_core_t* core, const tes_instr_t* in) {
  if (!tes_check_semaphore(core, in, tes_view(core, &in->args[0]))) return TES_PROGRESS_STOP;
  for (tes_blocks_t to = tes_hopper_targets(core, in); to.next < to.end; to.next += to.step) {
    tes_view_t barrier;
    tes_view_at_peer(core, &in->args[0], to.next, &barrier);
    arrive(core, in, &barrier, in->immediate);
  }
  return tes_go_on(core);
}

static tes_progress_t run_wait(tes_core_t* core, const tes_instr_t* in) {
  const tes_view_t* barrier = tes_view(core, &in->args[0]);
  if (!tes_check_semaphore(core, in, barrier) || !tes_poison_check_control(core, in, "a parity")) {
    return TES_PROGRESS_STOP;
  }
  return wait_for_phase(core, in, barrier, tes_scalar(core, &in->args[1]) & 1);
}

// A sync is an arrival at a barrier of the block's own, and a wait for it.
static tes_view_t sync_barrier(const tes_core_t* core, const tes_instr_t* in) {
  tes_view_t barrier;
  tes_memory_t* memory = core->memories[in->immediate];
  tes_view_whole(&barrier, memory, (int)in->immediate, &memory->shape);
  return barrier;
}

static tes_progress_t run_sync(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t barrier = sync_barrier(core, in);
  if (!core->is_waiting) {
    arrive(core, in, &barrier, 0);
    core->syncs++;
  }
  return wait_for_phase(core, in, &barrier, (core->syncs - 1) & 1);
}

const char* tes_hopper_describe_wait(tes_core_t* core) {
  const tes_instr_t* in = core->next;
  tes_view_t barrier = in->arg_count ? *tes_view(core, &in->args[0]) : sync_barrier(core, in);
  const tes_semaphore_state_t* counter = &barrier.memory->counters[barrier.offset];
  tes_arena_t* arena = core->machine->arena;
  return tes_format(arena,
                    "waits for phase %d of %s, which has %d of %d arrivals and expects %" PRId64
                    " more bytes",
                    counter->phase, tes_memory_element_name(arena, barrier.memory, barrier.offset),
                    counter->arrived, barrier.memory->arrivals, -counter->value);
}

static tes_status_t decode_sync(tes_decoder_t* d, tes_instr_t* in) {
  static const tes_type_t barrier_type = {
      TES_TYPE_MEMREF, {.dtype = TES_BARRIER}, TES_SPACE_SHARED};
  if (!d->sync_root) {
    d->sync_root = 1 + tes_decode_root(d, "the block's sync", &barrier_type, TES_SCOPE_KERNEL);
    d->code->roots.items[d->sync_root - 1].arrivals = d->code->warpgroups;
  }
  in->immediate = d->sync_root - 1;
  return TES_OK;
}

static tes_status_t decode_count(tes_decoder_t* d, tes_instr_t* in, const char* attribute) {
  in->immediate = tes_decode_int(d, attribute, 0);
  if (in->immediate >= 0 && in->immediate <= INT32_MAX) return TES_OK;
  return tes_decode_refuse(d, "its attribute %s must not be negative", attribute);
}

static tes_status_t decode_arrive(tes_decoder_t* d, tes_instr_t* in) {
  in->is_multicast = tes_decode_flag(d, "multicast");
  return decode_count(d, in, "bytes");
}

// --- wgmma ---------------------------------------------------------------------------------------

static void record_queue(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                         int64_t amount) {
  if (!core->machine->trace) return;
  tes_record_event(core, in,
                   (tes_event_t){.kind = kind, .queue = TES_QUEUE_WGMMA, .amount = amount});
}

// Copies a factor, from shared memory or registers, into `values` and `poison`; either may be NULL.
static void fetch(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* factor,
                  int64_t count, tes_word_t* values, tes_word_t* poison) {
  if (tes_operand_is_view(factor)) {
    tes_transfer_read(core, in, tes_view(core, factor), values, poison);
  } else {
    const tes_word_t* own_poison = tes_poison_words(core, factor);
    if (values) memcpy(values, tes_words(core, factor), sizeof *values * (size_t)count);
    for (int64_t i = 0; poison && i < count; i++) poison[i].u = own_poison ? own_poison[i].u : 0;
  }
  if (values && tes_number_bits(tes_operand_dtype(factor)) == 32) {
    for (int64_t i = 0; i < count; i++) values[i].u &= TF32_BITS;
  }
}

static bool has_poison(const tes_core_t* core, const tes_instr_t* in) {
  bool any = false;
  for (const tes_operand_t* arg = in->args; arg < in->args + in->arg_count; arg++) {
    any |= tes_operand_is_view(arg) ? !tes_transfer_is_sound(tes_view(core, arg), in->out.computed)
                                    : tes_poison_has(core, arg);
  }
  return any;
}

static void multiply(tes_core_t* core, const tes_instr_t* in) {
  const tes_product_t* product = in->detail;
  int64_t a_count = product->m * product->k;
  int64_t count = a_count + product->k * product->n;
  tes_word_t* sum_poison = has_poison(core, in) ? tes_poison_begin(core, in) : NULL;
  tes_word_t* room = tes_machine_workspace(core->machine, in, 2 * count);
  if (!room) return;
  tes_word_t* values = in->out.computed ? room : NULL;
  tes_word_t* poison = sum_poison ? room + count : NULL;
  fetch(core, in, &in->args[0], a_count, values, poison);
  fetch(core, in, &in->args[1], count - a_count, values ? values + a_count : NULL,
        poison ? poison + a_count : NULL);
  if (values) {
    tes_word_t* sum = tes_words(core, &in->out);
    memcpy(sum, tes_words(core, &in->args[2]), sizeof *sum * in->out.count);
    tes_product_add(product, values, values + a_count, sum);
  }
  if (poison) {
    fetch(core, in, &in->args[2], in->out.count, NULL, sum_poison);
    tes_product_spread(product, poison, poison + a_count, sum_poison);
    tes_poison_end(core, in);
  } else {
    tes_poison_set(core, in, 0);
  }
}

static tes_progress_t run_wgmma(tes_core_t* core, const tes_instr_t* in) {
  bool is_in_range = true;
  tes_flight_t flight = {.number = ++core->wgmmas_started, .wgmma = in};
  core->last_wgmma = in;
  for (const tes_operand_t* factor = in->args; factor < in->args + 2; factor++) {
    if (!tes_operand_is_view(factor)) {
      core->flights[factor->reg] = flight;
    } else if (tes_check_view(core, in, tes_view(core, factor), "an operand of this wgmma")) {
      tes_record_access(core, in, TES_EVENT_ASYNC_READ, tes_view(core, factor));
    } else {
      is_in_range = false;
    }
  }
  flight.is_result = true;
  core->flights[in->out.reg] = flight;
  record_queue(core, in, TES_EVENT_COMMIT, 0);
  if (!is_in_range) tes_poison_set(core, in, TES_POISON_REPORTED);
  if (is_in_range && in->tracked) multiply(core, in);
  return tes_go_on(core);
}

static tes_status_t decode_product(tes_decoder_t* d, tes_instr_t* in) {
  tes_product_t* product = TES_NEW(d->arena, tes_product_t);
  in->detail = product;
  return tes_product_decode(d, in, product);
}

static tes_progress_t run_wgmma_wait(tes_core_t* core, const tes_instr_t* in) {
  core->wgmmas_retired = TES_MAX(core->wgmmas_retired, core->wgmmas_started - in->immediate);
  record_queue(core, in, TES_EVENT_GROUP_WAIT, in->immediate);
  return tes_go_on(core);
}

static tes_status_t decode_wgmma_wait(tes_decoder_t* d, tes_instr_t* in) {
  return decode_count(d, in, "pending");
}

// --- Registers in flight -------------------------------------------------------------------------

static const tes_flight_t* flight_of(const tes_core_t* core, const tes_operand_t* operand) {
  if (operand->reg == TES_NONE) return NULL;
  const tes_flight_t* flight = &core->flights[operand->reg];
  return flight->number > core->wgmmas_retired ? flight : NULL;
}

static void report_touch(tes_core_t* core, const tes_instr_t* in, const tes_instr_t* wgmma,
                         const char* text) {
  tes_fault_t fault = {.kind = TES_VERDICT_RACE, .text = text, .lane = core->lane};
  fault.use_text = "the wgmma starts here, and no wait has retired it";
  if (core->machine->trace) fault.step = tes_record_step(core, in->loop);
  if (tes_fault_is_first(core->machine, in, TES_VERDICT_RACE, NULL)) {
    tes_fault_add(core->machine, fault, core->name, in->loc, wgmma->loc);
  }
}

tes_progress_t tes_hopper_watch(tes_core_t* core, const tes_instr_t* in) {
  if (core->wgmmas_started == core->wgmmas_retired) return TES_PROGRESS_GO;
  if (in->opcode == &tes_opcode_move) {
    core->flights[in->out.reg] = core->flights[in->args[0].reg];
    return TES_PROGRESS_GO;
  }
  for (int a = 0; a < in->arg_count; a++) {
    const tes_flight_t* flight = flight_of(core, &in->args[a]);
    if (!flight || (in->run == run_wgmma && a == (flight->is_result ? 2 : 0))) continue;
    report_touch(core, in, flight->wgmma,
                 flight->is_result
                     ? "this uses the result of a wgmma that is still in flight"
                     : "this uses the A registers of a wgmma that is still in flight");
  }
  const tes_flight_t* overwritten = flight_of(core, &in->out);
  if (overwritten && !overwritten->is_result) {
    report_touch(core, in, overwritten->wgmma,
                 "this overwrites the A registers of a wgmma that is still in flight");
  }
  if (in->opcode == &tes_opcode_return) {
    report_touch(core, in, core->last_wgmma, "the warpgroup ends while a wgmma is still in flight");
  }
  return tes_go_on(core);
}

TES_OPCODE(HOPPER_ARRIVE, .run = run_arrive, .decode = decode_arrive);
TES_OPCODE(HOPPER_WAIT, .run = run_wait);
TES_OPCODE(HOPPER_SYNC, .run = run_sync, .decode = decode_sync);
TES_OPCODE(HOPPER_SET_REGISTERS, .run = tes_register_pool_run, .decode = tes_register_pool_decode);
TES_OPCODE(HOPPER_WGMMA, .run = run_wgmma, .decode = decode_product);
TES_OPCODE(HOPPER_WGMMA_WAIT, .run = run_wgmma_wait, .decode = decode_wgmma_wait);

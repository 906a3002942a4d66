// wgmma. It multiplies as it starts. Until a wait retires it, its operands in shared memory count
// as being read, which is left to the verifier, and it owns its registers, which is watched here.

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/hopper/hopper.h"
#include "src/machine/ops/matmul.h"

#define TF32_BITS 0xffffe000U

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

// Both factors are copied to the workspace, their values first and their poison after.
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
  tes_warpgroup_t* warpgroup = tes_warpgroup(core);
  tes_flight_t flight = {.number = ++warpgroup->wgmmas_started, .wgmma = in};
  warpgroup->last_wgmma = in;
  for (const tes_operand_t* factor = in->args; factor < in->args + 2; factor++) {
    if (!tes_operand_is_view(factor)) {
      warpgroup->flights[factor->reg] = flight;
    } else if (tes_check_view(core, in, tes_view(core, factor), "an operand of this wgmma")) {
      tes_record_access(core, in, TES_EVENT_ASYNC_READ, tes_view(core, factor));
    } else {
      is_in_range = false;
    }
  }
  flight.is_result = true;
  warpgroup->flights[in->out.reg] = flight;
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
  tes_warpgroup_t* warpgroup = tes_warpgroup(core);
  warpgroup->wgmmas_retired =
      TES_MAX(warpgroup->wgmmas_retired, warpgroup->wgmmas_started - in->immediate);
  record_queue(core, in, TES_EVENT_GROUP_WAIT, in->immediate);
  return tes_go_on(core);
}

static tes_status_t decode_wgmma_wait(tes_decoder_t* d, tes_instr_t* in) {
  return tes_cluster_decode_count(d, in, "pending");
}

// --- Registers in flight -------------------------------------------------------------------------

static const tes_flight_t* flight_of(const tes_core_t* core, const tes_operand_t* operand) {
  if (operand->reg == TES_NONE) return NULL;
  const tes_flight_t* flight = &tes_warpgroup(core)->flights[operand->reg];
  return flight->number > tes_warpgroup(core)->wgmmas_retired ? flight : NULL;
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

// Two things may be done with a register in flight: a loop or a branch may hand it on, and the next
// wgmma may take it in the same role, as its accumulator or as its A.
tes_progress_t tes_warpgroup_watch(tes_core_t* core, const tes_instr_t* in) {
  tes_warpgroup_t* warpgroup = tes_warpgroup(core);
  if (warpgroup->wgmmas_started == warpgroup->wgmmas_retired) return TES_PROGRESS_GO;
  if (in->opcode == &tes_opcode_move) {
    warpgroup->flights[in->out.reg] = warpgroup->flights[in->args[0].reg];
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
    report_touch(core, in, warpgroup->last_wgmma,
                 "the warpgroup ends while a wgmma is still in flight");
  }
  return tes_go_on(core);
}

TES_HOPPER_OPCODE(HOPPER_WGMMA, .run = run_wgmma, .decode = decode_product);
TES_HOPPER_OPCODE(HOPPER_WGMMA_WAIT, .run = run_wgmma_wait, .decode = decode_wgmma_wait);

// An atomic add to one element of a vector subcore's SMEM, which gives what the element held.
//
// It is a store that adds. If the plan computes its result, the run may rely on the order in which
// the subcores happened to add, so the event asks the verifier to show that there is no other.

#include <string.h>

#include "src/machine/core/decode.h"
#include "src/machine/core/fault.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/tpu/peers.h"

// The operands that follow the indices, counted from the end. The last is the base once more.
enum { AMOUNT = 3, SUBCORE = 2 };

static const tes_operand_t* from_end(const tes_instr_t* in, int place) {
  return &in->args[in->arg_count - place];
}

// False after a fault.
static bool find_element(tes_core_t* core, const tes_instr_t* in, tes_view_t* out_view) {
  if (!tes_poison_check_control(core, in, "where this adds")) return false;
  tes_core_t* peer = tes_peer_find_subcore(core, in, tes_scalar(core, from_end(in, SUBCORE)));
  if (!peer || !tes_peer_view(core, in, &in->args[0], peer, out_view)) return false;
  for (int d = 0; d < out_view->rank; d++) {
    tes_view_slice(out_view, d, tes_scalar(core, &in->args[1 + d]), 1, 1);
  }
  return tes_check_view(core, in, out_view, "this add");
}

// Poison in the amount reaches whatever is fetched later, so the order of that add matters too.
static tes_fetch_t find_fetch(const tes_core_t* core, const tes_instr_t* in) {
  const tes_operand_t* amount = from_end(in, AMOUNT);
  tes_poison_t poison = tes_poison_of_scalar(core, amount);
  if (tes_poison_is_fault(poison)) return TES_FETCHES_AND_ADDS;
  if (!in->out.computed) return TES_FETCHES_NOTHING;
  return !poison && tes_scalar(core, amount) == 0 ? TES_FETCHES_ONLY : TES_FETCHES_AND_ADDS;
}

static void record_add(tes_core_t* core, const tes_instr_t* in, const tes_view_t* element) {
  tes_event_t event = {TES_EVENT_STORE, .fetch = (uint8_t)find_fetch(core, in), .adds = true};
  tes_record_region(core->machine, core, element, &event.target);
  tes_record_event(core, in, event);
}

// Neither the result nor the sum is told to the follower, so their stamps equal no others.
static void add(tes_core_t* core, const tes_instr_t* in, const tes_view_t* element) {
  const tes_operand_t* amount = from_end(in, AMOUNT);
  tes_word_t value = {0};
  tes_word_t poison = {0};
  bool has_value = in->out.computed || element->memory->data;
  if (element->memory->is_tracked) {
    tes_transfer_read(core, in, element, has_value ? &value : NULL, &poison);
  }
  if (in->out.computed) *tes_words(core, &in->out) = value;
  tes_poison_set(core, in, (tes_poison_t)poison.u);
  if (amount->computed) value.u += (uint32_t)tes_scalar(core, amount);
  poison.u = TES_MAX(poison.u, tes_poison_of_scalar(core, amount));
  tes_transfer_write(core, in, element, &value, poison.u ? &poison : NULL);
}

static tes_progress_t run_fetch_and_add(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t element;
  if (!find_element(core, in, &element)) {
    tes_fault_omit(core, in);
    if (in->out.computed) tes_words(core, &in->out)->u = 0;
    tes_poison_set(core, in, TES_POISON_REPORTED);
    return tes_go_on(core);
  }
  if (core->machine->trace) record_add(core, in, &element);
  add(core, in, &element);
  TES_GO(tes_go_on(core));
  // It may be polling. What is used is the same in all traces of a program, so their events are
  // too.
  return core->team->plan->slice.used[in->out.reg] ? TES_PROGRESS_YIELD : TES_PROGRESS_GO;
}

static bool is_i32(const tes_operand_t* operand) {
  return operand->count == 1 && tes_operand_dtype(operand) == TES_I32;
}

static tes_status_t decode_fetch_and_add(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(tes_pod_require_vector_subcore(d));
  const char* kind = tes_decode_text(d, "core_type");
  if (*kind && !strstr(kind, "sc_vector_subcore")) {
    return tes_decode_refuse(d, "only an add to a vector subcore is modelled");
  }
  // The slice goes by roles, and the base has two. There is room for one more operand.
  tes_operand_t base = in->args[0];
  base.role = TES_ROLE_READ;
  in->args[in->arg_count++] = base;
  bool fits = base.type->space == TES_SPACE_SMEM && tes_operand_dtype(&base) == TES_I32 &&
              in->arg_count == 1 + base.type->shape.rank + AMOUNT && is_i32(from_end(in, AMOUNT)) &&
              is_i32(&in->out);
  if (!fits) return tes_decode_refuse(d, "it must add an i32 to one element of SMEM");
  // The row cannot tell the amount from the indices around it.
  in->args[in->arg_count - AMOUNT].role = TES_ROLE_DATA;
  return TES_OK;
}

TES_TPU_OPCODE(TPU_FETCH_AND_ADD_SYNC, .run = run_fetch_and_add, .decode = decode_fetch_and_add);

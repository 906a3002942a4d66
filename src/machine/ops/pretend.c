// The verifier's controls that name memory: accesses that the kernel does not make, and parts of
// its inputs that hold nothing.

#include "src/machine/core/decode.h"
#include "src/machine/core/fault.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/ops/ops.h"

// Gives what lies in the array of the view that an operand names, and tells whether there is any.
static bool find_view(tes_core_t* core, const tes_instr_t* in, int operand, const char* what,
                      tes_view_t* out_view) {
  tes_view_assign(out_view, tes_view(core, &in->args[operand]));
  bool is_empty = false;
  for (int d = 0; d < out_view->rank; d++) is_empty |= out_view->dims[d].size == 0;
  if (is_empty && !out_view->size_poison) return false;
  if (!tes_check_address(core, in, out_view)) return false;
  if (!tes_check_range(core, in, out_view, what)) {
    tes_view_t twin;
    tes_view_assign(&twin, out_view);
    tes_keep_inside(core, in, out_view, &twin);
  }
  return tes_view_elements(out_view) > 0;
}

// What is pretended may do anything with what it reads, so that must be sound.
static void pretend_to_read(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_record_access(core, in, TES_EVENT_LOAD, view);
  if (tes_transfer_is_sound(view, false)) return;
  int64_t count = tes_view_elements(view);
  tes_word_t* poison = tes_machine_workspace(core->machine, in, count);
  if (!poison) return;
  core->machine->steps += count / TES_ELEMENTS_PER_STEP;
  tes_transfer_read(core, in, view, NULL, poison);
  uint32_t worst = 0;
  for (int64_t i = 0; i < count; i++) worst = TES_MAX(worst, poison[i].u);
  tes_poison_report(core, in, (tes_poison_t)worst, "what is pretended");
}

// `immediate` is the number of views that are read.
static tes_progress_t run_pretend(tes_core_t* core, const tes_instr_t* in) {
  for (int i = 0; i < in->arg_count; i++) {
    tes_view_t view;
    if (!find_view(core, in, i, "what is pretended", &view)) continue;
    if (i < in->immediate) {
      pretend_to_read(core, in, &view);
    } else {
      tes_record_access(core, in, TES_EVENT_STORE, &view);
      tes_transfer_fill(
          core, in, &view,
          tes_poison_create(core, in, TES_ORIGIN_UNKNOWN, NULL, "what pretend wrote"));
    }
  }
  return tes_go_on(core);
}

// This is no access and no event. Only a trace that follows poison can tell what comes of it.
static tes_progress_t run_assume_unwritten(tes_core_t* core, const tes_instr_t* in) {
  core->machine->saw_poison = true;
  for (int i = 0; i < in->arg_count; i++) {
    tes_view_t view;
    if (!find_view(core, in, i, "what is assumed to be unwritten", &view)) continue;
    tes_transfer_forget(core, in, &view);
  }
  return tes_go_on(core);
}

// The written values are unknown whatever was read, so the reads are no part of any slice.
static tes_status_t decode_pretend(tes_decoder_t* d, tes_instr_t* in) {
  bool is_unwritten = tes_decode_flag(d, "unwritten");
  if (is_unwritten) in->run = run_assume_unwritten;
  in->immediate = is_unwritten ? in->arg_count : tes_decode_int(d, "reads", 0);
  for (int i = 0; i < in->arg_count && i < in->immediate; i++) in->args[i].role = TES_ROLE_VIEW;
  tes_control_t control = {tes_op_loc(d->ir, d->op), is_unwritten ? "assume_unwritten" : "pretend"};
  TES_PUSH(d->arena, &d->code->controls, control);
  return TES_OK;
}

TES_OPCODE(TES_PRETEND, .run = run_pretend, .decode = decode_pretend);
